import { CONFIG_FILE } from "../../protocol/config.ts";
import { type Finding, hold, note, type Rule } from "../finding.ts";
import { named, shortId } from "../wording.ts";

/** Rules about whether the tree that was checked is the work that was meant. */

export const treeIsWhole: Rule = ({ evidence: { leftOut, flattened } }) => {
  const plain = "A repository without a commit cannot be added to git, so its files were checked as plain ones:";
  return [
    ...(leftOut?.count ? [hold("not_in_tree", `The checked tree is not all there is: ${named(leftOut)}.`)] : []),
    ...(flattened?.count ? [note("flattened", `${plain} ${named(flattened)}.`, flattened.names[0])] : []),
  ];
};

export const changeIsChecked: Rule = ({ comparison: { unchecked } }) => {
  if (!unchecked?.count) return [];
  const message =
    `The change reaches a project whose tests no check runs (${named(unchecked)}). ` +
    `Add a check for it to ${CONFIG_FILE}, which \`waybill init\` writes, and take it out of "unchecked".`;
  return [hold("not_checked", message, unchecked.names[0])];
};

export const sameBranch: Rule = ({ evidence: { switchedTo }, research: { branch, pinned } }) => {
  const message = `The run began on ${branch ?? shortId(pinned.head)}, but ${switchedTo} is checked out, which lacks that work.`;
  return switchedTo ? [hold("branch_switched", message, switchedTo)] : [];
};

export const treeIsCurrent: Rule = ({ evidence }) =>
  evidence.superseded ? [note("superseded", "The folder changed while the checks ran, and that is not covered.")] : [];

export const conflictsAreNamed: Rule = ({ evidence: { conflicted } }) =>
  conflicted?.count
    ? [note("conflicted", `Conflict markers are left in ${named(conflicted, 3)}.`, conflicted.names[0])]
    : [];

export const rightCopyLoaded: Rule = ({ comparison }) => {
  const path = comparison.passes.find(({ foreignCode }) => foreignCode)?.foreignCode;
  const message =
    `The checks may have loaded the project from ${path}, in place of the tree under check. Install it in "setup", ` +
    "unlink that copy, or for Python extend PYTHONPATH in place of setting or ignoring it.";
  return path ? [hold("wrong_copy", message, path)] : [];
};

export const surroundingsAreCurrent: Rule = ({ evidence: { staleBuilds, unmetRequirements } }) => {
  const findings: Finding[] = [];
  if (staleBuilds?.count) {
    const advice = `Build it again, or build it in "setup" and take it out of "copy" in ${CONFIG_FILE}.`;
    const message = `The checks were given a build that is older than the change: ${named(staleBuilds)}. ${advice}`;
    findings.push(hold("stale_environment", message, staleBuilds.names[0]));
  }
  if (unmetRequirements?.count) {
    const advice = `Install that and check again, or have "setup" in ${CONFIG_FILE} do so.`;
    const message = `The checks ran without what the change requires: ${named(unmetRequirements)}. ${advice}`;
    findings.push(hold("stale_environment", message));
  }
  return findings;
};

export const dogfoodOnSameTree: Rule = ({ dogfoodTree, evidence: { tree } }) =>
  dogfoodTree && dogfoodTree !== tree
    ? [hold("dogfood_stale", `The dogfood command ran on tree ${shortId(dogfoodTree)}, not on ${shortId(tree)}.`)]
    : [];

/** Holds the run if an agent that was asked for a change returns the base or its starting tree: it has given up. */
export const somethingChanged: Rule = ({ changeExpected, givenTrees, evidence }) => {
  if (!changeExpected) return [];
  const undone = givenTrees.includes(evidence.tree);
  return evidence.changed.count === 0 || undone ? [hold("no_change", "The agent changed nothing.")] : [];
};
