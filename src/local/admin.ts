import { api } from "./client.ts";
import { confirmAsPerson, findServer } from "./discover.ts";

/** A request with the admin's token. Parts put into the path are escaped: admin("GET")`/api/grants/${name}`. */
export const admin =
  <Result>(method: string, body?: unknown) =>
  async (literals: TemplateStringsArray, ...parts: string[]): Promise<Result> =>
    api<Result>(await findServer("admin"), method, String.raw(literals, ...parts.map(encodeURIComponent)), body);

/** The same, for a change that widens what agents can do, which a person has to confirm. */
export const asPerson =
  <Result>(question: string, method: string, body?: unknown) =>
  async (literals: TemplateStringsArray, ...parts: string[]): Promise<Result> => {
    await confirmAsPerson(question);
    return admin<Result>(method, body)(literals, ...parts);
  };
