import { expect, test } from "vitest";
import { briefError } from "../../src/import/error-text.ts";
import { maskSecrets, secretsIn } from "../../src/platform/secrets.ts";
import { intentOf } from "../../src/protocol/calls/intent.ts";
import { shortError } from "../../src/protocol/calls/record.ts";
import { Capture, KEPT_BYTES } from "../../src/runner/capture.ts";
import { seeded } from "../support/random.mjs";

const RANDOM = "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8bC0eF";

test.each([
  [`wb_agent_${RANDOM}`, "[masked]"],
  [`use ghp_${RANDOM}, or github_pat_${RANDOM}.`, "use [masked], or [masked]."],
  [`npm_${RANDOM} hf_${RANDOM}`, "[masked] [masked]"],
  [`sk-ant-${RANDOM} glpat-${RANDOM} xoxb-${RANDOM}`, "[masked] [masked] [masked]"],
  [`AKIA${"A1".repeat(8)} AIza${RANDOM}`, "[masked] [masked]"],
  [`eyJ${RANDOM}.${RANDOM}.${RANDOM}`, "[masked]"],
  [`Authorization: Bearer ${RANDOM}`, "Authorization: Bearer [masked]"],
  [`authorization: basic ${RANDOM}==`, "authorization: basic [masked]"],
  ["postgres://app:hunter2@db/shop", "postgres://app:[masked]@db/shop"],
  ["/hook?token=hunter22&page=2", "/hook?token=[masked]&page=2"],
  ['{"password": "hunter22"}', '{"password": "[masked]"}'],
  [`whsec_${RANDOM}`, "[masked]"],
  ["gh --token hunter22; curl -u admin:hunter22", "gh --token [masked] curl -u admin:[masked]"],
  ["API_KEY='hunter22' make", "API_KEY='[masked]' make"],
])("%s is masked", (text, masked) => expect(maskSecrets(text)).toBe(masked));

test.each([
  "Unexpected token: }",
  "--token TOKEN, --password string, docker run -u 100000:100000",
  "sk-learn-pipeline-notes",
  "npm_config_update_notifier_enabled",
  "risk-assessment-for-the-whole-year.md",
  "https://example.com:8080/a@b",
  "commit 2b1c856f0d4e5a6b7c8d9e0f1a2b3c4d5e6f7a8b",
])("%s is left alone", (text) => expect(maskSecrets(text)).toBe(text));

test("the values of secret variables are masked by the line, and the longer first", () => {
  const known = secretsIn({
    DB_PASSWORD: "correct horse",
    SIGNING_KEY: "first line\r\ncorrect horse battery",
    API_TOKEN: "short",
    HOME: "/home/somebody",
  });
  expect(maskSecrets("correct horse battery, first line, short, /home/somebody", known)).toBe(
    "[masked], [masked], short, /home/somebody",
  );
});

test("output is masked the same however it is split", () => {
  const bytes = Buffer.from(
    "é s3cr3t-value ghp_abcdefghijklmnopqrstuvwx\n-----BEGIN PRIVATE KEY-----\nAAAA\nBBBB\n-----END PRIVATE KEY-----\nend",
  );
  const masked = (size) => {
    const capture = new Capture(["s3cr3t-value"], () => {});
    for (let at = 0; at < bytes.length; at += size) capture.write(bytes.subarray(at, at + size));
    capture.end();
    return capture.text;
  };
  for (const size of [1, 2, 7, 1000])
    expect(masked(size)).toBe("é [masked] [masked]\n[masked]-----END PRIVATE KEY-----\nend");
});

const random = seeded(14);
const ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
const noise = (length) => Array.from({ length }, () => random.pick(ALPHABET)).join("");
const KEY_LINES = [noise(64), noise(64), noise(24)];
const pem = (prefix = "") =>
  ["-----BEGIN RSA PRIVATE KEY-----", ...KEY_LINES, "-----END RSA PRIVATE KEY-----"].map((line) => prefix + line);
const [KNOWN, BODY] = [noise(30), noise(36)];

