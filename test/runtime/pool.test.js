// Tests pool(): job order, recovery from failures, cancellation, shared arrays and shutdown.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { pool } from "mpi4ts";

const JOB_MODULE = new URL("./pool/job.ts", import.meta.url);
const TIMEOUT_OPTIONS = { timeout: 60_000 };

/** Defines a test whose `body` receives a new pool of 2 rankPool. */
function testWithPool(title, body) {
  test(`pool: ${title}`, TIMEOUT_OPTIONS, async (t) => {
    const rankPool = pool(JOB_MODULE, { ranks: 2 });
    t.after(() => rankPool.close(), TIMEOUT_OPTIONS);
    await body(rankPool);
  });
}

/** Resolves when the job has started. The job blocks until `release` is called. */
async function startBlockingJob(rankPool, options) {
  const shared = rankPool.alloc(Int32Array, 2);
  const job = rankPool.run({ action: "blockUntilReleased", shared }, options);
  await Atomics.waitAsync(shared, 0, 0).value;
  const release = () => {
    Atomics.store(shared, 1, 1);
    Atomics.notify(shared, 1);
    return job;
  };
  return { job, release };
}

/** Runs a job that returns, for each rank, how many jobs its thread has run, including this job. */
const getJobCounts = async (rankPool) =>
  (await rankPool.run({ action: "getJobCount" })).map(({ jobCount }) => jobCount);

testWithPool("jobs run in order on the same ranks", async (rankPool) => {
  const jobResults = await Promise.all(Array.from({ length: 200 }, () => rankPool.run({ action: "getJobCount" })));
  for (const [index, results] of jobResults.entries()) {
    assert.deepEqual(
      results,
      jobResults[0].map(({ threadId }) => ({ jobCount: index + 1, threadId })),
    );
  }
});

testWithPool("a queued job receives its argument as it was when run() was called", async (rankPool) => {
  const values = Float64Array.of(1, 2);
  const sums = [10, 20, 30].map((value) => rankPool.run({ action: "sumValues", values: values.fill(value, 1) }));
  assert.deepEqual((await Promise.all(sums)).flat(), [11, 11, 21, 21, 31, 31]);
});

testWithPool("only the failed job rejects, and shared memory outlives it", async (rankPool) => {
  const shared = rankPool.alloc(Float64Array, 3).fill(1);
  const [failingJob, nextJob] = [rankPool.run({ action: "throwOnRankOne", shared }), getJobCounts(rankPool)];
  await assert.rejects(failingJob, { name: "RangeError", message: "error on rank 1", rank: 1 });
  assert.deepEqual(await nextJob, [1, 1]);
  assert.deepEqual([...shared], [5, 5, 1]);
  await rankPool.run({ action: "storeValue", shared: shared.subarray(1), value: 8 });
  await rankPool.close();
  assert.deepEqual([...shared], [5, 8, 8]);
});

testWithPool("ranks share a Float16Array with the host", async (rankPool) => {
  const shared = rankPool.alloc(Float16Array, 3);
  await rankPool.run({ action: "storeValue", shared: shared.subarray(1), value: 0.1 });
  assert.deepEqual(shared, Float16Array.of(0, 0.1, 0.1));
});

testWithPool("after a deadlock or process.exit, the next job runs on new rank threads", async (rankPool) => {
  await assert.rejects(rankPool.run({ action: "deadlock" }), { code: "ERR_DEADLOCK" });
  assert.deepEqual(await rankPool.run({ action: "exitOnRankZero" }), [undefined, "returned"]);
  assert.deepEqual(await getJobCounts(rankPool), [1, 1]);
});

testWithPool("aborting a running job terminates its ranks", async (rankPool) => {
  const controller = new AbortController();
  const { job } = await startBlockingJob(rankPool, { signal: controller.signal });
  controller.abort(new Error("aborted by the test"));
  await assert.rejects(job, /aborted by the test/);
  assert.deepEqual(await getJobCounts(rankPool), [1, 1]);
});

