import { type Context, Hono } from "hono";
import { sha256 } from "../platform/crypto.ts";
import { SCRIPT } from "./script.ts";
import { STYLES } from "./styles.ts";

const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24"><rect width="24" height="24" rx="6" fill="#2f5bd0"/>
<path d="M5.5 8l3 9 3.5-7 3.5 7 3-9" fill="none" stroke="#fff" stroke-width="2" stroke-linecap="round" stroke-linejoin="round"/></svg>`;

/** An asset's address changes with its content, so a browser may keep it. */
const VERSION = sha256(STYLES + SCRIPT + ICON).slice(0, 12);
export const asset = (name: string) => `/assets/${name}?v=${VERSION}`;

const serve = (type: string, body: string) => (c: Context) =>
  c.body(body, 200, {
    "Content-Type": `${type}; charset=utf-8`,
    "Cache-Control": "public, max-age=31536000, immutable",
    "X-Content-Type-Options": "nosniff",
  });

export const assetRoutes = new Hono()
  .get("/assets/dashboard.css", serve("text/css", STYLES))
  .get("/assets/dashboard.js", serve("text/javascript", SCRIPT))
  .get("/assets/icon.svg", serve("image/svg+xml", ICON));
