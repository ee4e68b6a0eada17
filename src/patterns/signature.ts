import { clip } from "../platform/text.ts";
import { CLAUDE_REFUSAL } from "../protocol/calls/record.ts";

const EXIT_CODE = /^exit code:? -?\d+:?/i;
const COMPLAINT = /error|fail|cannot|can't|could not|not found|no such|denied|exception|invalid|fatal|timed out/i;

const NO_MESSAGE = "(no message)";
/** The signature of a user's refusal, where a log has recorded it as an error. */
const REFUSED = "(refused by the user)";

/** Whether a signature tells a reader something about the tool. */
export const isTelling = (signature: string) => signature !== NO_MESSAGE && signature !== REFUSED;

/** An error's signature, which groups errors by cause: its most informative line, without paths, numbers and ids. */
export function signatureOf(error: string | null): string {
  const text = (error ?? "").replace(/<\/?tool_use_error>/g, "").trim();
  if (CLAUDE_REFUSAL.test(text)) return REFUSED;
  const lines = text
    .replace(EXIT_CODE, "")
    .split("\n")
    .filter((line) => /\p{L}{2}/u.test(line));
  const telling = lines.find((line) => COMPLAINT.test(line) && !/^\s*File "/.test(line)) ?? lines[0];
  if (!telling || /^\W*(error|failed)\W*$/i.test(telling)) return NO_MESSAGE;
  const general = telling
    .replace(/[^\s'"`(),:=[\]]+/g, (word) => (/[\\/][\w.]|\w[\\/]|^[\w-]+\.[a-z]{1,4}$/.test(word) ? "<path>" : word))
    .replace(/\b(?:[a-z]+_)?(?=[a-f-]*\d)(?=[\d-]*[a-f])[\da-f][\da-f-]{6,}\b/gi, "<id>")
    .replace(/\d+(\.\d+)*/g, "<n>")
    .replace(/([=*#_-])\1{2,}/g, "")
    .replace(/\s+/g, " ");
  return clip(general.trim(), 120);
}
