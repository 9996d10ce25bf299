// Scenarios for `Counter` and `Mutex`.
import assert from "node:assert/strict";
import { world } from "mpi4ts";
import { Counter, Mutex } from "mpi4ts/tools";
import { assertFails } from "../support/assertions.ts";
import { range } from "../support/data.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { receiveSignal, sendSignal, spinUntil } from "../support/sequencing.ts";

const { rank, size } = world;

scenario("a counter returns each value once, including values above 2^31", { ranks: [1, 4] }, () => {
  const start = 2 ** 31 - 50;
  const counter = new Counter(world, start);
  const values = world.allgatherObject(range(100).map(() => counter.next(3)));
  assert.deepEqual(
    values.flat().sort((a, b) => a - b),
    range(100 * size).map((i) => start + 3 * i),
  );
  assert.equal(counter.next(0), start + 300 * size);
  counter.free();
});

scenario("a counter rejects invalid arguments and use after free", { ranks: 4 }, () => {
  assertFails("ERR_MISMATCH", () => new Counter(world, rank), /start is \d on this rank, but start is \d on rank/);
  assertFails("ERR_COMM", () => new Counter(undefined));
  const counter = new Counter(world);
  assertFails("ERR_ARG", () => counter.next(0.5), /0\.5/);
  counter.free();
  counter[Symbol.dispose]();
  assertFails("ERR_WIN", () => counter.next(), /freed Counter/);
});

scenario("a mutex protects a read-modify-write in another window", { ranks: [1, 4] }, () => {
  const mutex = new Mutex(world);
  const win = world.allocateWindow(Int32Array, 1);
  const value = new Int32Array(1);
  const readValue = () => {
    win.get(value, size - 1, 0);
    win.flush();
    return value[0];
  };
  win.lockAll();
  for (let round = 0; round < 200; round++) {
    using _ = mutex.lock();
    win.put(readValue() + 1, size - 1, 0);
    win.flush();
  }
  world.barrier();
  assert.equal(readValue(), 200 * size);
  win.unlockAll();
  win.free();
  mutex.free();
});

scenario("a mutex is granted in FIFO order", { ranks: 4 }, () => {
  const mutex = new Mutex(world);
  const acquisitionCounter = new Counter(world);
  const arrivalOrder = [0, 3, 1, 2];
  if (rank !== 0) receiveSignal(0);
  mutex.lock();
  if (rank === 0) {
    // A rank that is blocked in `lock` cannot send a signal, so rank 0 polls the tail of the mutex's queue.
    const win = mutex.getWindow("the test");
    for (const nextRank of arrivalOrder.slice(1)) {
      sendSignal(nextRank);
      spinUntil(() => {
        using _ = win.lock(0);
        return win.fetchAndOp(0, 0, 0, "noop") === nextRank + 1;
      });
    }
  }
  assert.equal(arrivalOrder[acquisitionCounter.next()], rank);
  mutex.unlock();
  acquisitionCounter.free();
  mutex.free();
});

scenario("a mutex rejects invalid calls, and disposing of a stale guard does not unlock it", { ranks: [1, 4] }, () => {
  const mutex = new Mutex(world);
  assertFails("ERR_RMA_SYNC", () => mutex.unlock(), /does not hold/);
  const staleGuard = mutex.lock();
  mutex.unlock();
  mutex.lock();
  staleGuard[Symbol.dispose]();
  assertFails("ERR_RMA_SYNC", () => mutex.lock(), /already holds/);
  assertFails("ERR_RMA_SYNC", () => mutex.free(), /unlock it first/);
  mutex.unlock();
  mutex.free();
});

await runScenarios();
