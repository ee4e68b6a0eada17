import type { Result } from "./format.ts";
import type { Pairing } from "./pairing.ts";

/** Of a running command's output, only this much of the end is kept. */
const MOST_OUTPUT = 40_000;

/**
 * Commands that outlast their call, and that the agent then polls with other calls. How one ends is the result of the
 * call that started it, and the polls themselves succeed.
 */
export class Polling {
  #running = new Map<string, { callId: string; output: string }>();
  #polls = new Map<string, string>();

  constructor(private readonly pairing: Pairing) {}

  /** Notes that a call asks after the process with this name. */
  poll(callId: string, process: string): void {
    this.#polls.set(callId, process);
  }

  /** Ends a call, unless it has left the process `running`. `hasEnded` says that its result is a process's. */
  finish(
    callId: string,
    { running, hasEnded, ...result }: Result & { running?: string; hasEnded?: boolean },
    at?: number,
  ): void {
    const process = this.#polls.get(callId) ?? "";
    const started = this.#running.get(process);
    this.#polls.delete(callId);
    if (!started && running && !process) this.#running.set(running, { callId, output: result.output ?? "" });
    else if (!started || !(running || hasEnded)) this.pairing.finish(callId, result, at);
    else {
      this.pairing.finish(callId, { resultStatus: "success" }, at);
      const printed = result.error ?? result.output ?? "";
      if (running) {
        started.output = (started.output + printed).slice(-MOST_OUTPUT);
        return;
      }
      this.#running.delete(process);
      const whole =
        result.error === undefined ? { output: started.output + printed } : { error: `${printed}\n${started.output}` };
      this.pairing.finish(started.callId, { resultStatus: result.resultStatus, unasked: result.unasked, ...whole }, at);
    }
  }
}
