import { stripVTControlCharacters } from "node:util";
import type { Context } from "hono";
import type { Pages } from "../../auth/sign-in.ts";
import { outputOf, type RunContext } from "../../runs/service.ts";
import { Card, Empty, Pager } from "../components.tsx";
import { link, runPath } from "../requests.ts";

const READS_PER_PAGE = 10;

/** A page of output, gathered by command. */
export async function readOutput(context: RunContext, runId: string, from: number, commandId?: string) {
  const commands = new Map<string, { label: string; text: string }>();
  let [cursor, more] = [from, true];
  for (let reads = 0; more && reads < READS_PER_PAGE; reads++) {
    const page = await outputOf(context, runId, cursor, commandId);
    ({ cursor, more } = page);
    for (const { commandId: id, label, text } of page.chunks)
      commands.set(id, { label, text: (commands.get(id)?.text ?? "") + text });
  }
  return { commands: [...commands], next: more ? cursor : null };
}

export const outputPath = (runId: string, command: string) => `${link(runPath(runId), { command })}#output`;

interface Props {
  c: Context<Pages>;
  runId: string;
  output: Awaited<ReturnType<typeof readOutput>>;
  filtered: boolean;
}

export const Output = ({ c, runId, output: { commands, next }, filtered }: Props) => (
  <div id="output">
    <Card title="Output" aside={filtered && <a href={`${runPath(runId)}#output`}>Show every command</a>}>
      {commands.length === 0 && <Empty>Nothing has been printed.</Empty>}
      {commands.map(([id, { label, text }], at) => (
        <details id={`output-${id}`} open={at === commands.length - 1}>
          <summary>
            {label} <code class="muted">{id}</code>
          </summary>
          <pre>{stripVTControlCharacters(text)}</pre>
        </details>
      ))}
      <Pager c={c} by="cursor" next={next} />
    </Card>
  </div>
);
