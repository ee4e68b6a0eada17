import { createPublicKey } from "node:crypto";
import { signingKeysOf } from "../../auth/keys.ts";
import { Problem } from "../../platform/errors.ts";
import { plural } from "../../platform/text.ts";
import { hasEnded, type RunView } from "../../protocol/view.ts";
import { verifyChain } from "../../receipts/chain.ts";
import { type RunContext, receiptsOf } from "../../runs/service.ts";
import type { Tone } from "../components.tsx";
import { Badge, Card, Facts, Notice, Rows, Table, took } from "../components.tsx";
import { dogfoodPath } from "../requests.ts";
import { outputPath } from "./run-output.tsx";

type Check = RunView["verification"]["checks"][number];
type ReceiptStatus = { tone: Tone; text: string };

export async function receiptStatus(context: RunContext, run: RunView): Promise<ReceiptStatus> {
  const [bundle, keys] = await Promise.all([receiptsOf(context, run.runId), signingKeysOf(context.env, context)]);
  const receipts = plural(bundle.receipts.length, "signed receipt");
  if (!hasEnded(run.status))
    return { tone: "plain", text: `${receipts} so far. The chain is sealed when the run ends.` };
  try {
    verifyChain(
      bundle,
      keys.map(({ publicKey }) => createPublicKey(publicKey)),
    );
    return { tone: "good", text: `${receipts}, whole and sealed.` };
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    return { tone: "bad", text: error.message };
  }
}

const Result = ({ passed, tests }: Pick<Check, "passed" | "tests">) => (
  <>
    <Badge status={passed ? "passed" : "failed"} /> {tests && `${tests.passed}/${tests.total} pass`}
    {tests?.skipped ? <div class="muted">{tests.skipped} skipped</div> : null}
  </>
);

export const Checks = ({ run: { runId, verification } }: { run: RunView }) => (
  <Card title="Tests">
    <Table
      label="Checks before and after"
      rows={verification.checks}
      columns={[
        ["Check", ({ id, name }) => <a href={outputPath(runId, id)}>{name}</a>],
        ["Before", ({ baseline }) => baseline && <Result {...baseline} />],
        ["After", (check) => <Result {...check} />],
        ["With the base's tests", ({ withBaseTests }) => withBaseTests && <Result {...withBaseTests} />],
      ]}
      empty="No check has run in this attempt."
    />
    {verification.setupFailure && <pre>{verification.setupFailure}</pre>}
    {verification.newFailures?.map((test) => (
      <p>New failure: {test}</p>
    ))}
    {verification.checks
      .flatMap(({ failingTests }) => failingTests)
      .filter((test) => !verification.newFailures?.includes(test))
      .map((test) => (
        <p>Fails: {test}</p>
      ))}
    {verification.checks.map(({ detail }) => detail && <pre>{detail}</pre>)}
    {verification.flaky.map((test) => (
      <p>Flaky: {test}</p>
    ))}
    {verification.notes.map((note) => (
      <p class="muted">{note}</p>
    ))}
  </Card>
);

export function Receipts({ run, status }: { run: RunView; status: ReceiptStatus }) {
  const { judge, branch, path, machine, verification } = run;
  const digest = (id: string | null) => id && <code title={id}>{id.slice(0, 12)}</code>;
  return (
    <Card title="Receipts">
      <Notice tone={status.tone}>{status.text}</Notice>
      <Facts
        of={{
          Folder: path && <code>{path}</code>,
          Repository: run.repo,
          Agent: run.agent,
          Model: run.model,
          Machine: machine,
          Base: verification.base && (
            <>
              {digest(verification.base)}
              {verification.baseSource === "caller" && " (chosen by the caller)"}
            </>
          ),
          Tree: digest(verification.tree),
          Branch: branch && <code>{branch}</code>,
          "Accepted by": verification.acceptedBy,
          "Accepted tree": digest(verification.acceptedTree),
          "Rejected by": verification.rejectedBy,
          Score: judge?.overallScore && <a href={dogfoodPath(judge.sessionId)}>{judge.overallScore} of 5</a>,
          Export: <code>waybill receipts {run.runId}</code>,
        }}
      />
    </Card>
  );
}

const AFTER_A_FAILURE =
  "Whoever asked for this run was told what failed. Once that is mended, check again, or press Resume.";

export function Plan({ run: { plan, next, status } }: { run: RunView }) {
  return (
    <>
      {/* Left out when the next step is a person's, since the page shows the cause and the buttons above. */}
      {next && status !== "running" && next.party !== "person" && (
        <Card title="Next" aside={next.party === "caller" ? "up to the agent" : `up to the ${next.party}`}>
          <p class="prose">{status === "failed" ? AFTER_A_FAILURE : next.instruction}</p>
        </Card>
      )}
      {plan.steps.length + plan.criteria.length > 0 && (
        <Card title="Plan">
          <Rows
            of={[
              ...plan.steps,
              ...plan.criteria.map(({ description, status }) => (
                <>
                  <Badge status={status} /> {description}
                </>
              )),
            ]}
          />
        </Card>
      )}
    </>
  );
}

export function Commands({ run: { runId, implementation } }: { run: RunView }) {
  if (implementation.commandCount === 0) return null;
  return (
    <Card title="Commands">
      <Table
        label="Commands of this attempt"
        rows={implementation.commands}
        columns={[
          ["Label", ({ id, label }) => <a href={outputPath(runId, id)}>{label}</a>],
          ["Command", ({ command }) => <code>{command}</code>, "wide"],
          [
            "Result",
            ({ passed, timedOut }) => <Badge status={timedOut ? "timed_out" : passed ? "passed" : "failed"} />,
          ],
          ["Exit", ({ exitCode }) => exitCode, "number"],
          ["Took", ({ durationMs }) => took(durationMs), "number"],
        ]}
      />
    </Card>
  );
}
