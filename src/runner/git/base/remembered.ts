import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { sha256 } from "../../../platform/crypto.ts";
import type { Config } from "../../../protocol/config.ts";
import type { Pinned } from "../../../protocol/evidence.ts";
import type { Repository } from "../repository.ts";

/** Records the configurations pinned on this machine, so that a run can go on after its waybill.json is edited. */

type Key = Pick<Pinned, "base" | "configSource"> & { config: Config };

const markOf = ({ cache }: Repository, { base, configSource, config }: Key) => {
  // Sorts the keys, since their order can vary: `agent` may have been added last.
  const entries = Object.entries(config).filter(([, value]) => value !== undefined);
  const sorted = entries.sort(([a], [b]) => (a < b ? -1 : 1));
  return join(cache, "configs", `pinned-${sha256(JSON.stringify([base, configSource, sorted]))}`);
};

export function rememberConfig(repository: Repository, key: Key): void {
  const mark = markOf(repository, key);
  mkdirSync(dirname(mark), { recursive: true, mode: 0o700 });
  writeFileSync(mark, "");
}

export const wasPinned = (repository: Repository, key: Key) => existsSync(markOf(repository, key));
