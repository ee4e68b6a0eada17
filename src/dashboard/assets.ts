import { type Context, Hono } from "hono";
import { sha256 } from "../platform/crypto.ts";
import STYLES from "./assets/dashboard.css";
import SCRIPT from "./assets/dashboard.js";
import ICON from "./assets/icon.svg";

/** A hash of the assets, put in their URLs so that a browser can cache them indefinitely. */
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
