// Runs the rank programs in this directory. `npm test` excludes them: they take minutes and over 10 GiB of memory.
import assert from "node:assert/strict";
import { test } from "node:test";
import { runJob } from "../support/job.js";
import { defineSuite } from "../support/suite.js";

const timeout = 1200;

await defineSuite(new URL("./", import.meta.url), { timeout });

test("sparse reduction from 15 threads on each of 16 ranks, for 100 rounds", {
  skip: "TOPIC" in process.env,
}, async () => {
  const program = new URL("../../examples/sparse-reduction.ts", import.meta.url);
  const { code, stdout, stderr } = await runJob(program, { ranks: 16, args: ["--rounds", "100"], timeout });
  assert.equal(code, 0, stderr);
  assert.match(stdout, /16 ranks, 100 rounds: every element is right/);
});
