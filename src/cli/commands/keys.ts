import type { Command } from "commander";
import { admin } from "../../local/admin.ts";
import { confirmAsPerson, findServer } from "../../local/discover.ts";
import { readUserFile } from "../../local/files.ts";
import { publicKeys, saveTrustedKeys } from "../../local/provision.ts";
import { plural } from "../../platform/text.ts";
import { print } from "../terminal.ts";

export function addKeys(program: Command): void {
  const keys = program.command("keys").description("the keys that sign receipts");
  keys
    .command("show", { isDefault: true })
    .description("print the workspace's public keys, for `verify --key`")
    .option("--enrolled", "with those of the instances that sync here, or were restored")
    .action(async (options) =>
      print((await publicKeys(await findServer("admin"), { withEnrolled: options.enrolled })).trimEnd()),
    );
  keys
    .command("rotate")
    .description("sign new runs with a new key; old receipts still verify")
    .action(async () => {
      await confirmAsPerson("Rotate the signing key?");
      const { generation } = await admin((api) => api.keys.$post);
      await saveTrustedKeys(await findServer("admin"));
      print(
        `Key ${generation} signs from now on. Wherever the public keys are saved or enrolled, renew them from \`waybill keys\`.`,
      );
    });
  keys
    .command("enroll <file>")
    .description("let a grant sync runs that these public keys signed")
    .option("--grant <NAME>", "the sender's grant (default: your own)")
    .action(async (file: string, options) => {
      const json = { grant: options.grant, publicKeys: readUserFile(file) };
      await confirmAsPerson(`Trust the keys in ${file}?`);
      const done = await admin((api) => api["enrolled-keys"].$post, { json });
      print(`Enrolled ${plural(done.keys, "key")} for ${done.grant}.`);
    });
}
