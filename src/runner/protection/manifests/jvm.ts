import { SaxesParser } from "saxes";
import { applyEdits, type Edit, type Span } from "../../languages/syntax.ts";
import { type Ecosystem, type Merge, mergeEntries, mergeList, same, setAt, structured, TOML } from "./manifest.ts";

const RUNNER = /junit|jupiter|testng|surefire|failsafe|assertj|hamcrest|opentest4j|mockito|kotest|spock|kotlin.test/i;
const TEST_PROPERTY = /skip|test|argLine|groups|includes|excludes|failIf|rerun|jacoco/i;
const isRunner = (name: string) => RUNNER.test(name);

interface Element extends Span {
  name: string;
  text: string;
  children: Element[];
}

function parseXml(xml: string): Element {
  const parser = new SaxesParser();
  const open: Element[] = [{ name: "", start: 0, end: 0, text: "", children: [] }];
  parser.on("opentag", ({ name }) => {
    const element = { name, start: xml.lastIndexOf("<", parser.position - 1), end: 0, text: "", children: [] };
    open.at(-1)?.children.push(element);
    open.push(element);
  });
  parser.on("closetag", () => {
    const element = open.pop() as Element;
    Object.assign(element, { end: parser.position, text: xml.slice(element.start, parser.position) });
  });
  parser.write(xml).close();
  return open[0]?.children[0] as Element;
}

const childOf = (element: Element | undefined, name: string) => element?.children.find((child) => child.name === name);
const entriesOf = (element: Element | undefined) => element?.children.map(({ text }) => text) ?? [];
const wrap = (name: string, entries: string[]) =>
  entries.length ? `<${name}>\n${entries.join("\n")}\n</${name}>` : "";
const essence = (element: Element): unknown =>
  element.children.length
    ? [element.name, element.children.map((child) => JSON.stringify(essence(child))).sort()]
    : element.text.replace(/\s/g, "");

const pom: Merge = (before, after, context) => {
  const now = parseXml(after);
  if (before === "") return after;
  const old = parseXml(before);
  const both = (...path: string[]) =>
    [old, now].map((root) => entriesOf(path.reduce(childOf, root))) as [string[], string[]];
  const dependencies = (...path: string[]) => {
    const nameOf = (entry: string) => (entry.match(/(?<=<(groupId|artifactId)>)[^<]*/g) ?? []).join(":");
    return wrap("dependencies", mergeList(...both(...path), { nameOf, isRunner }, context));
  };
  const property = {
    nameOf: (entry: string) => /[^<>\s/]+/.exec(entry)?.[0] ?? "",
    isRunner: (name: string) => isRunner(name) || TEST_PROPERTY.test(name),
  };
  const coordinates = (root: Element) => childOf(root, "parent")?.text.replace(/<version>.*<\/version>|\s/gs, "");
  const taken = {
    ...Object.fromEntries(
      ["version", "name", "description", "url"].map((name) => [name, childOf(now, name)?.text ?? ""]),
    ),
    parent: childOf(coordinates(old) === coordinates(now) ? now : old, "parent")?.text ?? "",
    modules: wrap(
      "modules",
      [...new Set(both("modules").flat())].filter((entry) => !context.isGone(entry.replace(/<.*?>/g, ""))),
    ),
    properties: wrap("properties", mergeList(...both("properties"), property, context)),
    dependencies: dependencies("dependencies"),
    dependencyManagement: wrap(
      "dependencyManagement",
      [dependencies("dependencyManagement", "dependencies")].filter(Boolean),
    ),
  };
  const end = before.lastIndexOf("</", old.end);
  const merged = applyEdits(
    before,
    Object.entries(taken).map(([name, text]): Edit => ({ start: end, end, ...childOf(old, name), text })),
  );
  const says = (root: Element) => same(essence(parseXml(merged)), essence(root));
  return says(now) ? after : says(old) ? before : merged;
};

/** A line that declares one dependency, or one subproject, and does nothing else. */
const DECLARATION =
  /^\s*(\w*(implementation|api|(compile|runtime)(Only)?|annotationProcessor)|kapt|ksp|include)\b[\s(]+((platform|project)\()?(libs\.[\w.]+|((\w+\s*[:=]\s*)?("([^"$]|\$\w|\$\{[\w.]+\})*"|'[^']*')[,\s]*)+)\)*\s*(\/\/.*)?$/i;

const gradle: Merge = (before, after, { path }) => {
  const isSettings = /settings\.gradle(\.kts)?$/.test(path);
  if (before === "") return isSettings ? before : after;
  const isTaken = (line: string) => DECLARATION.test(line) && !isRunner(line);
  const [old = [], now = []] = [before, after].map((text) => text.split(/\r?\n/));
  const has = (lines: string[], line: string) => lines.some((other) => other.trim() === line.trim());
  // A subproject, or a library of the tests, stays although the change drops it.
  const stays = (line: string) =>
    !isTaken(line) ||
    has(now, line) ||
    isSettings ||
    (/^\s*test/.test(line) && !now.some((other) => other.includes(line.replace(/:[^:]*$/, "").trim())));
  const rest = (lines: string[]) =>
    lines
      .filter((line) => !isTaken(line) && !/^\s*(\/\/.*|version\s*=\s*["'][\w.-]+["']\s*)?$/.test(line))
      .map((line) => line.trim());
  if (same(rest(old), rest(now)) && old.every((line) => !isTaken(line) || has(now, line) || !stays(line))) return after;
  const added = now.filter((line) => isTaken(line) && !has(old, line));
  const block = isSettings || added.length === 0 ? added : ["dependencies {", ...added, "}"];
  return added.length === 0 && old.every(stays) ? before : [...old.filter(stays), ...block, ""].join("\n");
};

const versionCatalog = structured(TOML, (before, after, context) => {
  const namesRunner = (name: string, entry: unknown) => isRunner(`${name} ${JSON.stringify(entry)}`);
  for (const key of ["versions", "libraries", "bundles", "plugins"])
    setAt(after, [key], mergeEntries(before[key], after[key], namesRunner, context));
  return after;
});

export const jvm: Ecosystem = {
  packageFile: /(^|\/)(pom\.xml|build\.gradle(\.kts)?)$/,
  manifests: [
    [/(^|\/)pom\.xml$/, pom],
    [/^(?!buildSrc\/)(.*\/)?(build|settings)\.gradle(\.kts)?$/, gradle],
    [/(^|\/)gradle\/[\w-]+\.versions\.toml$/, versionCatalog],
  ],
  locks: [
    [
      /(^|\/)gradle\.lockfile$/,
      (before, after) => !same(before.split("\n").filter(isRunner), after.split("\n").filter(isRunner)),
    ],
  ],
};
