import { stripVTControlCharacters } from "node:util";
import type { outputsOf } from "../../runs/service.ts";
import { Card, Empty } from "../components.tsx";
import { link, runPath } from "../requests.ts";

export const outputPath = (runId: string, command: string) => `${link(runPath(runId), { command })}#output`;

interface Props {
  runId: string;
  commands: Awaited<ReturnType<typeof outputsOf>>;
  filtered: boolean;
  isRunning: boolean;
}

export const Output = ({ runId, commands, filtered, isRunning }: Props) => (
  <div id="output">
    <Card title="Output" aside={filtered && <a href={`${runPath(runId)}#output`}>Show every command</a>}>
      {commands.length === 0 && <Empty>Nothing has been printed.</Empty>}
      {commands.map(({ id, label, attempt, text, isCut, isPaused }, at) => (
        <details id={`output-${id}`} open={at === commands.length - 1}>
          <summary>
            {label} {attempt !== null && <span class="muted">attempt {attempt}</span>} <code class="muted">{id}</code>
          </summary>
          {isCut && (
            <p class="muted">
              This is the end of it. <a href={outputPath(runId, id)}>Show all of this command's output</a>.
            </p>
          )}
          <pre>{stripVTControlCharacters(text)}</pre>
          {isPaused && (
            <p class="muted">
              Live output stops at 32 KiB.{" "}
              {isRunning
                ? "The end of it is shown when the command ends."
                : "The command was stopped before its end was sent."}
            </p>
          )}
        </details>
      ))}
    </Card>
  </div>
);