testWithPool("aborting a queued or a finished job does not affect other jobs", async (rankPool) => {
  const controller = new AbortController();
  const { signal } = controller;
  await rankPool.run({ action: "getJobCount" }, { signal });
  const { release } = await startBlockingJob(rankPool);
  const queuedJob = rankPool.run({ action: "getJobCount" }, { signal });
  controller.abort();
  await assert.rejects(queuedJob, { name: "AbortError" });
  await assert.rejects(rankPool.run({ action: "getJobCount" }, { signal }), { name: "AbortError" });
  await release();
  assert.deepEqual(await getJobCounts(rankPool), [3, 3]);
});

testWithPool("a failure between jobs is a warning", async (rankPool) => {
  const shared = rankPool.alloc(Int32Array, 1);
  await rankPool.run({ action: "throwAfterJob", shared });
  const keepAlive = setTimeout(() => {}, TIMEOUT_OPTIONS.timeout);
  Atomics.store(shared, 0, 1);
  const [warning] = await once(process, "warning");
  clearTimeout(keepAlive);
  assert.match(warning.detail, /error in a timer/);
  assert.deepEqual(await getJobCounts(rankPool), [1, 1]);
});

const MESSAGE = "a message from rank 0 with tag 5";
const EXPECTED_LEFTOVERS = {
  message: `${MESSAGE} unreceived`,
  "message after a received one": `${MESSAGE} unreceived`,
  "message on a freed communicator": `${MESSAGE} unreceived`,
  "message sent after the receiver finished": `${MESSAGE} unreceived`,
  "message of a thread": `${MESSAGE} unreceived`,
  broadcast: "the data of rank 0's bcast",
  dup: "more collective calls on world than on rank 0",
  receive: `a pending request, which waits for ${MESSAGE}`,
  "receive of a thread": `a pending request, which waits for ${MESSAGE}`,
  "active persistent request": "an active request from sendInit",
  "notification request": "a pending request, which waits for 1 notification on counter 0",
  lock: "an open epoch, from lock,",
  lockAll: "an open epoch, from lockAll,",
  post: "an open epoch, from post,",
  fence: "an open epoch, from a fence",
  mutex: "a locked Mutex",
};

testWithPool("a job that leaves a message, a request or an epoch fails and names it", async (rankPool) => {
  for (const [leftover, expected] of Object.entries(EXPECTED_LEFTOVERS)) {
    const job = rankPool.run({ action: "leave", leftover, shared: rankPool.alloc(Int32Array, 1) });
    const message = new RegExp(`^rank 1: .*the job ended with ${expected}`);
    await assert.rejects(job, { code: "ERR_PENDING", rank: 1, message }, leftover);
  }
  assert.deepEqual(await getJobCounts(rankPool), [1, 1]);
});

testWithPool("ranks keep communicators, windows, inactive requests and tool objects", async (rankPool) => {
  for (const jobCount of [1, 2, 3])
    assert.deepEqual(await rankPool.run({ action: "useKeptHandles" }), [jobCount, jobCount]);
});

testWithPool("a late error is a warning that names its job, and the running job succeeds", async (rankPool) => {
  for (const [index, source] of ["timer", "promise", "callback", "thread", "exit", "abort"].entries()) {
    const shared = rankPool.alloc(Int32Array, 2);
    await rankPool.run({ action: "scheduleLateError", source, shared });
    const [results, [warning]] = await Promise.all([
      rankPool.run({ action: "triggerLateError", shared }),
      once(process, "warning"),
    ]);
    assert.deepEqual(results, [2, 2], source);
    assert.match(warning.message, new RegExp(`^job ${2 * index + 1} of the pool .* on rank 0`));
    assert.match(warning.detail, source === "exit" ? /process\.exit: called after/ : /late error/);
  }
});

testWithPool("an error from a kept handle or from the module's top level fails the running job", async (rankPool) => {
  for (const source of ["port", "module"]) {
    await rankPool.run({ action: "throwFromKeptSource" });
    const job = rankPool.run({ action: "throwFromKeptSource", source }, { signal: AbortSignal.timeout(30_000) });
    await assert.rejects(job, { message: "late error" }, source);
  }
});

