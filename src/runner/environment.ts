import { secretsIn } from "../platform/secrets.ts";
import { GIT_LOCATION } from "./git/git.ts";

/** Waybill's own settings, and what `npm start` adds about Waybill's package, which would mislead the project's npm. */
const WITHHELD = /^(WAYBILL_|NODE_CHANNEL_|INIT_CWD$|npm_(package|lifecycle)_|npm_config_(local_prefix|loglevel)$)/;
const OUR_TOKEN = /\bwb_[a-z]+_[\w-]{40}/;

/** The environment of every command, and the values to mask in what commands print. */
export function commandEnvironment(token: string): { env: NodeJS.ProcessEnv; secrets: string[] } {
  const passed = Object.entries(process.env).filter(
    ([name, value = ""]) => !WITHHELD.test(name) && !GIT_LOCATION.test(name) && !OUR_TOKEN.test(value),
  );
  return { env: Object.fromEntries(passed), secrets: [token, ...secretsIn(process.env)] };
}
