import { mayUseCheckout } from "../platform/caller.ts";
import { cacheOf } from "../platform/worker/cache.ts";
import type { RunRequest } from "../protocol/request.ts";
import type { Location } from "./checkout-object.ts";
import { type CheckoutRow, listCheckouts, standingCheckouts } from "./checkouts.ts";
import type { Placement } from "./machine/state.ts";
import { checkoutObject } from "./objects.ts";
import type { RunContext } from "./service.ts";

/** Chooses the checkout and folder for a new run. A refusal matters only if the run does not exist yet. */

export type Refusal = { refusal: string };
type Asked = Pick<RunRequest, "checkout" | "cwd">;
type Answer = { row: CheckoutRow; location: Location };

export const isAbsolute = (path: string) => /^(\/|[A-Za-z]:[\\/]|\\\\)/.test(path);

const notAbsolute = (cwd: string) => ({ refusal: `\`cwd\` must be an absolute path, and "${cwd}" is not.` });
const namesOf = (rows: CheckoutRow[]) => rows.map(({ name }) => name).join(", ");

/** The placement of a run that has a dedicated runner. Null if no such runner is connected. */
export async function dedicatedPlacement(
  { env, workspace, caller }: RunContext,
  runId: string,
  { checkout, cwd }: Asked,
): Promise<Placement | Refusal | null> {
  if (cwd && !isAbsolute(cwd)) return notAbsolute(cwd);
  if (!checkout || !mayUseCheckout(caller, checkout)) return null;
  const own = (await checkoutObject(env, workspace, checkout).runners()).find(({ seat }) => seat === runId);
  return own ? { checkout, folder: cwd ?? own.path ?? null, machine: own.machine ?? null } : null;
}

/** Asks the standing runners to locate a path. If one is at exactly that path, others on its machine are not asked. */
async function ask({ env, workspace }: RunContext, rows: CheckoutRow[], path: string): Promise<Answer[]> {
  const askAll = (some: CheckoutRow[]) =>
    Promise.all(
      some.map(async (row) => ({ row, location: await checkoutObject(env, workspace, row.name).locate(path) })),
    );
  const exact = await askAll(rows.filter((row) => row.path === path));
  const settled = exact.flatMap(({ row, location }) => ("folder" in location ? [row.machine] : []));
  return [...exact, ...(await askAll(rows.filter((row) => row.path !== path && !settled.includes(row.machine))))];
}

/** The placements found, best first: a runner in the worktree itself, then one elsewhere in its repository. */
const served = (answers: Answer[]): Placement[] =>
  answers
    .flatMap(({ row, location }) => ("folder" in location ? [{ row, folder: location.folder }] : []))
    .sort((a, b) => Number(b.row.path === b.folder) - Number(a.row.path === a.folder))
    .map(({ row, folder }) => ({ checkout: row.name, folder, machine: row.machine }));

/** Finds the checkout on a machine whose standing runner serves a path now. */
export async function locate(context: RunContext, machine: string, path: string): Promise<Placement | undefined> {
  const rows = (await listCheckouts(context)).filter(
    (row) => row.standing && row.machine === machine && mayUseCheckout(context.caller, row.name),
  );
  return served(await ask(context, rows, path))[0];
}

function whyUnserved(answers: Answer[], { checkout, cwd }: Asked): string {
  const those = (why: string) =>
    namesOf(answers.filter(({ location }) => "why" in location && location.why === why).map(({ row }) => row));
  const [outdated, silent] = [those("outdated"), those("silent")];
  return [
    checkout ? `Checkout "${checkout}" does not serve ${cwd}.` : `No runner serves ${cwd}.`,
    outdated && `The runner of ${outdated} is too old to tell: upgrade waybill there, and restart it.`,
    silent && `The runner of ${silent} did not answer in time: try again.`,
    "Run `waybill check` in that folder, or start `waybill runner` there and call again.",
  ]
    .filter(Boolean)
    .join(" ");
}

async function placeByFolder(context: RunContext, asked: Asked, cwd: string): Promise<Placement | Refusal> {
  const rows = (await listCheckouts(context)).filter(
    ({ name, standing }) => standing && mayUseCheckout(context.caller, name) && name === (asked.checkout ?? name),
  );
  const answers = await ask(context, rows, cwd);
  // A checkout at exactly this folder counts even if its runner is offline; the run then waits for it.
  const away = rows
    .filter(({ path }) => path === cwd)
    .map(({ name, machine }) => ({ checkout: name, folder: cwd, machine }));
  const places = [...served(answers), ...away];
  if (new Set(places.map(({ machine }) => machine)).size > 1) {
    const choices = new Set(places.map(({ checkout, machine }) => `${checkout} (on ${machine})`));
    return {
      refusal: `${cwd} is served on several machines. Pass \`checkout\` as one of: ${[...choices].join(", ")}.`,
    };
  }
  return places[0] ?? { refusal: whyUnserved(answers, asked) };
}

async function placeByName(context: RunContext, named: string | undefined): Promise<Placement | Refusal> {
  let known = await standingCheckouts(context, context.caller);
  if (named && !known.some(({ name }) => name === named)) {
    cacheOf(context).clear();
    known = await standingCheckouts(context, context.caller);
  }
  const choices = `Pass \`checkout\` as one of: ${namesOf(known)}.`;
  if (!named && known.length > 1) {
    return { refusal: `There are several checkouts. ${choices} Or pass \`cwd\`, the folder you work in.` };
  }
  const row = known.find(({ name }) => name === (named ?? name));
  if (row) return { checkout: row.name, folder: null, machine: row.machine };
  if (!named || (known.length === 0 && mayUseCheckout(context.caller, named))) {
    return { checkout: named ?? null, folder: null, machine: null };
  }
  return { refusal: `This token has no checkout named "${named}". ${known.length ? choices : ""}`.trim() };
}

export async function place(context: RunContext, runId: string, asked: Asked): Promise<Placement | Refusal> {
  return (
    (await dedicatedPlacement(context, runId, asked)) ??
    (asked.cwd ? placeByFolder(context, asked, asked.cwd) : placeByName(context, asked.checkout))
  );
}
