import { Problem } from "../errors.ts";
import { parseUrl } from "../text.ts";
import { type Env, isLocal } from "./env.ts";

const PRIVATE_NAME = /(^|\.)(localhost|local|localdomain|internal|intranet|lan|home|corp|arpa|test|invalid)$/;

/**
 * Why Waybill would not send requests to `address`, or null. A hosted Worker takes only HTTPS to public names. It
 * takes no IP addresses at all, which covers every private range however it is spelled.
 */
export function whyNotAllowed(address: string, { hosted }: { hosted: boolean }): string | null {
  const url = parseUrl(address);
  if (!url || !["http:", "https:"].includes(url.protocol)) return "It is not an http or https URL.";
  if (url.username || url.password) return "It holds a user name or password. Send credentials as a header.";
  if (!hosted) return null;
  if (url.protocol !== "https:") return "A hosted Waybill sends only over HTTPS.";
  const host = url.hostname.replace(/\.+$/, "");
  const isPublicName = host.includes(".") && !/^[\d.]+$|^\[/.test(host) && !PRIVATE_NAME.test(host);
  return isPublicName ? null : "A hosted Waybill sends only to public host names.";
}

export function checkDestination(env: Env, address: string): void {
  const objection = whyNotAllowed(address, { hosted: !isLocal(env) });
  if (objection) throw new Problem("invalid", `That URL cannot be used. ${objection}`);
}
