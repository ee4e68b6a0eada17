import { type ChooseRoute, type JsonResponse, request } from "./client.ts";
import { findServer } from "./discover.ts";

/** A request with the admin's token, to the server that this folder uses. */
export const admin = async <Args extends unknown[], Answer extends JsonResponse>(
  choose: ChooseRoute<Args, Answer>,
  ...args: NoInfer<Args>
) => request<Args, Answer>(await findServer("admin"), choose, ...args);
