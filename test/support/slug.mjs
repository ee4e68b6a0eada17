import { join } from "node:path";
import { ROOT } from "./sandbox.mjs";

export const RUN = "run_self_directed_delivery_loop";
export const GET = "get_self_directed_delivery_run";

export const fix = (repo) => repo.edit("slug.js", "/\\s/", "/\\s+/g");

/** The example repository, with its one failing test, configured by `waybill init` and then by `more`. */
export async function slugRepo(sandbox, name, more = {}, files = {}) {
  const repo = sandbox.repo(name, files, join(ROOT, "examples/slug"));
  await sandbox.cli(["init"], { cwd: repo.dir });
  repo.write("waybill.json", { ...JSON.parse(repo.read("waybill.json")), ...more });
  repo.commit("Add waybill.json");
  return repo;
}
