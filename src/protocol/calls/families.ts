/** The agents' own tools, under one set of names. */

/** For each common name, the agents' names, in lower case and with no underscores. */
const NAMES = {
  shell: "bash shell runshellcommand execcommand shellcommand monitor",
  read: "read readfile readmanyfiles view viewimage notebookread",
  search: "grep grepsearch searchfilecontent glob ls listdirectory listdir",
  edit: "edit multiedit write writefile replace strreplace notebookedit applypatch create delete",
  fetch: "webfetch",
  web_search: "websearch googlewebsearch",
  agent: "task agent spawnagent",
  plan: "todowrite writetodos updateplan enterplanmode exitplanmode",
};

const FAMILIES = new Map(
  Object.entries(NAMES).flatMap(([family, names]) =>
    names.split(" ").map((name) => [name, family as keyof typeof NAMES]),
  ),
);

export const familyOf = (tool: string) => FAMILIES.get(tool.toLowerCase().replaceAll("_", ""));

/** Whether a tool's whole purpose is to wait for a person's answer. */
export const asksAPerson = (tool: string) => /^(ask_?user(question)?|exit_?plan_?mode|request_user_input)$/i.test(tool);
