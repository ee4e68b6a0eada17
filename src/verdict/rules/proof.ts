import { CONFIG_FILE } from "../../protocol/config.ts";
import { meets } from "../../receipts/proof.ts";
import { hold, type Rule } from "../finding.ts";
import { describeProof, isGreen } from "../proof.ts";

/**
 * Enforces `require`. A proof below it fails the run, though a person may accept it. An unknown proof only holds the
 * run, since no new test would fix that.
 */
export const proofIsEnough: Rule = ({ research: { pinned }, evidence, proof }) => {
  const required = pinned.config.require;
  if (!required || !proof || meets(proof.level, required) || !isGreen(evidence)) return [];
  const demand = `${CONFIG_FILE} requires changes to code to be ${required}.`;
  if (proof.level === "unknown") return [hold("proof_required", `${demand} ${describeProof(proof)}`)];
  return [
    { actor: "agent", code: "proof_short", place: null, message: describeProof(proof) },
    hold("proof_required", demand),
  ];
};
