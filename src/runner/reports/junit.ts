import { stripVTControlCharacters } from "node:util";
import { SaxesParser } from "saxes";
import { messageOf } from "../../platform/errors.ts";
import { printable } from "../../platform/text.ts";
import { extended, type ReportFormat } from "./format.ts";
import { type JunitCase, type JunitDocument, resultsOf } from "./junit-dialects.ts";

const OUTCOMES = new Set(["failure", "error", "skipped", "flakyFailure", "flakyError"]);

/** Parses JUnit XML into its cases. Those are read one by one, since the totals in real reports often disagree. */
function readDocument(xml: string): JunitDocument | null {
  const document: JunitDocument = { title: "", cases: [], declared: 0, properties: new Set(), comments: [] };
  const suites: string[] = [];
  let isJunit = false;
  let current: JunitCase | undefined;
  let outcome: JunitCase["outcomes"][number] | undefined;
  const parser = new SaxesParser();
  parser.on("opentag", ({ name: tag, attributes }) => {
    const given = attributes as Record<string, string>;
    const { classname = "", status = "", type = "" } = given;
    // node:test escapes the quotes in an attribute twice.
    const [name = "", message = ""] = [given.name, given.message].map((text) => text?.replaceAll("&quot;", '"'));
    if (!isJunit && /^test(suites?|case)$/.test(tag)) {
      isJunit = true;
      document.title = name;
    }
    if (tag === "testsuite" && suites.length === 0) document.declared += Number(attributes.tests);
    if (tag === "testsuite") suites.push(name);
    else if (tag === "property") document.properties.add(name);
    else if (tag === "testcase") {
      current = { suites: [...suites], classname, name, status, outcomes: [] };
      document.cases.push(current);
    } else if (OUTCOMES.has(tag)) {
      outcome = { tag, type, message, text: "" };
      if (current) current.outcomes.push(outcome);
      else if (suites.length > 0 && (tag === "failure" || tag === "error"))
        document.cases.push({ suites: [...suites], classname: "", name: null, status, outcomes: [outcome] });
    }
  });
  const onText = (text: string) => {
    // pytest gives the traceback first, and marks the lines of the error itself.
    if (outcome) outcome.text = extended(outcome.text, (text.match(/^E {3}.*/gm)?.join("\n") ?? text).trim());
  };
  parser.on("text", onText);
  parser.on("cdata", onText);
  parser.on("comment", (text) => document.comments.push(text.trim()));
  parser.on("closetag", ({ name: tag }) => {
    outcome = undefined;
    if (tag === "testsuite") suites.pop();
    if (tag === "testcase") current = undefined;
  });
  // Test runners copy colour codes and other control characters into their reports, where XML forbids them.
  const unescaped = xml
    .replace(/&#(x0*1b|0*27);/gi, "\x1b")
    .replace(/&#(x0*([0-8bcef]|1[\da-f])|0*([0-8]|1[124-9]|2\d|3[01]));/gi, "");
  try {
    parser.write(printable(stripVTControlCharacters(unescaped)).trimStart()).close();
  } catch (error) {
    throw new Error(`line ${parser.line}: ${messageOf(error).replace(/^\d+:\d+: /, "")}`);
  }
  return isJunit ? document : null;
}

export const junit: ReportFormat = {
  contentsName: "JUnit test suite",
  parse(xml) {
    const document = readDocument(xml);
    return document && resultsOf(document);
  },
};
