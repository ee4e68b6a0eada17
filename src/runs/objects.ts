import { Problem, type ProblemCode } from "../platform/errors.ts";
import type { Env } from "../platform/worker/env.ts";
import type { Checkout } from "./checkout-object.ts";
import type { RunObject } from "./run-object.ts";

/** The way to a run's or a checkout's object. The workspace is part of the name, so no other can be reached. */
type Remote<Target> = {
  [Key in keyof Target]: Target[Key] extends (...args: infer Args) => infer Result
    ? (...args: Args) => Promise<Awaited<Result>>
    : never;
};

export const runObject = (env: Env, workspace: string, runId: string) =>
  env.RUNS.getByName(`${workspace}/${runId}`) as unknown as Remote<RunObject>;

export const checkoutObject = (env: Env, workspace: string, name: string) =>
  env.CHECKOUTS.getByName(`${workspace}/${name}`) as unknown as Remote<Checkout>;

/** An exception loses its class on the way out of an object, so a Problem travels as a value. */
export type Answer<Value> = { value: Value } | { problem: [ProblemCode, string] };

export async function answer<Value>(work: () => Value | Promise<Value>): Promise<Answer<Value>> {
  try {
    return { value: await work() };
  } catch (error) {
    if (error instanceof Problem) return { problem: [error.code, error.message] };
    throw error;
  }
}

export function unwrap<Value>(answered: Answer<Value>): Value {
  if ("problem" in answered) throw new Problem(...answered.problem);
  return answered.value;
}
