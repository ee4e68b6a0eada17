// What is generated from the definitions, and what a release has promised. `npm run docs` writes these files.

import { expect, test } from "vitest";
import { z } from "zod";
import { programFor } from "../../src/cli/program.ts";
import { Config } from "../../src/protocol/config.ts";
import { RUBRIC } from "../../src/protocol/rubric.ts";
import { loadSource } from "../support/bundle.mjs";
import { linesOf, ROOT } from "../support/sandbox.mjs";

const { app, catalog } = await loadSource('export * from "./src/app.ts";');
const entries = catalog.select();
const program = await programFor(undefined);
const inputOf = (tool) => tool.input.toJSONSchema({ io: "input" });

/** Every field of a schema, however deep, as `{ path, schema, required }`. */
function fieldsOf(schema, prefix = "") {
  const inner = schema.anyOf?.find(({ type }) => type !== "null") ?? schema;
  if (inner.items) return fieldsOf(inner.items, `${prefix}[]`);
  if (inner.additionalProperties?.properties) return fieldsOf(inner.additionalProperties, `${prefix}.*`);
  return Object.entries(inner.properties ?? {}).flatMap(([key, field]) => {
    const path = prefix ? `${prefix}.${key}` : key;
    return [{ path, schema: field, required: inner.required?.includes(key) }, ...fieldsOf(field, path)];
  });
}
const typeOf = (schema) =>
  schema.anyOf?.map(typeOf).join(" or ") ??
  (schema.items ? `${typeOf(schema.items)}[]` : [schema.type ?? "any"].flat().join(" or "));

function describe({ tool }) {
  const rows = fieldsOf(inputOf(tool)).map(({ path, schema, required }) => {
    const choices = (schema.enum ?? schema.items?.enum)?.join(", ");
    const range =
      schema.maximum < 1e9 && `${schema.minimum ?? `Over ${schema.exclusiveMinimum}, up`} to ${schema.maximum}`;
    const notes = [
      required && "Required",
      choices,
      range,
      "default" in schema && `Default \`${JSON.stringify(schema.default)}\``,
      schema.description,
    ];
    return `| \`${path}\` | ${typeOf(schema)} | ${notes.filter(Boolean).join(". ")} |`;
  });
  const shape = (schema) => {
    const inner = schema.anyOf?.find(({ type }) => type !== "null") ?? schema;
    if (inner.items) return `[${shape(inner.items)}]`;
    const fields = Object.entries(inner.properties ?? {}).map(([key, field]) => key + shape(field));
    return fields.length ? `{${fields.join(", ")}}` : "";
  };
  const same = entries.find((entry) => entry.tool.output === tool.output).tool;
  return [
    `### \`${tool.name}\``,
    `${tool.risk}. ${tool.description}`,
    ...(rows.length ? [["| Argument | Type | |", "|---|---|---|", ...rows].join("\n")] : []),
    same === tool ? `Result: \`${shape(tool.output.toJSONSchema())}\`` : `Result: as \`${same.name}\`.`,
  ].join("\n\n");
}

test("the tool reference is current", async () => {
  const toolsets = [...new Set(entries.map(({ toolset }) => toolset))];
  const sections = toolsets.flatMap((name) => [`## Toolset \`${name}\``, ...catalog.select(name).map(describe)]);
  const intro =
    "Generated from the tools' definitions by `npm run docs`. `/mcp?toolsets=runs,patterns` offers only some toolsets. " +
    'Times are epoch milliseconds. Every tool also reads `"4"` as 4, `"true"` as true, null as absent, and JSON text as an object or list. An argument that it does not know is ignored, and named in the result\'s `notUnderstood`.';
  await expect(`${["# Tools", intro, ...sections].join("\n\n")}\n`).toMatchFileSnapshot(`${ROOT}docs/tools.md`);
});

test("the JSON Schema of waybill.json is current", async () => {
  await expect(`${JSON.stringify(z.toJSONSchema(Config, { io: "input" }), null, 2)}\n`).toMatchFileSnapshot(
    `${ROOT}waybill.schema.json`,
  );
});

test("tool schemas keep to what strict clients accept", () => {
  expect(entries.length).toBeLessThan(35);
  for (const { listed } of entries) {
    expect(listed.name).toMatch(/^[a-z_]{1,40}$/);
    expect([listed.inputSchema.type, listed.outputSchema.type]).toEqual(["object", "object"]);
    expect(JSON.stringify(listed.inputSchema)).not.toMatch(/"(anyOf|oneOf|allOf|\$ref)"/);
  }
});

function commandsUnder(command = program, prefix = "") {
  const name = prefix + command.name();
  return [
    name,
    ...command.options.map(({ long }) => `${name} ${long}`),
    ...command.commands.flatMap((below) => commandsUnder(below, `${name} `)),
  ];
}

test("no tool, argument, result field, route or flag of a release is taken away", async () => {
  const promises = entries.flatMap(({ tool: { name, output }, tool }) => [
    ...fieldsOf(inputOf(tool)).flatMap(({ path, schema, required }) => [
      `${name} takes ${path}: ${typeOf(schema)}`,
      ...(schema.enum ?? []).map((choice) => `${name} takes ${path} = ${choice}`),
      ...(required ? [`${name} requires ${path}`] : []),
    ]),
    ...fieldsOf(output.toJSONSchema()).map(({ path, schema }) => `${name} gives ${path}: ${typeOf(schema)}`),
  ]);
  const routes = app.routes.filter(({ path }) => path !== "/*").map(({ method, path }) => `${method} ${path}`);
  const now = [...new Set([...promises, ...routes, ...commandsUnder()])].sort();
  const file = `${ROOT}test/fixtures/interface.txt`;
  const released = linesOf(file);
  expect(released.filter((line) => !now.includes(line) && !line.includes(" requires "))).toEqual([]);
  // A field may be required only in a new tool, or inside a new argument.
  const existed = ([tool, , path]) =>
    released.some((line) =>
      line.startsWith(path.includes(".") ? `${tool} takes ${path.replace(/(\[\])?\.\w+$/, "")}:` : `${tool} `),
    );
  expect(
    now.filter((line) => line.includes(" requires ") && !released.includes(line) && existed(line.split(" "))),
  ).toEqual([]);
  await expect(`${now.join("\n")}\n`).toMatchFileSnapshot(file);
});

test("the manual has the rubric as it is", () => {
  const manual = linesOf(`${ROOT}docs/dogfood.md`).map((line) => line.replace(/ +/g, " "));
  for (const [name, meanings] of Object.entries(RUBRIC))
    expect(manual).toContain(`| ${[name, ...meanings].join(" | ")} |`);
});
