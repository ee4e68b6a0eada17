import type { Context } from "hono";
import { toProblem } from "../../platform/worker/faults.ts";
import { BarePage } from "../layout.tsx";

const TITLES: Record<number, string> = { 403: "Not allowed", 404: "Not found", 409: "Things have changed" };

export function errorPage(error: Error, c: Context) {
  const { message, status } = toProblem(error);
  return c.html(
    <BarePage title={TITLES[status] ?? "That did not work"}>
      <p class="prose">{message}</p>
      <p>
        <a href="/">Go to the dashboard</a>
        {status === 403 && (
          <>
            , or <a href="/sign-in">sign in with another token</a>
          </>
        )}
      </p>
    </BarePage>,
    status,
  );
}
