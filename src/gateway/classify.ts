import { z } from "zod";
import { fields } from "../platform/loose-json.ts";
import type { RiskClass } from "../platform/risk.ts";
import type { KnownTool } from "../policy/advice.ts";

export interface UpstreamTool extends KnownTool {
  /** Maps each Mcp-Param header that the tool declares, in lower case, to the path of the argument it mirrors. */
  mirrored: Record<string, string[]>;
}

const words = (list: string) => new Set(list.split(" "));
const READS = words(
  "get list read search find fetch query describe show view retrieve count lookup status echo diff log",
);
const RISKY: [RiskClass, Set<string>][] = [
  ["Financial", words("pay payment payout charge refund invoice purchase buy sell subscription withdraw deposit")],
  ["Destructive", words("delete remove drop destroy purge truncate erase wipe reset kill terminate revoke rm force")],
  ["Execute", words("run exec execute eval shell bash command spawn start trigger deploy invoke sql")],
];

/**
 * Guesses a tool's risk class from the words of its name. A server's annotations are only hints: they can raise the
 * class, or decide it where the name says nothing.
 */
export function classify(name: string, hints: { readOnlyHint?: unknown; destructiveHint?: unknown } = {}): RiskClass {
  const parts = name
    .replace(/(?<=[a-z])(?=[A-Z])/g, " ")
    .toLowerCase()
    .split(/[^a-z]+/);
  const risky = RISKY.filter(([, known]) => parts.some((part) => known.has(part))).map(([risk]) => risk);
  const reads =
    READS.has(parts[0] ?? "") ||
    (risky.length === 0 && parts.some((part) => READS.has(part)) && hints.readOnlyHint !== false);
  if (hints.destructiveHint === true || risky.includes("Destructive"))
    return risky[0] === "Financial" ? "Financial" : "Destructive";
  if (reads && hints.readOnlyHint !== false) return "Read";
  return risky[0] ?? (hints.readOnlyHint === true ? "Read" : "Write");
}

function mirroredIn(schema: unknown, path: string[] = []): [string, string[]][] {
  const { properties, "x-mcp-header": header } = (schema ?? {}) as { properties?: object; "x-mcp-header"?: unknown };
  const deeper =
    path.length < 8
      ? Object.entries(properties ?? {}).flatMap(([key, child]) => mirroredIn(child, [...path, key]))
      : [];
  return typeof header === "string" ? [[`mcp-param-${header.toLowerCase()}`, path], ...deeper] : deeper;
}

const listsIn = (schema: unknown) =>
  Object.entries(fields(fields(schema).properties)).flatMap(([name, property]) =>
    [fields(property).type].flat().includes("array") ? name : [],
  );

/** Why a client may refuse a tool, and often the whole list with it. The models' APIs set these rules. */
function flawOf(name: string, schema: unknown): string | undefined {
  const combinator = ["anyOf", "oneOf", "allOf"].find((keyword) => keyword in fields(schema));
  if (combinator) return `has ${combinator} at the top of its input schema, which clients refuse`;
  if (fields(schema).type !== "object") return "has an input schema that is not of type object, which clients refuse";
  return /^[\w./-]{1,64}$/.test(name) ? undefined : "has a name that clients refuse, for its length or its characters";
}

const Listed = z.object({
  name: z.string().max(200),
  annotations: z.looseObject({}).nullish(),
  inputSchema: z.unknown(),
});

export const describeUpstreamTools = (listed: unknown[]): UpstreamTool[] =>
  listed.flatMap((tool) => {
    const { data } = Listed.safeParse(tool);
    return data
      ? [
          {
            name: data.name,
            risk: classify(data.name, data.annotations ?? {}),
            takes: Object.keys(fields(fields(data.inputSchema).properties)),
            lists: listsIn(data.inputSchema),
            flaw: flawOf(data.name, data.inputSchema),
            mirrored: Object.fromEntries(mirroredIn(data.inputSchema)),
          },
        ]
      : [];
  });
