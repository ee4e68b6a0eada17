import { Hono } from "hono";
import { requireToken } from "../auth/guards.ts";
import { PEOPLE } from "../platform/caller.ts";
import { type App, jsonBody } from "../platform/worker/http.ts";
import { addTerm, NewTerm, termsOf } from "./terms.ts";

export const dogfoodRoutes = new Hono<App>()
  .get("/api/loops", requireToken("agent", ...PEOPLE), async (c) => c.json(await termsOf(c.var)))
  .post("/api/loops", requireToken("admin"), jsonBody(NewTerm), async (c) => {
    await addTerm(c.var, c.req.valid("json"));
    return c.json(await termsOf(c.var));
  });