/** Each kind of secret: how it is printed, and the parts of it that must not be stored. */
const SECRETS = {
  "a token": [`ghp_${BODY}`, [BODY]],
  "a token in colour": [`ghp_${BODY.slice(0, 9)}\x1b[1m${BODY.slice(9)}\x1b[0m`, [BODY]],
  "a bearer token": [`Authorization: Bearer ${BODY}`, [BODY]],
  "a URL's password": [`postgres://app:${BODY}@db`, [BODY]],
  "a variable's value": [KNOWN, [KNOWN]],
  "a key": [`\n${pem().join("\n")}`, KEY_LINES],
  "a key with a log prefix": [`\n${pem("[12:00:01] api | ").join("\r\n")}`, KEY_LINES],
  "a key in an assertion's diff, cut short": [`\n${pem("+   '").join("\\n' +\n").slice(0, -55)}\n`, KEY_LINES],
  "a key in JSON": [JSON.stringify(pem().join("\n")), KEY_LINES],
  "a key without its first line": [`\n${pem("> ").slice(1).join("\n")}`, KEY_LINES],
  "a key without its last line": [`\n${pem("api | ").slice(0, -1).join("\n")}\n`, KEY_LINES],
};

const leaksIn = (stored, parts) =>
  parts
    .flatMap((part) => [...part.slice(7)].map((_, at) => part.slice(at, at + 8)))
    .filter((eight) => stored.includes(eight));

test.each(Object.entries(SECRETS))(
  "no eight characters of %s are kept, wherever output is cut",
  (_, [printed, parts]) => {
    const fillers = ["-", "-".repeat(79).concat("\n")].map((unit) => unit.repeat((3 * KEPT_BYTES) / unit.length + 1));
    const offsets = Array.from({ length: printed.length + 5 }, (_, at) => at - 2);
    // A cut may move up to a kibibyte, to fall between lines.
    for (const offset of [...offsets, ...(printed.length < 100 ? offsets.map((at) => at + 1024) : [])]) {
      const filler = fillers[offset & 1];
      // One copy lies across the cut after the start, and one across the cut before the end.
      const [before, after] = [KEPT_BYTES - offset - 1, KEPT_BYTES - printed.length + offset - 1];
      const between = filler.slice(0, random.pick([1, 500, 3 * KEPT_BYTES]));
      const bytes = Buffer.from([filler.slice(0, before), printed, between, printed, filler.slice(0, after)].join(" "));
      const capture = new Capture([KNOWN], () => {});
      for (let at = 0, size; at < bytes.length; at += size) {
        size = 1 + random.below(Math.abs(at - KEPT_BYTES) < 600 ? 200 : 20_000);
        capture.write(bytes.subarray(at, at + size));
      }
      capture.end();
      expect([offset, leaksIn(capture.text, parts)]).toEqual([offset, []]);
      expect(capture.text.length).toBeGreaterThan(1.9 * KEPT_BYTES);
    }
  },
);

test.each(Object.entries(SECRETS).filter(([kind]) => !/variable|colour/.test(kind)))(
  "no eight characters of %s are kept, wherever an error is cut",
  (_, [printed, parts]) => {
    for (const cut of [200, 4000]) {
      for (let offset = 0; offset <= Math.min(printed.length, cut - 1); offset++) {
        const error = `${random.pick([" ", "-"]).repeat(cut - offset - 1)} ${printed} failed`;
        expect([offset, leaksIn(shortError(error) + briefError(error), parts)]).toEqual([offset, []]);
      }
    }
  },
);

test.each([
  [`GH_TOKEN= ghp_${RANDOM} gh api user`, "Bash:gh api"],
  [`DB_PASSWORD= ${RANDOM} make test`, "Bash:make test"],
  ["GH_TOKEN= gh api user", "Bash:gh api"],
  [`ghp_${RANDOM}`, "Bash"],
])("%s is logged as %s", (command, name) => expect(intentOf("Bash", { command }).name).toBe(name));
