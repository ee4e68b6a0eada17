import { Problem } from "../../platform/errors.ts";
import { type Fields, fields, items, word } from "../../platform/loose-json.ts";
import type { PullRequest } from "./event.ts";

/** The calls to GitHub's REST API for one pull request. */

const MARK = "<!-- waybill -->";
const PAGE_SIZE = 100;
const MOST_PAGES = 30;
const LONGEST_COMMENT = 65_000;

export class GitHub {
  constructor(
    private readonly pull: PullRequest,
    private readonly token: string,
  ) {}

  async #send(method: string, path: string, body?: object): Promise<unknown> {
    const api = process.env.GITHUB_API_URL ?? "https://api.github.com";
    const response = await fetch(`${api}/repos/${this.pull.base.repo.full_name}/${path}`, {
      method,
      headers: { authorization: `Bearer ${this.token}`, accept: "application/vnd.github+json" },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(30_000),
    });
    if (!response.ok) throw new Problem("unavailable", `GitHub answered ${response.status} to ${method} ${path}.`);
    return response.status === 204 ? null : response.json();
  }

  async #list(path: string): Promise<Fields[]> {
    const all: Fields[] = [];
    for (let page = 1; page <= MOST_PAGES && all.length === (page - 1) * PAGE_SIZE; page++)
      all.push(...items(await this.#send("GET", `${path}?per_page=${PAGE_SIZE}&page=${page}`)));
    return all;
  }

  /** A maintainer, other than the author, whose standing review approves exactly the head commit. */
  async approver(): Promise<string | null> {
    const { number, head, user } = this.pull;
    const verdicts = (await this.#list(`pulls/${number}/reviews`)).filter(
      ({ state }) => state !== "COMMENTED" && state !== "PENDING",
    );
    const standing = new Map(verdicts.map((review) => [word(fields(review.user).login), review]));
    for (const [login, { state, commit_id: commit }] of standing) {
      if (!login || login === user?.login || state !== "APPROVED" || commit !== head.sha) continue;
      const { permission } = fields(await this.#send("GET", `collaborators/${encodeURIComponent(login)}/permission`));
      if (permission === "admin" || permission === "write") return login;
    }
    return null;
  }

  /** Whether the pull request is still at the commit of this event. */
  async isCurrent(): Promise<boolean> {
    const { head } = fields(await this.#send("GET", `pulls/${this.pull.number}`));
    return fields(head).sha === this.pull.head.sha;
  }

  /** Writes the one comment. Anybody can type the mark, so only a bot's comment is taken for it. */
  async keepComment(long: string, short: string): Promise<void> {
    const path = `issues/${this.pull.number}/comments`;
    const ours = (await this.#list(path)).find(
      ({ body, user }) => String(body).startsWith(MARK) && fields(user).type === "Bot",
    );
    const body = `${MARK}\n${long.length > LONGEST_COMMENT ? short : long}`;
    await (ours
      ? this.#send("PATCH", `issues/comments/${Number(ours.id)}`, { body })
      : this.#send("POST", path, { body }));
  }
}
