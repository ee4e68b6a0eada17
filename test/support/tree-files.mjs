/** A tree in memory. A value that is not a string is written as JSON. */
export function treeFiles(contents) {
  const has = (path) => Object.hasOwn(contents, path);
  const bytesOf = (value) => Buffer.from(typeof value === "string" ? value : JSON.stringify(value, null, 2));
  return {
    paths: Object.keys(contents).sort(),
    has,
    read: async (paths) => new Map(paths.filter(has).map((path) => [path, bytesOf(contents[path])])),
  };
}
