import { RE2JS } from "re2js";
import { messageOf } from "../../platform/errors.ts";
import type { RiskClass } from "../../platform/risk.ts";
import {
  type ConditionSource,
  type CounterSource,
  type InterceptRule,
  type PolicySource,
  type RulesSource,
  WINDOWS,
} from "./format.ts";
import { type Condition, type Counter, type CounterBound, EACH, fold, type Policy, type PolicyRule } from "./model.ts";
import { globMatcher } from "./paths.ts";

export type Path = PropertyKey[];
export interface PolicyMistake {
  path: Path;
  message: string;
}

const ORDERINGS = ["lt", "lte", "gt", "gte"];
const EVERY_TOOL = "_global";
const isScalar = (value: unknown) => ["string", "number", "boolean"].includes(typeof value);
const areAll = (value: unknown, shape: RegExp) =>
  [value].flat().length > 0 && [value].flat().every((item) => typeof item === "string" && shape.test(item));

/** Compiles a schema-valid policy file into a `Policy`, and collects the mistakes that the schema cannot catch. */
export class Compiler {
  readonly mistakes: PolicyMistake[] = [];
  /** The counters of rules in the Intercept format, by the path that conditions name them with. */
  readonly #states = new Map<string, Counter>();

  #mistake(path: Path, message: string): void {
    this.mistakes.push({ path, message });
  }

  #argumentPath(text: string, path: Path): string[] {
    const [root, ...rest] = text.replaceAll(EACH, `.${EACH}`).split(".");
    if (root !== "args" || rest.length === 0 || rest.includes(""))
      this.#mistake(path, `"${text}" is not a path. Write it as args.name`);
    return rest;
  }

  #condition({ path: text, op, value }: ConditionSource, path: Path): Condition {
    const need = (holds: boolean, what: string) => holds || this.#mistake([...path, "value"], `${op} needs ${what}`);
    if (ORDERINGS.includes(op)) need(Number.isFinite(value), "a number");
    else if (op === "in" || op === "not_in")
      need(Array.isArray(value) && value.every(isScalar), "a list, such as [a, b]");
    else if (op === "exists") need(typeof value === "boolean", "true or false");
    else if (op === "regex") need(typeof value === "string", "a string");
    else if (op.endsWith("within"))
      need(areAll(value, /^[/~.]/), 'an absolute folder or, for builtin, one such as "./src"; or a list of them');
    else if (op.endsWith("glob"))
      need(areAll(value, /^(\/|\*\*)/), 'a pattern that begins with "/" or "**", or a list of them');
    else need(isScalar(value), "a string, a number, true or false");
    const condition: Condition = { path: this.#argumentPath(text, [...path, "path"]), op, value };
    if (op.endsWith("glob")) condition.pattern = globMatcher([value].flat().map(String));
    if (op !== "regex" || typeof value !== "string") return condition;
    try {
      // RE2 matches in linear time, whatever the pattern.
      const compiled = RE2JS.compile(value);
      condition.pattern = { test: (given) => compiled.matcher(given).find() };
    } catch (error) {
      this.#mistake(
        [...path, "value"],
        `${messageOf(error)}. Use RE2 syntax, which has no lookaround or backreferences`,
      );
    }
    return condition;
  }

  #counter(name: string, source: CounterSource, path: Path): Counter {
    const { scope = "grant", window, increment = 1, increment_from: from } = source;
    const incrementFrom = from === undefined ? null : this.#argumentPath(from, [...path, "increment_from"]);
    return { name, scope, windowMs: WINDOWS[window], increment, incrementFrom };
  }

  #defineStates(owner: string, { rules = [] }: RulesSource, path: Path): void {
    for (const [at, { state }] of rules.entries()) {
      if (!state) continue;
      const name = `state.${owner}.${state.counter}`;
      if (this.#states.has(name))
        this.#mistake([...path, "rules", at, "state"], `the counter "${state.counter}" is defined twice. Rename one`);
      this.#states.set(name, this.#counter(name, state, [...path, "rules", at, "state"]));
    }
  }

  #intercept(owner: string, source: InterceptRule, path: Path): PolicyRule {
    const { name, on_deny: message = null, action, rate_limit: rate, conditions = [], state } = source;
    const forms = [action === "deny", rate !== undefined, conditions.length > 0].filter(Boolean).length;
    if (forms !== 1 || (state && conditions.length === 0)) {
      this.#mistake(path, "a rule has exactly one of: action: deny; rate_limit; or conditions, with or without state");
    }
    if (action === "deny") return { name, message, kind: "denyIf", conditions: [] };
    if (rate) {
      const [max, window] = rate
        .toLowerCase()
        .split("/")
        .map((part) => part.trim()) as [string, CounterSource["window"]];
      return limit(name, message, this.#counter(`${owner} ${name}`, { counter: name, window }, path), Number(max));
    }
    const [onArguments, bounds]: [Condition[], CounterBound[]] = [[], []];
    for (const [at, condition] of conditions.entries()) {
      const here = [...path, "conditions", at];
      const counter = this.#states.get(condition.path);
      if (counter) {
        const { op, value } = this.#condition({ ...condition, path: "args.count" }, here);
        if (/regex|contains|exists|within|glob/.test(op))
          this.#mistake([...here, "op"], `${op} does not apply to a counter. Use lt or lte`);
        bounds.push({ counter, op, value });
      } else if (condition.path.startsWith("state.")) {
        this.#mistake(
          [...here, "path"],
          `no rule defines ${condition.path}. Defined: ${[...this.#states.keys()].slice(0, 10).join(", ") || "none"}`,
        );
      } else onArguments.push(this.#condition(condition, here));
    }
    const counts = (state && this.#states.get(`state.${owner}.${state.counter}`)) ?? null;
    return { name, message, kind: "require", conditions: onArguments, bounds, counts };
  }

  #rules(owner: string, source: RulesSource, path: Path): PolicyRule[] {
    const here = (...more: Path) => [...path, ...more].join(".");
    const entries = (key: "deny_if" | "require" | "approval_if") =>
      (source[key] ?? []).map(({ name, conditions, on_deny }, at) => ({
        name: name ?? here(key, at),
        message: on_deny ?? null,
        conditions: conditions.map((condition, index) =>
          this.#condition(condition, [...path, key, at, "conditions", index]),
        ),
      }));
    const { action, reason: message = null, rate_limit: rate, approval, stuck_loop: stuck } = source;
    const rules: (PolicyRule | false | undefined)[] = [
      action === "deny" && { name: here("action"), message, kind: "denyIf", conditions: [] },
      ...entries("deny_if").map((entry): PolicyRule => ({ ...entry, kind: "denyIf" })),
      ...entries("require").map((entry): PolicyRule => ({ ...entry, kind: "require", bounds: [], counts: null })),
      ...(source.rules ?? []).map((rule, at) => this.#intercept(owner, rule, [...path, "rules", at])),
      ...(source.limits ?? []).map((given, at) =>
        limit(
          given.counter,
          given.on_deny ?? null,
          this.#counter(given.counter, given, [...path, "limits", at]),
          given.max,
        ),
      ),
      rate &&
        limit(
          here("rate_limit"),
          message,
          {
            name: here("rate_limit"),
            scope: "session",
            windowMs: rate.window * 1000,
            increment: 1,
            incrementFrom: null,
          },
          rate.max,
        ),
      approval && { name: here("approval"), message, kind: "approveIf", conditions: [] },
      ...entries("approval_if").map((entry): PolicyRule => ({ ...entry, kind: "approveIf" })),
      stuck && {
        name: here("stuck_loop"),
        message: null,
        kind: "stuck",
        failures: stuck.failures,
        pauseMs: stuck.seconds * 1000,
      },
    ];
    return rules.filter((rule) => !!rule);
  }

  compile(source: PolicySource): Policy {
    const { "*": star = {}, ...tools } = source.tools ?? {};
    const { all_tools: all = {}, classes = {}, hide = [] } = source;
    const sections: [owner: string, rules: RulesSource, path: Path][] = [
      ...Object.entries(tools).map(([tool, rules]): [string, RulesSource, Path] => [tool, rules, ["tools", tool]]),
      ...Object.entries(classes).map(([risk, rules = {}]): [string, RulesSource, Path] => [
        risk,
        rules,
        ["classes", risk],
      ]),
      [EVERY_TOOL, star, ["tools", "*"]],
      [EVERY_TOOL, all, ["all_tools"]],
    ];
    const isIntercept = sections.some(([, { rules }]) => rules !== undefined);
    if (!source.default && !isIntercept && (source.tools || source.all_tools || source.classes)) {
      this.#mistake([], 'say what happens to unlisted tools: add "default" with allow or deny');
    }
    for (const section of sections) this.#defineStates(...section);
    const policy: Policy = {
      default: source.default ?? "allow",
      statesDefault: !!source.default || isIntercept,
      whenDown: source.when_down ?? "deny",
      hidden: new Set(hide),
      tools: new Map(),
      classes: new Map(),
      everyTool: [],
      named: new Set([...hide, ...Object.keys(tools)].map(fold)),
    };
    for (const [owner, given, path] of sections) {
      const rules = this.#rules(owner, given, path);
      if (path[0] === "classes") policy.classes.set(owner as RiskClass, rules);
      else if (given === star || given === all) policy.everyTool.push(...rules);
      else policy.tools.set(owner, { risk: tools[owner]?.risk ?? null, rules });
    }
    return policy;
  }
}

function limit(name: string, message: string | null, counter: Counter, max: number): PolicyRule {
  return {
    name,
    message,
    kind: "require",
    conditions: [],
    bounds: [{ counter, op: "lte", value: max }],
    counts: counter,
  };
}
