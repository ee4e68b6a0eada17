/**
 * File names as git has them: bytes, which need not be UTF-8. A `Name` holds one byte in each character, so that it
 * can be compared, split at "/" and stored as JSON without loss.
 */
export type Name = string;

/** The fields of a command's -z output. */
export const fieldsOf = (output: Buffer): Name[] => output.toString("latin1").split("\0").slice(0, -1);

export const bytesOf = (name: Name) => Buffer.from(name, "latin1");

/** Input for a command that reads -z. */
export const inputOf = (fields: Name[]) => bytesOf(fields.map((field) => `${field}\0`).join(""));

/** Decodes a name as UTF-8, for display and for pattern matching. */
export const textOf = (name: Name) => bytesOf(name).toString();

export const onDisk = (root: string, name: Name) => Buffer.concat([Buffer.from(`${root}/`), bytesOf(name)]);

/** A name's parent folder, with its trailing slash. The root is "". */
export const folderOf = (name: Name) => name.slice(0, name.lastIndexOf("/", name.length - 2) + 1);
