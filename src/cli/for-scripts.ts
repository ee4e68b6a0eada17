/** What the repository's own scripts need from the CLI. Not a public interface. */

export { writePrivate } from "../local/files.ts";
export { localBindings, openData, provision } from "../local/instance.ts";
export { holdFolder } from "../local/lock.ts";
export { newSecret, sha256 } from "../platform/crypto.ts";
