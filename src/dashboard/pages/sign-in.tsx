import { type Context, Hono } from "hono";
import { callerByToken } from "../../auth/grants.ts";
import {
  type Pages,
  readForm,
  redeemSignInCode,
  rememberPage,
  signedIn,
  signedInCaller,
  signIn,
  signOut,
  takeRememberedPage,
} from "../../auth/sign-in.ts";
import { mayUseServer, OWN_SERVER, PEOPLE } from "../../platform/caller.ts";
import { parseUrl } from "../../platform/text.ts";
import { Notice } from "../components.tsx";
import { BarePage, pageHeaders } from "../layout.tsx";

/** The path to redirect to: `next`, parsed as a browser would, if it is on this site, and otherwise "/". */
function localPath(c: Context<Pages>, next: string | null | undefined): string {
  const { origin } = new URL(c.req.url);
  const url = next?.startsWith("/") ? parseUrl(origin + next) : null;
  return url?.origin === origin && !url.pathname.startsWith("//") ? url.pathname + url.search : "/";
}

const SignIn = ({ next, refusal }: { next: string; refusal?: string }) => (
  <BarePage title="Sign in">
    {refusal && <Notice tone="bad">{refusal}</Notice>}
    <p class="muted">
      Run <code>waybill dashboard</code> for a one-time link, or paste a token.
    </p>
    <form method="post" action="/sign-in">
      <input type="hidden" name="next" value={next} />
      <label>
        Admin, approver or viewer token
        <input type="password" name="token" autocomplete="current-password" required />
      </label>
      <button type="submit" class="primary">
        Sign in
      </button>
    </form>
  </BarePage>
);

export const signInPage = new Hono<Pages>()
  .get("/sign-in", pageHeaders, async (c) => {
    const [code, asked] = [c.req.query("code"), c.req.query("next")];
    const next = localPath(c, asked);
    const caller = code ? await redeemSignInCode(c.env, code) : undefined;
    if (caller) {
      await signIn(c, caller);
      const remembered = takeRememberedPage(c);
      return c.redirect(localPath(c, asked ?? remembered), 303);
    }
    if (code) return c.html(<SignIn next={next} refusal="That link was already used, or has expired." />, 401);
    // A tab that was left here while another signed in goes on when it is reloaded.
    if (asked && (await signedInCaller(c))) return c.redirect(next, 303);
    if (asked) rememberPage(c, next);
    return c.html(<SignIn next={next} />);
  })
  .post("/sign-in", pageHeaders, async (c) => {
    const form = await readForm(c.req.raw);
    const next = localPath(c, form.get("next"));
    const caller = await callerByToken(c.env, form.get("token")?.trim() ?? "");
    if (!caller) return c.html(<SignIn next={next} refusal="That token is unknown or revoked, or has expired." />, 401);
    if (!PEOPLE.includes(caller.kind) || !mayUseServer(caller, OWN_SERVER)) {
      const refusal = "That token does not open the dashboard. Use an admin, approver or viewer token.";
      return c.html(<SignIn next={next} refusal={refusal} />, 403);
    }
    await signIn(c, caller);
    takeRememberedPage(c);
    return c.redirect(next, 303);
  })
  .post("/sign-out", pageHeaders, signedIn(...PEOPLE), async (c) => {
    await signOut(c);
    return c.redirect("/sign-in", 303);
  });
