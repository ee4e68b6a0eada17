// The built Worker beside a Workflow, with a route that times stages and one that times steps. Both give ms for each.
// biome-ignore lint/correctness/noUnresolvedImports: workerd provides it.
import { WorkflowEntrypoint } from "cloudflare:workers";
import { callerByToken } from "../../src/auth/grants.ts";
import { scopeOf } from "../../src/platform/worker/database.ts";
import { decideRun } from "../../src/runs/service.ts";
import metered from "./metered.mjs";

export * from "./metered.mjs";

export class Steps extends WorkflowEntrypoint {
  /** Timed from within, so that making the instance and finding it finished are left out. */
  async run({ payload: { steps } }, step) {
    const started = await step.do("start", async () => Date.now());
    for (let done = 0; done < steps; done++) await step.do(`step ${done}`, async () => ({ summary: "Done." }));
    return (Date.now() - started) / steps;
  }
}

const ROUTES = {
  /** What `submit_delivery_stage` does, one stage after another. Each is stored with its receipt before it answers. */
  async "/bench/stages"({ token, runIds, stages }, env) {
    const caller = await callerByToken(env, token);
    const context = { env, caller, ...scopeOf(env, caller.workspace) };
    const started = Date.now();
    for (const runId of runIds) {
      for (const stage of stages) {
        await decideRun(context, runId, { type: "submitted", by: caller.name, stage, account: { summary: "Done." } });
      }
    }
    return (Date.now() - started) / (runIds.length * stages.length);
  },
  async "/bench/steps"(params, { STEPS }) {
    const instance = await STEPS.create({ params });
    for (let tries = 0; tries < 100; tries++) {
      await scheduler.wait(250);
      const { status, output } = await instance.status();
      if (status === "complete") return output;
    }
    throw new Error("The Workflow did not complete.");
  },
};

export default {
  async fetch(request, env, context) {
    const route = ROUTES[new URL(request.url).pathname];
    return route ? Response.json(await route(await request.json(), env)) : metered.fetch(request, env, context);
  },
};
