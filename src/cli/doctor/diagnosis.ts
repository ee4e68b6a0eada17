import { messageOf } from "../../platform/errors.ts";

export interface Diagnosis {
  check: "node" | "git" | "repository" | "config" | "checks" | "imports" | "server" | "token" | "runner" | "hooks";
  status: "ok" | "warning" | "fault";
  message: string;
  fix?: string;
}

type Check = Diagnosis["check"];
export const ok = (check: Check, message: string): Diagnosis => ({ check, status: "ok", message });
export const warning = (check: Check, message: string, fix: string): Diagnosis => ({
  check,
  status: "warning",
  message,
  fix,
});
export const fault = (check: Check, message: string, fix: string): Diagnosis => ({
  check,
  status: "fault",
  message,
  fix,
});

/** Turns an error into a fault. In its first line, the first sentence is the message and the rest is the fix. */
export function faultIn(check: Check, error: unknown): Diagnosis {
  const [message = "", ...rest] = messageOf(error)
    .replace(/\n.*/s, "")
    .split(/(?<=\.) /);
  return fault(check, message, rest.join(" ") || "Fix that, then run `waybill doctor` again.");
}
