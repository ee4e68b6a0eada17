import { homedir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

/** Resolves a path in the installed package, whose built CLI lives in dist/cli. */
export const packageFile = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

export const stateHome = () => join(process.env.XDG_STATE_HOME || join(homedir(), ".local", "state"), "waybill");
