/** What the repository's own scripts need from the CLI. Not a public interface. */
export { newSecret, sha256 } from "../platform/crypto.ts";
export { writePrivate } from "./files.ts";
export { tryLock } from "./lock.ts";
export { localBindings, openData, provision } from "./server/instance.ts";
