import assert from "node:assert/strict";
import { test } from "node:test";
import { slug } from "../slug.js";

test("lowers the case", () => assert.equal(slug("Hello"), "hello"));
test("joins two words", () => assert.equal(slug("Hello world"), "hello-world"));
test("joins three words", () => assert.equal(slug("One more time"), "one-more-time"));
