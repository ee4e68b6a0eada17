import type { Tool as Listed } from "@modelcontextprotocol/server";
import { z } from "zod";
import type { Tool } from "../platform/worker/tool.ts";

export type JsonSchema = z.core.JSONSchema.JSONSchema;

/**
 * Schema keywords left out of tool listings. These bounds are still enforced, but a sensible call never meets them, so
 * they are not worth an agent's context.
 */
const UNLISTED = ["$schema", "maxLength", "minLength", "maxItems", "propertyNames", "additionalProperties", "pattern"];

function compact(schema: JsonSchema): JsonSchema {
  const listed = Object.fromEntries(Object.entries(schema).filter(([key]) => !UNLISTED.includes(key))) as JsonSchema;
  if (listed.maximum === Number.MAX_SAFE_INTEGER) delete listed.maximum;
  if (listed.items) listed.items = compact(listed.items as JsonSchema);
  if (listed.properties) listed.properties = mapProperties(schema, compact);
  return listed;
}

const mapProperties = (schema: JsonSchema, change: (property: JsonSchema) => JsonSchema) =>
  Object.fromEntries(Object.entries(schema.properties ?? {}).map(([key, value]) => [key, change(value as JsonSchema)]));

/** Reduces a result field's schema to its type. Results explain themselves; docs/tools.md has the full shapes. */
function outline(schema: JsonSchema): JsonSchema {
  return typeof schema.type === "string" ? { type: schema.type } : {};
}

export function describeTool(tool: Tool): Listed {
  const readOnly = tool.risk === "Read";
  return {
    name: tool.name,
    description: tool.description,
    inputSchema: compact(z.toJSONSchema(tool.input, { io: "input" })) as Listed["inputSchema"],
    outputSchema: { type: "object", properties: mapProperties(z.toJSONSchema(tool.output), outline) },
    annotations: readOnly
      ? { readOnlyHint: true }
      : { destructiveHint: tool.risk !== "Write", ...(tool.idempotent && { idempotentHint: true }) },
    _meta: { "waybill/risk": tool.risk },
  };
}
