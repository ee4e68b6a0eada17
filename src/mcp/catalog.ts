import type { Tool as Listed } from "@modelcontextprotocol/server";
import { Problem } from "../platform/errors.ts";
import type { Tool, Toolsets } from "../platform/worker/tool.ts";
import { describeTool } from "./listing.ts";

export interface CatalogEntry {
  tool: Tool;
  toolset: string;
  listed: Listed;
}

/** Our tools with their JSON Schemas, which are built once per isolate. */
export class Catalog {
  readonly #entries = new Map<string, CatalogEntry>();
  readonly #toolsets: string[];

  constructor(toolsets: Toolsets) {
    this.#toolsets = Object.keys(toolsets);
    for (const [toolset, tools] of Object.entries(toolsets)) {
      for (const tool of tools) this.#entries.set(tool.name, { tool, toolset, listed: describeTool(tool) });
    }
  }

  find(name: string): CatalogEntry | undefined {
    return this.#entries.get(name);
  }

  /** The tools of a comma-separated list of toolsets, or all of them. */
  select(toolsets?: string): CatalogEntry[] {
    const wanted = toolsets ? toolsets.split(",").map((name) => name.trim().toLowerCase()) : this.#toolsets;
    const unknown = wanted.find((name) => !this.#toolsets.includes(name));
    if (unknown !== undefined) {
      throw new Problem("invalid", `There is no toolset "${unknown}". Choose from ${this.#toolsets.join(", ")}.`);
    }
    return [...this.#entries.values()].filter((entry) => wanted.includes(entry.toolset));
  }
}
