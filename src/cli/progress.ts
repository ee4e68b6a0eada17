import { plural } from "../platform/text.ts";

const WIDTH = 24;
const REDRAW_MS = 100;

/** A bar on standard error, drawn only at a terminal. */
export function progressBar(totalBytes: number) {
  let drawnAt = 0;
  const draw = (text: string) => process.stderr.isTTY && process.stderr.write(`\r${text}\u001b[K`);
  return {
    update(bytes: number, calls: number): void {
      if (Date.now() - drawnAt < REDRAW_MS) return;
      drawnAt = Date.now();
      const share = Math.min(1, bytes / Math.max(1, totalBytes));
      draw(`${"█".repeat(share * WIDTH).padEnd(WIDTH, "░")} ${Math.floor(share * 100)}%  ${plural(calls, "call")}`);
    },
    clear: () => draw(""),
  };
}
