import type { Command } from "commander";
import { admin, asPerson } from "../../local/admin.ts";
import { findServer, runningInstance } from "../../local/discover.ts";
import { readUserFile, writePrivate } from "../../local/files.ts";
import { publicKeys, trustedKeysFile } from "../../local/instance.ts";
import { plural } from "../../platform/text.ts";
import { print } from "../terminal.ts";

export function addKeys(program: Command): void {
  const keys = program.command("keys").description("the keys that sign receipts");
  keys
    .command("show", { isDefault: true })
    .description("print the workspace's public keys, for `verify --key`")
    .option("--enrolled", "with those of the instances that sync here, or were restored")
    .action(async (options) => print((await publicKeys(await findServer("admin"), options.enrolled)).trimEnd()));
  keys
    .command("rotate")
    .description("sign new runs with a new key; old receipts still verify")
    .action(async () => {
      const { generation } = await asPerson<{ generation: number }>("Rotate the signing key?", "POST")`/api/keys`;
      const [server, local] = [await findServer("admin"), await runningInstance()];
      const { workspace } = await admin<{ workspace: string }>("GET")`/api/whoami`;
      if (local && workspace === "default") writePrivate(trustedKeysFile(local.data), await publicKeys(server));
      print(
        `Key ${generation} signs from now on. Wherever the public keys are saved or enrolled, renew them from \`waybill keys\`.`,
      );
    });
  keys
    .command("enroll <file>")
    .description("let a grant sync runs that these public keys signed")
    .option("--grant <NAME>", "the sender's grant (default: your own)")
    .action(async (file: string, options) => {
      const body = { grant: options.grant, publicKeys: readUserFile(file) };
      const done = await asPerson<{ grant: string; keys: number }>(
        `Trust the keys in ${file}?`,
        "POST",
        body,
      )`/api/enrolled-keys`;
      print(`Enrolled ${plural(done.keys, "key")} for ${done.grant}.`);
    });
}
