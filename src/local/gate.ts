import { join } from "node:path";
import { BUILTIN } from "../platform/caller.ts";
import { sha256 } from "../platform/crypto.ts";
import { messageOf, Problem } from "../platform/errors.ts";
import type { Admission, AdmissionRequest, EndedCall } from "../protocol/gateway.ts";
import { findServer, runningInstance } from "./discover.ts";
import { readJson, writeJson } from "./files.ts";
import { stateHome } from "./home.ts";
import { type Target, Unreachable } from "./http.ts";
import { isDefaultData } from "./instance.ts";
import { post } from "./post.ts";

/** Asks the gateway about calls that run on this machine, and stands in for it while it cannot be asked. */

const TIMEOUT_MS = 10_000;

interface Routes {
  admit: [AdmissionRequest, Admission];
  settle: [{ calls: EndedCall[] }, { settled: boolean[] }];
  tools: [{ tools: unknown[] }, { hidden: string[] }];
}

/** What the server last said of a policy. */
interface Standing extends Pick<Admission, "isGoverned" | "whenDown"> {
  hidden: string[];
  /** Whether that server is the one that Waybill starts by itself. */
  isOwnToStart: boolean;
}

export class Gate {
  readonly #file: string;
  #standing: Standing;
  #target?: Promise<Target>;

  constructor(
    readonly server: string,
    private readonly dir: string,
  ) {
    this.#file = join(
      stateHome(),
      "gate",
      `${sha256(JSON.stringify([server, process.env.WAYBILL_URL])).slice(0, 20)}.json`,
    );
    this.#standing = readJson(this.#file) ?? {
      isGoverned: server !== BUILTIN,
      whenDown: "deny",
      hidden: [],
      isOwnToStart: true,
    };
  }

  #remember(news: Partial<Standing>): void {
    const before = JSON.stringify(this.#standing);
    this.#standing = { ...this.#standing, ...news };
    if (JSON.stringify(this.#standing) !== before) writeJson(this.#file, this.#standing);
  }

  async #locate(): Promise<Target> {
    if (!process.env.WAYBILL_URL) {
      const running = await runningInstance(this.dir);
      const { isGoverned, isOwnToStart } = this.#standing;
      if (running) this.#remember({ isOwnToStart: isDefaultData(running.data) });
      else if (isGoverned && isOwnToStart) await (await import("./background.ts")).startInBackground();
    }
    return findServer("agent", this.dir);
  }

  async #send<Route extends keyof Routes>(route: Route, json: Routes[Route][0]): Promise<Routes[Route][1]> {
    const isKnown = !!this.#target;
    this.#target ??= this.#locate();
    try {
      const target = { ...(await this.#target), timeoutMs: TIMEOUT_MS };
      return (await post(target, `/api/servers/${encodeURIComponent(this.server)}/${route}`, json)) as Routes[Route][1];
    } catch (error) {
      this.#target = undefined;
      // The local instance has stopped or moved since it was found.
      if (isKnown && error instanceof Unreachable && error.message.includes("ECONNREFUSED"))
        return this.#send(route, json);
      throw error;
    }
  }

  /** Asks how the server is governed, and remembers it. */
  async refresh(): Promise<boolean> {
    const { isGoverned, whenDown } = await this.#send("admit", {});
    this.#remember({ isGoverned, whenDown });
    return isGoverned;
  }

  /** Never throws. A call is described, and its arguments sent, only once there is a policy to judge them. */
  async admit(
    tool: string,
    describe: () => AdmissionRequest | Promise<AdmissionRequest>,
  ): Promise<Pick<Admission, "refusal" | "ticket" | "note"> & { fault?: string }> {
    try {
      if (!this.#standing.isGoverned && !(await this.refresh())) return {};
      const { isGoverned, whenDown, ...admission } = await this.#send("admit", await describe());
      this.#remember({ isGoverned, whenDown });
      return admission;
    } catch (error) {
      const { isGoverned, whenDown, hidden } = this.#standing;
      if (!isGoverned) return {};
      const fault = messageOf(error);
      const isRefused = error instanceof Problem && ["too_large", "forbidden", "conflict"].includes(error.code);
      if (isRefused) return { refusal: `Denied by Waybill: ${fault}`, fault };
      if (whenDown === "allow" && !hidden.includes(tool)) return { fault };
      return { refusal: `Denied, because Waybill could not be asked about this call. Tell your user: ${fault}`, fault };
    }
  }

  /** Reports a list of tools, and gives the names of those to hide. */
  async hiddenOf(tools: unknown[]): Promise<string[]> {
    const reported = await this.#send("tools", { tools }).catch(() => null);
    if (reported) this.#remember({ hidden: [...new Set([...this.#standing.hidden, ...reported.hidden])] });
    return (reported ?? this.#standing).hidden;
  }

  async settle(calls: EndedCall[]): Promise<void> {
    await this.#send("settle", { calls });
  }
}
