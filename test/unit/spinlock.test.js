// The spinlock, on one thread and under contention from two workers.

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { Worker } from "node:worker_threads";
import { createArraySpinlocks } from "../../src/core/spinlock.ts";

function createSharedWords(count) {
  return new Int32Array(new SharedArrayBuffer(4 * count));
}

test("tryAcquire fails only for a lock that is held", () => {
  const locks = createArraySpinlocks(createSharedWords(2));
  locks.acquire(0);
  assert.equal(locks.tryAcquire(0), false);
  assert.equal(locks.tryAcquire(1), true);
  locks.release(0);
  assert.equal(locks.tryAcquire(0), true);
});

test("withLock holds the lock during the critical section, and releases it after an exception", () => {
  const locks = createArraySpinlocks(createSharedWords(1));
  assert.equal(
    locks.withLock(0, () => locks.tryAcquire(0)),
    false,
  );
  assert.throws(() => locks.withLock(0, () => assert.fail("inside the critical section")), /inside the critical/);
  assert.equal(locks.tryAcquire(0), true);
});

/** Runs in a worker, so it may use only its parameters and globals. */
async function incrementUnderLock({ moduleUrl, lockWords, counter, readyCount, iterationCount }) {
  const locks = (await import(moduleUrl)).createArraySpinlocks(lockWords);
  Atomics.add(readyCount, 0, 1);
  Atomics.notify(readyCount, 0);
  Atomics.wait(readyCount, 0, 1);
  for (let iteration = 0; iteration < iterationCount; iteration++) {
    locks.withLock(0, () => {
      const value = counter[0];
      // Sleeping between the load and the store lets the other worker run here, even on one core.
      if (iteration % 1000 === 0) Atomics.wait(readyCount, 0, 2, 1);
      counter[0] = value + 1;
    });
  }
}

test("two workers lose no update to a non-atomic counter", { timeout: 30_000 }, async (t) => {
  const workerData = {
    moduleUrl: import.meta.resolve("../../src/core/spinlock.ts"),
    lockWords: createSharedWords(1),
    counter: createSharedWords(1),
    readyCount: createSharedWords(1),
    iterationCount: 20_000,
  };
  const source = `(${incrementUnderLock})(require("node:worker_threads").workerData)`;
  const workers = [0, 1].map(() => new Worker(source, { eval: true, workerData }));
  t.after(() => Promise.all(workers.map((worker) => worker.terminate())));
  assert.deepEqual(await Promise.all(workers.map((worker) => once(worker, "exit"))), [[0], [0]]);
  assert.equal(workerData.counter[0], 2 * workerData.iterationCount);
  assert.equal(workerData.lockWords[0], 0);
});
