import { CONFIG_FILE } from "../../protocol/config.ts";
import { meets } from "../../receipts/proof.ts";
import { hold, type Rule } from "../finding.ts";
import { describeProof, isGreen } from "../proof.ts";

/** A change that falls short is the agent's to mend, and a person may accept it. What was not measured, no test mends. */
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
