import { replaceSecrets } from "../../platform/secrets.ts";
import { clip } from "../../platform/text.ts";
import type { Config } from "../../protocol/config.ts";
import type { Pinned } from "../../protocol/evidence.ts";
import { type Sample, sampleOf } from "../../protocol/sample.ts";
import { environmentDigests } from "../environment/index.ts";
import type { Execution } from "../execution.ts";
import type { Repository } from "../git/repository.ts";
import { filesOf } from "../git/trees.ts";
import { Scratch } from "../scratch/index.ts";
import type { TreeFiles } from "../tree-files.ts";

/** What every probe of one job works with. The costly parts are made when first asked for. */
export class ProbeContext {
  #scratch: Promise<Scratch> | undefined;
  #environmentDigests: ReturnType<typeof environmentDigests> | undefined;
  readonly #files = new Map<string, Promise<TreeFiles>>();

  constructor(
    readonly execution: Execution,
    readonly repository: Repository,
    readonly pinned: Pinned & { config: Config },
    /** Where the work is: a folder, or an agent's branch. */
    readonly place: string,
  ) {}

  get config(): Config {
    return this.pinned.config;
  }

  scratch(): Promise<Scratch> {
    this.#scratch ??= Scratch.take(this.execution, this.repository);
    return this.#scratch;
  }

  environmentDigests() {
    this.#environmentDigests ??= environmentDigests(this.repository, this.config);
    return this.#environmentDigests;
  }

  files(tree: string): Promise<TreeFiles> {
    const files = this.#files.get(tree) ?? filesOf(this.repository.git, tree);
    this.#files.set(tree, files);
    return files;
  }

  /** Masks secrets in text from the repository and clips it, so that it may be sent to the server. */
  mask(text: string, length: number): string {
    const masked = replaceSecrets(text, { known: this.execution.settings.secrets, end: length });
    return clip(text.length > length ? `${masked}…` : masked, length);
  }

  sample(names: string[], most = 20): Sample {
    const sample = sampleOf(names, most);
    return { ...sample, names: sample.names.map((name) => this.mask(name, 300)) };
  }

  async close(): Promise<void> {
    await (await this.#scratch?.catch(() => null))?.release();
  }
}
