import { Problem, type ProblemCode } from "../platform/errors.ts";
import type { Env } from "../platform/worker/env.ts";
import { withoutBoundValues } from "../platform/worker/faults.ts";
import type { Checkout } from "./checkout-object.ts";
import type { RunObject } from "./run-object.ts";

/** Stubs for the Durable Objects of runs and checkouts. Names include the workspace, so no other's can be reached. */
type Remote<Target> = {
  [Key in keyof Target]: Target[Key] extends (...args: infer Args) => infer Result
    ? (...args: Args) => Promise<Awaited<Result>>
    : never;
};

export const runObject = (env: Env, workspace: string, runId: string) =>
  env.RUNS.getByName(`${workspace}/${runId}`) as unknown as Remote<RunObject>;

export const checkoutObject = (env: Env, workspace: string, name: string) =>
  env.CHECKOUTS.getByName(`${workspace}/${name}`) as unknown as Remote<Checkout>;

/** An RPC's result. An exception loses its class on leaving a Durable Object, so a Problem is returned as a value. */
export type Answer<Value> = { value: Value } | { problem: [ProblemCode, string] };

export async function answer<Value>(work: () => Value | Promise<Value>): Promise<Answer<Value>> {
  try {
    return { value: await work() };
  } catch (error) {
    if (error instanceof Problem) return { problem: [error.code, error.message] };
    // The platform logs what leaves an object as an exception.
    throw withoutBoundValues(error);
  }
}

export function unwrap<Value>(answered: Answer<Value>): Value {
  if ("problem" in answered) throw new Problem(...answered.problem);
  return answered.value;
}