testWithPool("an error of a rank that has returned fails its job while other ranks run it", async (rankPool) => {
  await assert.rejects(rankPool.run({ action: "throwAfterRankReturns" }), { message: "late error", rank: 0 });
});

testWithPool("a message that is sent between jobs is a warning, and does not reach the next job", async (rankPool) => {
  const shared = rankPool.alloc(Int32Array, 2);
  await rankPool.run({ action: "sendAfterJob", shared });
  Atomics.store(shared, 0, 1);
  Atomics.notify(shared, 0);
  assert.notEqual(Atomics.wait(shared, 1, 0, TIMEOUT_OPTIONS.timeout), "timed-out");
  const [results, [warning]] = await Promise.all([rankPool.run({ action: "probeMessage" }), once(process, "warning")]);
  assert.deepEqual(results, [false, false]);
  assert.match(warning.detail, new RegExp(MESSAGE));
});

testWithPool("neither a queued job nor a stale view can write to a later array", async (rankPool) => {
  const shared = rankPool.alloc(Float64Array, 3000);
  assert.equal(shared.buffer.byteLength, shared.byteLength);
  const staleView = shared.subarray(1);
  const { release } = await startBlockingJob(rankPool);
  const writingJob = rankPool.run({ action: "storeValue", shared, value: 3 });
  rankPool.free(shared);
  const successors = [rankPool.alloc(Float64Array, 3000)];
  await Promise.all([release(), writingJob, getJobCounts(rankPool)]);
  successors.push(rankPool.alloc(Float64Array, 3000));
  staleView.fill(666);
  for (const successor of successors) assert.deepEqual(new Set(successor), new Set([0]));
});

testWithPool("invalid calls are rejected without restarting the ranks", async (rankPool) => {
  await getJobCounts(rankPool);
  const shared = rankPool.alloc(Int32Array, 4);
  assert.throws(() => rankPool.free(shared.subarray(1)), { code: "ERR_BUFFER" });
  rankPool.free(shared);
  assert.throws(() => rankPool.free(shared), { code: "ERR_BUFFER" });
  assert.throws(() => rankPool.alloc(Array, 1), { code: "ERR_TYPE" });
  assert.throws(() => rankPool.alloc(Float64Array, 2 ** 50), { code: "ERR_NO_MEM" });
  assert.throws(() => pool(JOB_MODULE, { ranks: 0 }), { code: "ERR_ARG" });
  await assert.rejects(rankPool.run({ shared }), { code: "ERR_BUFFER", message: /arg\.shared/ });
  await assert.rejects(rankPool.run({ callback() {} }), { code: "ERR_ARG", message: /arg\.callback/ });
  assert.deepEqual(await getJobCounts(rankPool), [2, 2]);
});

testWithPool("close waits for queued jobs, and rejects later jobs", async (rankPool) => {
  const queuedJobs = [getJobCounts(rankPool), getJobCounts(rankPool)];
  const closed = rankPool[Symbol.asyncDispose]();
  await assert.rejects(rankPool.run(), /closed pool/);
  await closed;
  assert.deepEqual((await Promise.all(queuedJobs)).flat(), [1, 1, 2, 2]);
});

test("pool: a missing module fails every job", TIMEOUT_OPTIONS, async () => {
  const rankPool = pool("no such file.ts", { ranks: 1 });
  for (const job of [rankPool.run(), rankPool.run()].map((run) => assert.rejects(run, /no such file\.ts/))) await job;
});

for (const exitMode of ["return", "exit"]) {
  test(`pool: an idle pool lets the host process ${exitMode}, with all output flushed`, async () => {
    const host = fileURLToPath(new URL("./pool/host.js", import.meta.url));
    const { stdout } = await promisify(execFile)(process.execPath, [host, exitMode], TIMEOUT_OPTIONS);
    assert.equal(stdout, "first\nfirst\nimported lazily,imported lazily\nlast\nlast\n");
  });
}
