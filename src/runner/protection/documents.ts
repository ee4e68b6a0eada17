import { pythonExamples } from "../languages/python.ts";
import { rustExamples } from "../languages/rust-docs.ts";
import { foldersOf, nameOf, readTexts, type TreeChange } from "./change.ts";

/** Documents that run as doctests, and whose examples changed. */
export async function editedDocuments({ config, base, delivered }: TreeChange, paths: string[]): Promise<string[]> {
  const documents = paths.filter((path) => /\.(md|rst|txt)$/.test(path) && base.has(path));
  const loaders = [...new Set(documents.flatMap(foldersOf))].flatMap((folder) =>
    ["src/lib.rs", "lib.rs", "pyproject.toml", "setup.cfg", "pytest.ini", "pytest.toml", "tox.ini"].map(
      (name) => folder + name,
    ),
  );
  const settings = [...(await readTexts(base, loaders)).values(), ...config.checks.map(({ command }) => command)].join(
    "\n",
  );
  const included = settings.match(/doc\s*=\s*include_str!.*/g) ?? [];
  const isRust = (path: string) => included.some((line) => line.includes(nameOf(path)));
  const run = documents.filter((path) => isRust(path) || /doctest[-_]glob|-m doctest/.test(settings));
  const [olds, news] = await Promise.all([readTexts(base, run), readTexts(delivered, run)]);
  const examples = (path: string, text = "") =>
    (isRust(path) ? rustExamples(text.split(/\r?\n/)).examples : pythonExamples(text)).join("\0");
  return run.filter((path) => examples(path, olds.get(path)) !== examples(path, news.get(path)));
}
