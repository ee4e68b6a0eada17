import { execFileSync } from "node:child_process";
import { ROOT } from "./sandbox.mjs";

export const output = (command, ...args) => execFileSync(command, args, { cwd: ROOT, encoding: "utf8" }).trim();

/** How this machine reaches its registry, for an npm that has another HOME. */
export const npmEnv = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => /^((https?|no)_proxy|node_extra_ca_certs)$/i.test(name)),
  ),
  ...Object.fromEntries(
    ["userconfig", "globalconfig", "cache", "registry"].map((key) => [
      `npm_config_${key}`,
      output("npm", "config", "get", key),
    ]),
  ),
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
  npm_config_loglevel: "error",
};
