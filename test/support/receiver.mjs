import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

/** An HTTP server on loopback that records its requests. Replace `answer` to change how it behaves. */
export async function receiver(answer = (_, response) => response.end()) {
  const server = createServer(async (incoming, response) => {
    const request = {
      method: incoming.method,
      url: incoming.url,
      headers: incoming.headers,
      body: await text(incoming),
    };
    self.requests.push(request);
    self.answer(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => server.close().closeAllConnections();
  const self = { url: `http://127.0.0.1:${server.address().port}`, requests: [], answer, close };
  return self;
}

export const json = (response, body, status = 200, headers = {}) =>
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
