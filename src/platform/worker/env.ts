/** The Worker's bindings, secrets and settings. docs/configuration.md describes the last two. */
export interface Env {
  DB: D1Database;
  OAUTH_KV: KVNamespace;
  RUNS: DurableObjectNamespace;
  CHECKOUTS: DurableObjectNamespace;
  COUNTERS: DurableObjectNamespace;
  /** The key that encrypts stored secrets and signs values handed to clients. */
  WAYBILL_SECRET: string;
  /** SHA-256 of the first admin token. */
  WAYBILL_OWNER_HASH: string;
  /** "true" under `waybill up`: only loopback host names are served, and that of the public URL. */
  WAYBILL_LOCAL?: string;
  /** The origin at which a proxy serves this instance. */
  WAYBILL_PUBLIC_URL?: string;
  WAYBILL_REQUESTS_PER_SECOND?: string;
  WAYBILL_RETENTION_DAYS?: string;
  WAYBILL_JUDGE_MODEL?: string;
  WAYBILL_JUDGE_URL?: string;
  WAYBILL_JUDGE_KEY?: string;
  WAYBILL_JUDGE_TIMEOUT_MS?: string;
  AI?: Ai;
}

export const isLocal = (env: Env) => env.WAYBILL_LOCAL === "true";
