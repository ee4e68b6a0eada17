import { setTimeout as sleep } from "node:timers/promises";
import { admin } from "../../local/admin.ts";
import type { Api, Reply } from "../../local/client.ts";
import { Problem } from "../../platform/errors.ts";
import { print } from "../terminal.ts";

/** What a person is told, and has to do, once a server has been added. */

type Added = Reply<Api["servers"]["$post"]>;

/** Shows where to sign in and, at a terminal, waits until that is done. */
export async function signInTo({ name, signIn }: Added): Promise<void> {
  if (!signIn) return;
  print(`${name} wants a person to sign in. Open this within ten minutes:\n${signIn.url}`);
  if (!process.stdin.isTTY) return;
  for (; Date.now() < signIn.expiresAt; await sleep(1000)) {
    const { servers } = await admin((api) => api.servers.$get);
    if (servers.some((server) => server.name === name && !server.needsSignIn)) return print("Signed in.");
  }
  throw new Problem("forbidden", `Nobody signed in to ${name}. Add it again for a new link.`);
}

export const draftingSteps = (name: string) =>
  `  waybill policy suggest ${name} > ${name}.yaml\n  waybill policy apply ${name}.yaml --server ${name}`;

export function describePolicyOf({ name, policy }: Added): string {
  if (policy === "applied")
    return `The policy that was applied as ${name} is in force. See \`waybill policy show --server ${name}\`.`;
  const lead =
    policy === "observing"
      ? "It is observed: every call passes and is logged. Once agents have used it, draft a policy from their calls:"
      : "Its tools are denied until it has a policy. Add it with --observe to watch first, or draft one now:";
  return `${lead}\n${draftingSteps(name)}`;
}
