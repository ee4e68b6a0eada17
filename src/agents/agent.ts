import type { AgentName } from "../protocol/config.ts";

export type EventKind = "start" | "prompt" | "before" | "call" | "stop" | "end";

/** What a hook has to say, before it is put in an agent's form. */
export interface Answer {
  /** Keeps the agent from stopping, and tells it why. */
  block?: string;
  /** Keeps a tool call from running, and tells the agent why. Nothing ever allows one. */
  deny?: string;
  /** Facts for the model. */
  context?: string;
  /** A line for the person. */
  notice?: string;
}

/** One change to a settings file. `value` is set at `path`, or with `inList` is an item of the list there. */
export interface Setting {
  file: string;
  path: string[];
  value: unknown;
  /** Tells Waybill's item of the list from the user's. */
  inList?(item: unknown): boolean;
  /** Whether the user's own entries need it too, so that it stays when Waybill's are removed. */
  isShared?: boolean;
}

export interface Installation {
  /** The root of the repository's main worktree. */
  root: string;
  /** The program and arguments that start Waybill. */
  waybill: [command: string, ...args: string[]];
}

/** What Waybill knows of one coding agent's hooks and settings. */
export interface Agent {
  name: AgentName;
  title: string;
  /** Its own folder, and its program. Either shows that it is in use. */
  home(): string;
  program: string;
  /** Whether its settings are the user's own, for every repository, and so act only where Waybill is set up. */
  isGlobal: boolean;
  /** The names of the events that Waybill hooks. */
  events: Record<string, EventKind>;
  /** The events at which it takes context. */
  takesContext: EventKind[];
  /** An answer as it reads one. `event` is the name that it gave. */
  format(answer: Answer, event: string): object;
  settings(installation: Installation): Setting[];
  /** What a person still has to do after set-up. */
  leftToDo: string;
}
