/** The name by which calls, runs and dogfood sessions are filtered. */

import { dirname } from "node:path";

/** The last part of a path or a remote's URL. It has no owner, so that clones and forks count as one. */
export const nameIn = (place: string) => /(?:^|[\\/:])(?!\.+(?:git)?$)([^\\/:]+?)(\.git)?[\\/]*$/.exec(place)?.[1];

export const REMOTE_URL = ["config", "remote.origin.url"];

/** A repository's name by its remote or, if it has none, by the folder of its main worktree. */
export const repositoryName = (remoteUrl: string, { root, commonDir }: { root: string; commonDir: string }) =>
  nameIn(remoteUrl) ?? nameIn(commonDir.endsWith("/.git") ? dirname(commonDir) : root);
