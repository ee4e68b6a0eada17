import { isCode } from "../languages/index.ts";
import { nameOf, readTexts, type TreeChange } from "./change.ts";
import { testMatcher } from "./harness.ts";
import { uses } from "./helpers.ts";

/**
 * Which of `outside` are new files that the change's source loads, directly or through each other. A detected `source`
 * lists the folders of the base, and cannot know of a new one.
 */
export async function newSource({ config, base, delivered }: TreeChange, source: string[], outside: string[]) {
  const isTest = testMatcher(config);
  let left = outside.filter((path) => !base.has(path) && delivered.has(path) && !isTest(path));
  const found: string[] = [];
  for (let users = source.filter((path) => !isTest(path)); users.length > 0 && left.length > 0; ) {
    const texts = [...(await readTexts(delivered, users.filter(isCode)))];
    const isLoaded = (path: string) =>
      texts.some(([user, text]) => (isCode(path) ? uses(user, text, path) : text.includes(nameOf(path))));
    const loaded = new Set(left.filter(isLoaded));
    left = left.filter((path) => !loaded.has(path));
    users = [...loaded];
    found.push(...users);
  }
  return found;
}
