import { CONFIG_FILE } from "../../protocol/config.ts";
import type { Pinned } from "../../protocol/evidence.ts";
import { hold, note, type Rule } from "../finding.ts";
import { shortId } from "../wording.ts";

/** Rules about the base and its configuration. */

/** Whether the configuration comes from the base. Protocol 1 detected it from the change, and gave no digest. */
const isFromBase = ({ configSource, configDigest }: Pinned) =>
  configSource === "base" || (configSource === "detected" && configDigest !== null);

/** Advice on how to get a waybill.json into the base. */
export function configAdvice({ ownConfig, configSource, defaultBranch, baseSource }: Pinned): string {
  if (ownConfig === "merged") return `${defaultBranch} has a ${CONFIG_FILE}: rebase on it, or merge it in.`;
  if (ownConfig === "unpushed") return `${CONFIG_FILE} is committed but not on ${defaultBranch} yet: push it.`;
  if (ownConfig === "committed" && baseSource === "local") {
    return `${CONFIG_FILE} counts once a commit on ${defaultBranch} that has it is verified or accepted.`;
  }
  if (ownConfig === "committed") return `${CONFIG_FILE} counts once it is merged into ${defaultBranch}.`;
  const first = configSource === "detected" && !ownConfig ? "Run `waybill init` and commit" : "Commit";
  const accept = baseSource === "local" && configSource === "working_copy" ? ", then check and accept that commit" : "";
  return `${first} ${CONFIG_FILE} to ${defaultBranch}${baseSource === "remote" ? ", and push it" : accept}.`;
}

export const configComesFromBase: Rule = ({ research: { pinned }, comparison }) => {
  const { config, configSource, baseSource, ownConfig, defaultBranch } = pinned;
  if (configSource === "working_copy" && baseSource === "local" && ownConfig === "committed") {
    // A local base cannot advance past this commit until a person accepts it.
    return [
      hold("config_changed", `${CONFIG_FILE} is new since the base, so a person has to accept it once.`, CONFIG_FILE),
    ];
  }
  if (!isFromBase(pinned)) {
    return [
      note("no_config", `The base has no ${CONFIG_FILE}, so nothing fixes what must pass. ${configAdvice(pinned)}`),
    ];
  }
  const changed = `${CONFIG_FILE} changed. The base's ${configSource === "base" ? "version" : "detected one"} was used.`;
  const none =
    configSource === "base"
      ? `${CONFIG_FILE} has no checks. Add one and commit it to ${defaultBranch}.`
      : `No tests were found in the base. Run \`waybill init\`, add a check, and commit ${CONFIG_FILE} to ${defaultBranch}.`;
  const unsealed = `The merge gate refuses this run, since the base has no ${CONFIG_FILE}. ${configAdvice(pinned)}`;
  return [
    ...(comparison.configChanged ? [hold("config_changed", changed, CONFIG_FILE)] : []),
    ...(config.checks.length ? [] : [note("no_config", none)]),
    ...(config.checks.length && configSource === "detected" && ownConfig ? [note("detected_config", unsealed)] : []),
  ];
};

const describeChoice = ({ base, defaultBranch }: Pinned) =>
  base === defaultBranch ? shortId(base) : `${defaultBranch} (${shortId(base)})`;

export const chosenBaseIsNamed: Rule = ({ research: { pinned } }) =>
  pinned.baseSource === "caller" ? [note("caller_base", `The caller chose the base, ${describeChoice(pinned)}.`)] : [];

export const laggingBaseIsNamed: Rule = ({ research: { pinned }, evidence }) => {
  const { forkTree, baseTree, defaultBranch } = pinned;
  const message =
    `The base is behind ${defaultBranch}, whose later commits were not verified as they stand. ` +
    "Tests that they added guard nothing until a check of a clean folder passes.";
  return forkTree && forkTree !== evidence.tree && forkTree !== baseTree ? [note("lagging_base", message)] : [];
};

export const olderRunnerIsNamed: Rule = ({ research: { pinned } }) =>
  pinned.folder
    ? []
    : [note("older_runner", "An older runner made these checks. It guards only what `protect` lists; upgrade it.")];
