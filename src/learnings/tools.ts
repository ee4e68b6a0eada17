import { z } from "zod";
import { Problem } from "../platform/errors.ts";
import { filled, line, list, name, pageSize, text } from "../platform/limits.ts";
import { defineTool } from "../platform/worker/tool.ts";
import { Category, deleteLearning, Learning, listLearnings, recordLearning, searchLearnings } from "./store.ts";

const found = { count: z.number(), learnings: z.array(Learning) };

export const learningTools = [
  defineTool({
    name: "record_learning",
    description: "Keep a lesson for later runs. An existing key is updated.",
    risk: "Write",
    idempotent: true,
    input: z.object({
      key: name,
      content: filled(text),
      category: Category,
      tags: list(name).optional(),
      sourceCycle: name.optional(),
    }),
    output: z.object({ success: z.boolean(), learningId: z.string(), key: z.string(), category: Category }),
    async handler(lesson, context) {
      return {
        success: true,
        learningId: await recordLearning(context, { ...lesson, author: context.caller.name }),
        key: lesson.key,
        category: lesson.category,
      };
    },
  }),
  defineTool({
    name: "search_learnings",
    description: "Find lessons by any text, best match first.",
    risk: "Read",
    input: z.object({ query: line, category: Category.optional(), limit: pageSize(10) }),
    output: z.object({ query: z.string(), ...found }),
    async handler({ query, category, limit }, context) {
      const learnings = await searchLearnings(context, query, category, limit);
      return { query, count: learnings.length, learnings };
    },
  }),
  defineTool({
    name: "list_learnings",
    description: "Lessons, newest first.",
    risk: "Read",
    input: z.object({ category: Category.optional(), limit: pageSize(50), offset: z.int().min(0).default(0) }),
    output: z.object(found),
    async handler({ category, limit, offset }, context) {
      const learnings = await listLearnings(context, category, limit, offset);
      return { count: learnings.length, learnings };
    },
  }),
  defineTool({
    name: "delete_learning",
    description: "Delete a lesson that no longer holds.",
    risk: "Destructive",
    idempotent: true,
    input: z.object({ key: name }),
    output: z.object({ success: z.boolean(), key: z.string() }),
    async handler({ key }, context) {
      if (await deleteLearning(context, key)) return { success: true, key };
      throw new Problem("not_found", `No learning has the key "${key}". list_learnings shows the known ones.`);
    },
  }),
];
