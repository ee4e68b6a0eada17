import { Problem, type ProblemCode } from "../platform/errors.ts";

export interface Target {
  url: string;
  token: string;
}

export function refusalIn(status: number, body: string): Problem {
  try {
    const { code, message }: { code: ProblemCode; message: string } = JSON.parse(body).error;
    return new Problem(code, message);
  } catch {
    return new Problem(
      status >= 500 ? "unavailable" : "invalid",
      `The server answered ${status}. Is this a Waybill URL?`,
    );
  }
}

export const unreachable = (url: string, error: unknown) => {
  const cause = (error as { cause?: NodeJS.ErrnoException }).cause;
  return new Problem(
    "unavailable",
    `${url} cannot be reached (${cause?.code ?? cause?.message ?? error}). Is it running?`,
  );
};

export const olderServer = () =>
  new Problem("conflict", "The server is an older Waybill than this command. Restart it, or deploy it again.");

/** One request to the server's HTTP API. */
export async function api<Result>(
  { url, token }: Target,
  method: string,
  path: string,
  body?: unknown,
): Promise<Result> {
  let status: number;
  let text: string;
  try {
    const response = await fetch(url + path, {
      method,
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      body: body === undefined ? undefined : JSON.stringify(body),
      redirect: "error",
    });
    [status, text] = [response.status, await response.text()];
  } catch (error) {
    throw unreachable(url, error);
  }
  if (status >= 300) throw refusalIn(status, text);
  return JSON.parse(text);
}
