import { jsonIn } from "../platform/loose-json.ts";
import { notWaybill, refusalIn, type Target, Unreachable } from "./http.ts";

/** Posts JSON with `node:http`. An agent waits for this at each call, and loading `fetch` takes longer than it does. */
export async function post({ url, token, timeoutMs }: Required<Target>, path: string, json: object): Promise<unknown> {
  const { request } = await (url.startsWith("https:") ? import("node:https") : import("node:http"));
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  return new Promise((resolve, reject) => {
    const fail = (cause: Error) => reject(new Unreachable(url, { cause }));
    const sent = request(url + path, { method: "POST", headers, timeout: timeoutMs }, (response) => {
      const { statusCode: status = 0 } = response;
      let body = "";
      response
        .setEncoding("utf8")
        .on("error", fail)
        .on("data", (chunk) => {
          body += chunk;
        });
      response.on("end", () => {
        const answer = status === 200 && jsonIn(body);
        return answer ? resolve(answer) : reject(status === 200 ? notWaybill(status) : refusalIn(status, body));
      });
    });
    sent.on("timeout", () => sent.destroy(new Error("no answer in time")));
    sent.on("error", (error: NodeJS.ErrnoException) =>
      // The server closed an idle connection as it was being used again, so it read nothing.
      sent.reusedSocket && error.code === "ECONNRESET"
        ? resolve(post({ url, token, timeoutMs }, path, json))
        : fail(error),
    );
    sent.end(JSON.stringify(json));
  });
}
