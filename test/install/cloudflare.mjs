// The part of Cloudflare's API that a deploy uses, on loopback. Its shapes are those that wrangler's source reads.
// Like hosted D1 in cloudflare/workers-sdk#15690, its query API refuses a trigger.
import { createHash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

export async function mockCloudflare() {
  const account = { databases: [], namespaces: [], migrations: [], uploads: [], secrets: {}, refuse: null };
  let uploaded = "";
  const deployed = () => account.uploads.length > 0;
  const add = (list, item) => {
    list.push(item);
    return item;
  };
  const ofWorker = (answer) => (request) => (deployed() ? answer(request) : undefined);
  const page = (list, url) => (Number(url.searchParams.get("page") ?? 1) === 1 ? list : []);

  async function upload(request) {
    const form = await request.formData();
    const metadata = JSON.parse(form.get("metadata"));
    const parts = [...form].filter(([name]) => name !== "metadata");
    const modules = await Promise.all(
      parts.map(async ([path, file]) => ({
        path,
        type: file.type.startsWith("text/plain") ? "Text" : "ESModule",
        contents: await file.text(),
      })),
    );
    account.uploads.push({ ...metadata, modules, migrated: [...account.migrations] });
    if (!metadata.keep_bindings?.includes("secret_text")) account.secrets = {};
    return { id: randomUUID(), deployment_id: randomUUID(), resources: { script: {} } };
  }

  const routes = {
    "GET d1/database": (request) => page(account.databases, new URL(request.url)),
    "POST d1/database": async (request) => add(account.databases, { ...(await request.json()), uuid: randomUUID() }),
    "POST d1/database/:id/query": async (request) => {
      const { sql } = await request.json();
      if (/CREATE TRIGGER/.test(sql)) return undefined;
      const results = /^\s*SELECT/.test(sql) ? account.migrations.map((name) => ({ name })) : [];
      return [{ success: true, results, meta: { duration: 0 } }];
    },
    "POST d1/database/:id/import": async (request) => {
      const { action } = await request.json();
      if (action === "init") return { upload_url: new URL("/upload", request.url).href, filename: "file" };
      account.migrations.push(/INSERT INTO d1_migrations \(name\) VALUES \('(.+)'\);\n$/.exec(uploaded)[1]);
      const meta = { duration: 0, rows_read: 0, rows_written: 0, size_after: 0 };
      return { success: true, status: "complete", messages: [], result: { num_queries: 1, meta } };
    },
    "GET storage/kv/namespaces": (request) => page(account.namespaces, new URL(request.url)),
    "POST storage/kv/namespaces": async (request) =>
      add(account.namespaces, { ...(await request.json()), id: randomUUID() }),
    "GET workers/subdomain": () => ({ subdomain: "team" }),
    "GET workers/scripts": () =>
      deployed() ? [{ id: "waybill", migration_tag: account.uploads[0].migrations.new_tag }] : [],
    "GET workers/services/waybill": ofWorker(() => ({ default_environment: { script: { tag: "tag" } } })),
    "PUT workers/scripts/waybill": upload,
    "POST workers/scripts/waybill/versions": upload,
    "GET workers/scripts/waybill/settings": ofWorker(() => ({ bindings: account.uploads.at(-1).bindings })),
    "GET workers/scripts/waybill/deployments": ofWorker(() => ({ deployments: [] })),
    "POST workers/scripts/waybill/deployments": () => ({ id: randomUUID() }),
    "PATCH workers/scripts/waybill/script-settings": () => ({}),
    "GET workers/scripts/waybill/subdomain": () => ({ enabled: true, previews_enabled: true }),
    "POST workers/scripts/waybill/subdomain": () => ({ enabled: true, previews_enabled: true }),
    "PUT workers/scripts/waybill/schedules": () => ({}),
    "GET workers/scripts/waybill/secrets": ofWorker(() => Object.keys(account.secrets).map((name) => ({ name }))),
    "PUT workers/scripts/waybill/secrets": ofWorker(async (request) => {
      const { name, text } = await request.json();
      account.secrets[name] = text;
      return { name };
    }),
  };

  const server = createServer(async (incoming, response) => {
    const { method, headers } = incoming;
    const url = new URL(incoming.url, `http://${headers.host}`);
    const body = await buffer(incoming);
    if (url.pathname === "/upload") {
      uploaded = String(body);
      return response.writeHead(200, { etag: createHash("md5").update(body).digest("hex") }).end();
    }
    const route = `${method} ${url.pathname.replace("/accounts/account/", "").replace(/[\da-f-]{36}/, ":id")}`;
    const refused = account.refuse === route;
    const request = new Request(url, { method, headers, body: body.length ? body : undefined });
    const result = refused ? undefined : await routes[route]?.(request);
    const code = refused ? 10013 : routes[route] ? 10007 : 7003;
    const errors = result ? [] : [{ code, message: `No answer to ${route}` }];
    response.writeHead(result ? 200 : refused ? 400 : 404, { "content-type": "application/json" });
    response.end(JSON.stringify({ success: Boolean(result), result, errors, messages: [] }));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const env = {
    CLOUDFLARE_API_BASE_URL: `http://127.0.0.1:${server.address().port}`,
    CLOUDFLARE_ACCOUNT_ID: "account",
    CLOUDFLARE_API_TOKEN: "token-for-tests",
  };
  return { account, env, close: () => server.close() };
}
