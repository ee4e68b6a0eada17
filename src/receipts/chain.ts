import { Buffer } from "node:buffer";
import type { KeyObject } from "node:crypto";
import { z } from "zod";
import { sha256 } from "../platform/crypto.ts";
import { Problem, parse } from "../platform/errors.ts";
import { Envelope, openEnvelope, type Signer } from "./envelope.ts";
import { type Fact, type Link, PREDICATE_TYPE, type SealFact, STATEMENT_TYPE, Statement } from "./statement.ts";

export const BUNDLE_FORMAT = "waybill-receipts/1";

export const Bundle = z.object({ format: z.literal(BUNDLE_FORMAT), runId: z.string(), receipts: z.array(Envelope) });
export type Bundle = z.infer<typeof Bundle>;

/** Signs `fact` as the receipt at `link`, and gives the link for the one after it. */
export function appendReceipt(sign: Signer, link: Link, fact: Fact): { envelope: Envelope; next: Link } {
  const statement: Statement = {
    _type: STATEMENT_TYPE,
    subject: [
      fact.tree
        ? { name: "tree", digest: { gitTree: fact.tree } }
        : { name: link.runId, digest: { sha256: sha256(link.runId) } },
    ],
    predicateType: PREDICATE_TYPE,
    predicate: { ...link, ...fact },
  };
  const payload = Buffer.from(JSON.stringify(statement));
  return { envelope: sign(payload), next: { runId: link.runId, index: link.index + 1, previous: sha256(payload) } };
}

export interface Chain {
  runId: string;
  facts: Fact[];
  seal: SealFact;
}

/** Verifies a bundle. Throws, naming the receipt, unless it is whole, in order, sealed and signed by a trusted key. */
export function verifyChain(input: unknown, trusted: KeyObject[]): Chain {
  const { runId, receipts } = parse(Bundle, input, "receipt bundle");
  const facts: Fact[] = [];
  let previous: string | null = null;
  for (const [index, envelope] of receipts.entries()) {
    const broken = (why: string) => new Problem("invalid", `Receipt ${index} ${why}.`);
    const payload = openEnvelope(envelope, trusted);
    if (!payload) throw broken("was changed, or was not signed by a trusted key");
    const { predicate } = parse(Statement, JSON.parse(payload.toString()), `receipt ${index}`);
    if (predicate.runId !== runId) throw broken(`belongs to ${predicate.runId}, not ${runId}`);
    if (predicate.index !== index || predicate.previous !== previous) {
      throw broken(`does not follow the one before it: it was signed as number ${predicate.index}`);
    }
    previous = sha256(payload);
    facts.push(predicate);
  }
  const seal = facts.at(-1);
  if (seal?.kind !== "seal") {
    throw new Problem("invalid", "The chain is not sealed: its end was cut off, or the run has not ended.");
  }
  return { runId, facts, seal };
}
