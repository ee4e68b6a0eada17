import { duration } from "../../platform/text.ts";
import { type RunView, STAGES, type Step } from "../../protocol/view.ts";
import { Badge, Card, toneOf } from "../components.tsx";

type Shown = Omit<Step, "status"> & { status: string };

const Steps = ({ steps }: { steps: Shown[] }) => (
  <ol class="timeline">
    {steps.map(({ stage, status, summary, startedAt, completedAt, details: { observedBy, claimedBy } }) => (
      <li class={toneOf(status)}>
        <div class="spread">
          <span>
            <strong>{stage}</strong> {status !== "completed" && <Badge status={status} />}
          </span>
          <small class="muted">
            {[
              observedBy && `observed by ${observedBy}`,
              claimedBy && `claimed by ${claimedBy}`,
              completedAt && completedAt > startedAt && duration(completedAt - startedAt),
            ]
              .filter(Boolean)
              .join(" · ")}
          </small>
        </div>
        <div class="muted prose">{summary}</div>
      </li>
    ))}
  </ol>
);

export function Timeline({ run }: { run: RunView }) {
  const { attempt: current, waitingFor, summary } = run;
  const steps = run.steps.map(
    (step): Shown => (waitingFor && step.status === "running" ? { ...step, status: "waiting", summary } : step),
  );
  const attempts = [...new Set(steps.map(({ attempt }) => attempt))];
  const lastAt = STAGES.indexOf(steps.at(-1)?.stage ?? "research");
  return (
    <Card title="Timeline">
      <ol class="stages" aria-hidden="true">
        {STAGES.map((stage, at) => {
          const step = at <= lastAt ? steps.findLast((known) => known.stage === stage) : undefined;
          return <li class={step && toneOf(step.status)}>{stage}</li>;
        })}
      </ol>
      {attempts.map((attempt) => {
        const own = steps.filter((step) => step.attempt === attempt);
        if (attempts.length === 1) return <Steps steps={own} />;
        return (
          <details id={`attempt-${attempt}`} open={attempt === current}>
            <summary>
              Attempt {attempt} {own.some(({ status }) => status === "failed") && <Badge status="failed" />}
            </summary>
            <Steps steps={own} />
          </details>
        );
      })}
    </Card>
  );
}
