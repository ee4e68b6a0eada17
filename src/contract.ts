import type { z } from "zod";
import type { app, toolsets } from "./app.ts";

/** The server's routes and tools as types, for the client in `local/`. A changed field fails `tsc` where it is used. */

export type Routes = typeof app;

type OwnTool = (typeof toolsets)[keyof typeof toolsets][number];

export type Tools = {
  [Tool in OwnTool as Tool["name"]]: { input: z.input<Tool["input"]>; output: z.output<Tool["output"]> };
};
