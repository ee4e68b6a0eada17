import { Hono } from "hono";
import type { Pages } from "../../auth/sign-in.ts";
import { CALLBACK_PATH, finishSignIn } from "../../gateway/sign-in.ts";
import { BarePage, pageHeaders } from "../layout.tsx";

/** Where an upstream server sends a person who has signed in to it. The signed `state` stands in for a session. */
export const upstreamSignInPage = new Hono<Pages>().get(CALLBACK_PATH, pageHeaders, async (c) => {
  const name = await finishSignIn({ env: c.env, waitUntil: (work) => c.executionCtx.waitUntil(work) }, c.req.query());
  return c.html(
    <BarePage title="Signed in">
      <p class="prose">Waybill can now reach {name}. You can close this page.</p>
    </BarePage>,
  );
});
