// Tests each type of failure on a rank that holds a lock, is inside a collective or is sending a large message.
// command.test.js covers failures of a rank that has no communication in progress.
import assert from "node:assert/strict";
import { readdirSync, readlinkSync } from "node:fs";
import { describe, test } from "node:test";
import { setTimeout as delay } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { CLI, createProject, splitLines } from "../support/project.js";
import { EXPECTED_ERRORS, FAILING_RANK_MODULE, MATRIX, SMALL_HEAP, STATES } from "./failures/matrix.js";

const HOST_PROGRAM = fileURLToPath(new URL("failures/host.js", import.meta.url));
const timeout = 90_000;

/** Returns the IDs of the processes whose working directory is `directory`. */
function findProcessesInDirectory(directory) {
  return readdirSync("/proc").filter((entry) => {
    try {
      return readlinkSync(`/proc/${entry}/cwd`) === directory;
    } catch {
      return false;
    }
  });
}

/** `ended` also waits for the job's child processes to exit, so a leaked process makes the test time out. */
function startFailingJob(t, arg) {
  const { directory, start } = createProject(t, {
    "main.ts": `import main from ${JSON.stringify(FAILING_RANK_MODULE)}; await main(${JSON.stringify(arg)});`,
  });
  const job = start([CLI, "-n", "3", "main.ts"], SMALL_HEAP);
  const ended = job.ended.then(async (result) => {
    while (process.platform === "linux" && findProcessesInDirectory(directory).length > 0)
      await delay(5, 0, { signal: t.signal });
    return result;
  });
  return { ...job, ended };
}

/** Asserts that the lines printed before the failure are present, and returns the time of the failure in ms. */
function assertAllPrinted(stdout, lineCount = 3) {
  const expected = Array.from({ length: lineCount }, (_, i) => `line ${i}`);
  assert.deepEqual(splitLines(stdout).slice(0, lineCount), expected);
  return Number(/^failing at (\d+)$/m.exec(stdout)[1]);
}

describe("a failed job terminates, reports the cause first, and loses no output", { concurrency: 2 }, () => {
  for (const arg of MATRIX) {
    test(`${arg.failingThread} ${arg.failure} ${arg.state}`, { timeout }, async (t) => {
      const { code, stdout, stderr } = await startFailingJob(t, arg).ended;
      assert.equal(code, arg.failure === "exits" ? 7 : 1, stderr);
      assert.match(splitLines(stderr)[0], EXPECTED_ERRORS[arg.failure]);
      assert.match(stderr, /ranks? [^:]*\b1\b/);
      t.diagnostic(`terminated after ${Date.now() - assertAllPrinted(stdout)} ms`);
    });
  }

  for (const state of STATES) {
    for (const [signal, failingThread, exitCode] of [
      ["SIGINT", "a rank", 130],
      ["SIGTERM", "a thread", 143],
    ]) {
      test(`${signal} interrupts ${failingThread} ${state}`, { timeout }, async (t) => {
        const { child, waitForOutput: printed, ended } = startFailingJob(t, { failingThread, failure: "spins", state });
        await printed("failing at");
        child.kill(signal);
        const { code, stdout, stderr } = await ended;
        assert.equal(code, exitCode);
        assert.match(splitLines(stderr)[0], new RegExp(signal));
        t.diagnostic(`terminated after ${Date.now() - assertAllPrinted(stdout)} ms`);
      });
    }

    test(`stdout is closed while a thread prints ${state}`, { timeout }, async (t) => {
      const {
        child,
        waitForOutput: printed,
        ended,
      } = startFailingJob(t, {
        failingThread: "a thread",
        failure: "prints forever",
        state,
      });
      await printed("more");
      child.stdout.destroy();
      const { code, stderr } = await ended;
      assert.deepEqual([code, stderr], [141, ""]);
    });

    test(`a slow reader receives all output of a rank that throws ${state}`, { timeout }, async (t) => {
      const lineCount = 50_000;
      const { child, ended } = startFailingJob(t, { failingThread: "a rank", failure: "throws", state, lineCount });
      child.stdout.on("data", () => {
        child.stdout.pause();
        setTimeout(() => child.stdout.resume(), 50);
      });
      const { code, stdout, stderr } = await ended;
      assert.equal(code, 1);
      assert.match(splitLines(stderr)[0], EXPECTED_ERRORS.throws);
      assertAllPrinted(stdout, lineCount);
    });
  }

  for (const [stateOffset, api] of ["launch", "pool"].entries()) {
    test(`under ${api}, the host process survives each failure, and its next job succeeds`, { timeout }, async (t) => {
      // Selects one state for each failure and failing thread. The stress tests run the complete matrix.
      const cases = MATRIX.filter((_, i) => i % 3 === (Math.floor(i / 3) + stateOffset) % 3);
      const { code, stdout, stderr } = await createProject(t, {}).node([HOST_PROGRAM, api, JSON.stringify(cases)], {
        env: SMALL_HEAP,
      });
      assert.deepEqual([code, stderr], [0, ""]);
      for (const [i, { failure }] of cases.entries()) {
        const { error, next } = JSON.parse(splitLines(stdout)[i]);
        assert.match(error, EXPECTED_ERRORS[failure]);
        assert.deepEqual(next, [6, 6, 6]);
      }
    });
  }
});

for (const file of ["main.cjs", "main.js"]) {
  test(`a CommonJS rank in ${file} that exhausts its heap terminates the job`, { timeout }, async (t) => {
    const { start } = createProject(t, {
      [file]: `require("node:fs");
        class Date {}
        console.log("new Array(20)");
        (() => { for (const retained = []; ; ) retained.push(new Array(1000).fill(retained)); })();`,
    });
    const { code, stdout, stderr } = await start([CLI, "-n", "1", file], SMALL_HEAP).ended;
    assert.deepEqual([code, stdout], [1, "new Array(20)\n"], stderr);
    assert.match(stderr, EXPECTED_ERRORS["runs out of heap"]);
  });
}
