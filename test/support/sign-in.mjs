/** A browser's cookies and forms, over `fetch`. */
export function visitor(url) {
  const cookies = new Map();
  async function send(path, form = undefined) {
    const cookie = Array.from(cookies, (pair) => pair.join("=")).join("; ");
    const post = form && { method: "POST", body: new URLSearchParams(form) };
    const response = await fetch(new URL(path, url), {
      redirect: "manual",
      headers: { cookie, accept: "text/html" },
      ...post,
    });
    for (const set of response.headers.getSetCookie()) cookies.set(...set.split(";")[0].split(/=(.*)/).slice(0, 2));
    return { status: response.status, location: response.headers.get("location"), text: await response.text() };
  }
  const csrf = async () => /name="csrf" value="(\w+)"/.exec((await send("/")).text)?.[1];
  return { cookies, send, csrf, signIn: (token) => send("/sign-in", { token }) };
}
