import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { expect } from "vitest";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];

/** Headless Chromium, from CHROMIUM or PATH. Playwright gives it an empty profile and no background networking. */
export function launchBrowser() {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const executablePath =
    process.env.CHROMIUM || NAMES.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
  if (!executablePath) throw new Error("Browser tests need Chromium: put it on PATH, or set CHROMIUM to its path.");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** No markup got in, axe finds nothing grave in light or dark, and the page fits a phone. */
export async function expectAccessible(on) {
  expect(await on.locator(".injected, [style], style, script:not([src])").count()).toBe(0);
  await on.evaluate(axe.source);
  for (const [colorScheme, width] of [
    ["light", 1280],
    ["dark", 375],
  ]) {
    await on.emulateMedia({ colorScheme });
    await on.setViewportSize({ width, height: 800 });
    const { violations } = await on.evaluate("axe.run({ resultTypes: ['violations'] })");
    const grave = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
    expect(grave.map(({ id, nodes }) => `${colorScheme} ${id}: ${nodes[0].html}`)).toEqual([]);
    expect(await on.evaluate("document.documentElement.scrollWidth")).toBeLessThanOrEqual(width);
  }
}
