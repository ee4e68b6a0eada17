import { lstatSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { parse } from "smol-toml";
import { afterAll, expect, test } from "vitest";
import { applyEdit, planEdit } from "../../src/agents/setup/settings-file.ts";
import { Sandbox } from "../support/sandbox.mjs";

const sandbox = new Sandbox();
afterAll(() => sandbox.close());

const SERVER = { path: ["mcp_servers", "waybill"], value: { command: "/a b/node", args: ["mcp"] } };
const HOOK = {
  path: ["hooks", "Stop"],
  value: { command: "ours" },
  inList: ({ command }) => command.startsWith("ours"),
};

function edited(name, text, setting, action = "add") {
  const file = sandbox.write(name, text);
  const edit = planEdit(file, [{ ...setting, file }], action);
  return edit ? edit.text : text;
}

test.each(['# Mine.\r\nmodel = "m"\r\n', 'model = "m"\n\n[mcp_servers.waybill-two]\ncommand = "x"\n'])(
  "a table is added to %j, and taken out again",
  (text) => {
    const added = edited("a.toml", text, SERVER);
    expect(parse(added).mcp_servers.waybill).toEqual(SERVER.value);
    expect([edited("a.toml", added, SERVER), edited("a.toml", added, SERVER, "remove")]).toEqual([added, text]);
  },
);

test("an older table is replaced with those below it, and the next one's comment stays", () => {
  const old =
    '[mcp_servers."waybill"]\nurl = "u"\n\n[mcp_servers.waybill.http_headers]\nAuthorization = "wb_x"\n\n# Mine.\n[tui]\na = 1\n';
  const text = edited("a.toml", old, SERVER);
  expect(parse(text)).toEqual({ tui: { a: 1 }, mcp_servers: { waybill: SERVER.value } });
  expect(text).toContain("# Mine.");
});

test.each([
  ["a.toml", "a = ", SERVER, "not valid TOML"],
  ["a.toml", 'mcp_servers = { other = { command = "x" } }\n', SERVER, "inline"],
  ["a.json", "[]", HOOK, "not valid JSON"],
  ["a.json", '{"hooks": []}', HOOK, "unexpected at hooks.Stop"],
  ["a.json", '{"hooks": {"Stop": {}}}', HOOK, "unexpected at hooks.Stop"],
])("%s with %j is refused", (name, text, setting, cause) => expect(() => edited(name, text, setting)).toThrow(cause));

test.each(["", "\uFEFF{}", '{\r\n\t"hooks": {"Stop": [{"command": "theirs"}, {"command": "ours, old"},]}\r\n}'])(
  "a hook is added to %j once",
  (text) => {
    const added = edited("a.json", text, HOOK);
    expect([added.match(/ours.*/g).length, added.includes("old"), added.includes("theirs")]).toEqual([
      1,
      false,
      text.includes("theirs"),
    ]);
    expect(edited("a.json", added, HOOK)).toBe(added);
    expect(edited("a.json", added, HOOK, "remove")).toEqual(
      text.includes("theirs") ? expect.not.stringContaining("ours") : null,
    );
  },
);

test("a linked file stays a link, with its mode", () => {
  const [target, file] = [sandbox.write("dotfiles/a.json", "{}"), sandbox.path("link.json")];
  const { mode } = statSync(target);
  symlinkSync(target, file);
  applyEdit(planEdit(file, [{ ...HOOK, file }], "add"));
  expect([lstatSync(file).isSymbolicLink(), statSync(target).mode, readFileSync(target, "utf8")]).toEqual([
    true,
    mode,
    expect.stringContaining("ours"),
  ]);
});
