import { expect, test } from "vitest";
import { maskSecrets, secretsIn } from "../../src/platform/secrets.ts";
import { Capture } from "../../src/runner/capture.ts";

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
  ["API_KEY='hunter22' make", "API_KEY='[masked]' make"],
])("%s is masked", (text, masked) => expect(maskSecrets(text)).toBe(masked));

test.each([
  "Unexpected token: }",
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
