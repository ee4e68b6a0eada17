import { Hono } from "hono";
import { only } from "../auth/guards.ts";
import { type App, bodyOf } from "../platform/worker/http.ts";
import { addTerm, NewTerm, termsOf } from "./terms.ts";

export const dogfoodRoutes = new Hono<App>()
  .get("/api/loops", only("agent", "admin", "viewer"), async (c) => c.json(await termsOf(c.var)))
  .post("/api/loops", only("admin"), async (c) => {
    await addTerm(c.var, await bodyOf(c, NewTerm));
    return c.json(await termsOf(c.var));
  });
