import type { Context, MiddlewareHandler } from "hono";
import { raw } from "hono/html";
import type { Child, PropsWithChildren } from "hono/jsx";
import type { Pages } from "../auth/sign-in.ts";
import { printable } from "../platform/text.ts";
import { asset } from "./assets.ts";
import { Form } from "./components.tsx";

const POLICY =
  "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
  "form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

const SECTIONS = { Home: "/", Runs: "/runs", Dogfood: "/dogfood", Patterns: "/patterns", Gateway: "/gateway" };

/** Sets a page's security and cache headers, and drops what is not printable. A handler's own policy is kept. */
export const pageHeaders: MiddlewareHandler = async (c, next) => {
  await next();
  if (c.res.headers.get("Content-Type")?.startsWith("text/html"))
    c.res = new Response(printable(await c.res.text()), c.res);
  if (!c.res.headers.has("Content-Security-Policy")) c.header("Content-Security-Policy", POLICY);
  // Under `no-referrer`, browsers send a form with `Origin: null`, which is refused.
  c.header("Referrer-Policy", "same-origin");
  c.header("Cache-Control", "no-store");
  c.header("X-Content-Type-Options", "nosniff");
};

type Titled = PropsWithChildren<{ title: string }>;

const Document = ({ title, children }: Titled) => (
  <>
    {raw("<!doctype html>")}
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>{`${title} · Waybill`}</title>
        <link rel="icon" href={asset("icon.svg")} />
        <link rel="stylesheet" href={asset("dashboard.css")} />
      </head>
      <body>{children}</body>
    </html>
  </>
);

const Brand = () => (
  <a class="brand" href="/">
    <img src={asset("icon.svg")} alt="" width="22" height="22" />
    Waybill
  </a>
);

/** A centred card, with the title as its heading. */
export const BarePage = ({ title, children }: Titled) => (
  <Document title={title}>
    <main class="bare">
      <Brand />
      <div class="card">
        <h1>{title}</h1>
        {children}
      </div>
    </main>
  </Document>
);

export function Page({ c, title, lead, children }: Titled & { c: Context<Pages>; lead?: Child }) {
  const { caller, csrf } = c.var;
  const section = `/${c.req.path.split("/")[1]}`;
  return (
    <Document title={title}>
      <a class="skip" href="#main">
        Skip to content
      </a>
      <header class="top">
        <div>
          <Brand />
          <nav aria-label="Sections">
            {Object.entries(SECTIONS).map(([name, path]) => (
              <a href={path} aria-current={path === section ? "page" : undefined}>
                {name}
              </a>
            ))}
          </nav>
          <Form action="/sign-out" csrf={csrf}>
            <span class="muted">
              {caller.name} · {caller.workspace}
              {caller.kind === "viewer" && " · read-only"}
            </span>
            <button type="submit">Sign out</button>
          </Form>
        </div>
      </header>
      <p id="offline" class="notice bad" role="alert" hidden>
        Waybill cannot be reached, so this page may be out of date. It keeps trying.
      </p>
      <p id="moved" class="notice warn" role="alert" hidden>
        This run now holds another change than the one that was shown here. Reload the page to review it.
      </p>
      <main id="main">
        <div class="heading">
          <h1>{title}</h1>
          {lead && <div class="muted">{lead}</div>}
        </div>
        {children}
      </main>
      <script type="module" src={asset("dashboard.js")} />
    </Document>
  );
}
