/** The files of one tree, read without checking it out. Paths are relative to its root. */
export interface TreeFiles {
  /** Files and symbolic links, without submodules. */
  readonly paths: readonly string[];
  has(path: string): boolean;
  /** The contents of those of `paths` that exist. Ask for many at once: each call may start a process. */
  read(paths: readonly string[]): Promise<Map<string, Buffer>>;
}

/** One file as text, or null if there is none. */
export async function readText(files: TreeFiles, path: string): Promise<string | null> {
  const bytes = (await files.read([path])).get(path);
  return bytes ? new TextDecoder().decode(bytes) : null;
}
