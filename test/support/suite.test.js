// Tests `defineSuite` on topics that fail on purpose.
import assert from "node:assert/strict";
import { test } from "node:test";
import { createProject } from "./project.js";

const resolveSibling = (name) => JSON.stringify(import.meta.resolve(`./${name}`));

const createTopic = (body, options = "") => `
  import assert from "node:assert/strict";
  import { world } from "mpi4ts";
  import { runScenarios, scenario } from ${resolveSibling("scenario.ts")};
  const define = (name, body) => scenario(name, { ranks: 2 }, body);
  ${body}
  await runScenarios(${options});`;

/** Runs a suite of `topics`. Resolves to its TAP output, and to the titles of the tests that passed and that failed. */
async function runSuite(t, topics, { timeout = 60, env } = {}) {
  const driver = `
    import { defineSuite } from ${resolveSibling("suite.js")};
    await defineSuite(new URL("./", import.meta.url), { timeout: ${timeout}, shareJobs: true });`;
  const { node } = createProject(t, { ...topics, "driver.mjs": driver });
  const { stdout } = await node(["--test-reporter=tap", "driver.mjs"], {
    env: { NODE_TEST_CONTEXT: undefined, TOPIC: undefined, ...env },
  });
  const findTitles = (pattern) => Array.from(stdout.matchAll(pattern), ([, title]) => title.replace(" (2 ranks)", ""));
  return { stdout, passed: findTitles(/^ok \d+ - (.*)$/gm), failed: findTitles(/^not ok \d+ - (.*)$/gm) };
}

test("topics share a job, unless they are isolated or can start threads", async (t) => {
  const assertFreshJob = `define("fresh", () => assert.equal(globalThis.isUsed, undefined));`;
  const { passed, failed } = await runSuite(t, {
    "a.ts": createTopic(`define("sets", () => { globalThis.isUsed = true; });`),
    "b.ts": createTopic(assertFreshJob, "{ isolated: true }"),
    "c.ts": createTopic(`export default () => {}; ${assertFreshJob}`),
    "d.ts": createTopic(`define("sees", () => assert.equal(globalThis.isUsed, true));`),
  });
  assert.deepEqual({ passed, failed }, { passed: ["a: sets", "d: sees", "b: fresh", "c: fresh"], failed: [] });
});

test("a failure is attributed to its scenario, and later scenarios still run", async (t) => {
  const { stdout, passed, failed } = await runSuite(t, {
    "a.ts": createTopic(`
      define("first", () => {});
      define("throws", () => assert.equal(world.rank, 0));
      define("leaks", () => { if (world.rank === 0) world.send(new Int8Array(1), 1, 7); });
      define("last", () => {});`),
    "b.ts": "throw new Error('does not load');",
    "c.ts": createTopic(`define("only", () => {});`),
  });
  assert.deepEqual(passed, ["a: first", "a: last", "c: only"]);
  assert.deepEqual(failed, ["b: lists its scenarios", "a: throws", "a: leaks"]);
  assert.match(stdout, /does not load.*rank 1 failed "a: throws".*unmatched message from rank 0 with tag 7/s);
});

test("a scenario that exceeds the timeout fails, and later scenarios still run", async (t) => {
  const topics = {
    "a.ts": createTopic(`define("first", () => {}); define("hangs", () => { while (world.rank === 1); });`),
    "b.ts": createTopic(`define("only", () => {});`),
  };
  const { stdout, passed, failed } = await runSuite(t, topics, { timeout: 8 });
  assert.deepEqual({ passed, failed }, { passed: ["a: first", "b: only"], failed: ["a: hangs"] });
  assert.match(stdout, /timed out after 8 s/);
});

test("TOPIC selects topics", async (t) => {
  const topic = createTopic(`define("only", () => {});`);
  const { passed } = await runSuite(t, { "a.ts": topic, "b.ts": topic, "c.ts": topic }, { env: { TOPIC: "a,c" } });
  assert.deepEqual(passed, ["a: only", "c: only"]);
});
