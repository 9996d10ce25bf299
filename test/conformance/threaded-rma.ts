// RMA from several threads of each rank.
import assert from "node:assert/strict";
import { alloc, free, waitAll, world } from "mpi4ts";
import { assertElements, assertFails, assertFilled } from "../support/assertions.ts";
import { range } from "../support/data.ts";
import { Random } from "../support/random.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { spinUntil } from "../support/sequencing.ts";
import { createThreadTasks } from "../support/thread-tasks.ts";
import { WINDOW_FLAVORS, withPassiveEpoch, withWindow } from "../support/windows.ts";

const { defineTask, entry } = createThreadTasks(import.meta.url);
export default entry;

const { rank, size } = world;
const [left, right] = [(rank + size - 1) % size, (rank + 1) % size];
const THREAD_COUNT = 3;

const runOnThreads = (start) => waitAll(range(THREAD_COUNT).map(start));

const addUnderLock = defineTask(({ win, index }) => {
  for (const _ of range(1000)) {
    using _lock = win.lock(0, "shared");
    win.accumulate(1, 0, index, "sum");
  }
});

for (const flavor of WINDOW_FLAVORS) {
  scenario(`threads lock, accumulate and unlock one target at once (${flavor})`, { ranks: 3 }, () => {
    withWindow(flavor, Float64Array, 1, ({ win, local, getBase }) => {
      runOnThreads(() => addUnderLock({ win, index: getBase(0) }));
      world.barrier();
      assert.equal(local[0], rank === 0 ? 1000 * THREAD_COUNT * size : 0);
    });
  });
}

const incrementUnderLock = defineTask((win) => {
  const value = new Int32Array(1);
  for (const _ of range(500)) {
    using _lock = win.lock(0);
    win.get(value, 0, 0);
    win.flush(0);
    win.put(value[0] + 1, 0, 0);
  }
});

scenario("threads of one rank queue for an exclusive lock", { ranks: 3 }, () => {
  withWindow("allocated", Int32Array, 1, ({ win, local }) => {
    runOnThreads(() => incrementUnderLock(win));
    world.barrier();
    assert.equal(local[0], rank === 0 ? 500 * THREAD_COUNT * size : 0);
  });
});

const holdSharedLock = defineTask(({ win, holderCount }) => {
  using _ = win.lock(right, "shared");
  Atomics.add(holderCount, 0, 1);
  spinUntil(() => Atomics.load(holderCount, 0) === THREAD_COUNT);
});

scenario("threads of one rank can hold a shared lock at once", { ranks: 3 }, () => {
  const holderCount = alloc(Int32Array, 1);
  withWindow("allocated", Int32Array, 1, ({ win }) => runOnThreads(() => holdSharedLock({ win, holderCount })));
  free(holderCount);
});

const putRight = defineTask(({ win, index, value }) => win.put(value, right, index));

scenario("an epoch that the main thread opens is open to the rank's threads", { ranks: 3 }, () => {
  withWindow("allocated", Int32Array, THREAD_COUNT, ({ win, local }) => {
    const putAll = (value) => runOnThreads((index) => putRight({ win, index, value }));
    withPassiveEpoch(win, () => putAll(1));
    assertFilled(local, 1);
    win.fence();
    putAll(2);
    win.fence("nosucceed");
    assertFilled(local, 2);
    win.post([left]);
    win.start([right]);
    putAll(3);
    win.complete();
    win.wait();
    assertFilled(local, 3);
    assertFails("ERR_RMA_SYNC", () => putRight({ win, index: 0, value: 4 }).wait());
  });
});

const unlockRight = defineTask((win) => win.unlock(right));

scenario("only the thread that acquired a lock can unlock it", { ranks: 3 }, () => {
  withWindow("allocated", Int32Array, 1, ({ win }) => {
    using _ = win.lock(right);
    assertFails("ERR_RMA_SYNC", () => unlockRight(win).wait());
  });
});

const notifyAroundRing = defineTask(({ win, counter }) => {
  for (const round of range(300)) {
    const slot = 300 * counter + round;
    win.putNotify(round, right, slot, counter);
    win.waitNotify(counter);
    assert.equal(win.local[slot], round);
  }
});

scenario("threads notify and wait on counters of their own", { ranks: 3 }, () => {
  const win = world.allocateWindow(Int32Array, THREAD_COUNT * 300, { counters: THREAD_COUNT });
  withPassiveEpoch(win, () => runOnThreads((counter) => notifyAroundRing({ win, counter })));
  win.free();
});

const VECTOR_LENGTH = 400;

function createSparseVector(id) {
  const random = new Random(id, rank);
  const vector = new Float64Array(VECTOR_LENGTH);
  for (const _ of range(8)) {
    const start = random.nextInt(VECTOR_LENGTH);
    vector.fill(1 + random.nextInt(9), start, start + random.nextInt(20));
  }
  return vector;
}

const reduceRuns = defineTask(({ comm, id, owner }) => {
  const vector = createSparseVector(id);
  const win = comm.allocateWindow(Float64Array, rank === owner ? VECTOR_LENGTH : 0);
  win.lock(owner, "shared");
  for (let start = 0, end = 0; start < VECTOR_LENGTH; start = end + 1) {
    for (end = start; end < VECTOR_LENGTH && vector[end] !== 0;) end++;
    if (end > start) win.accumulate(vector.subarray(start, end), owner, start, "sum");
  }
  win.unlock(owner);
  comm.barrier();
  const total = Float64Array.from(win.local);
  win.free();
  return total;
});

scenario("concurrent sparse reductions, each through its own window, match a dense reduce", { ranks: 3 }, () => {
  const comms = range(THREAD_COUNT).map(() => world.dup());
  for (const round of range(10)) {
    // Ranks start their tasks in different orders, so the windows are also created in different orders.
    const tasks = [];
    for (const i of new Random(round, rank).shuffle(range(THREAD_COUNT))) {
      tasks[i] = reduceRuns({ comm: comms[i], id: [round, i], owner: i % size });
    }
    for (const [i, request] of tasks.entries()) {
      const dense = new Float64Array(VECTOR_LENGTH);
      world.reduce(createSparseVector([round, i]), dense, "sum", i % size);
      assertElements(request.wait(), rank === i % size ? dense : []);
    }
  }
  for (const comm of comms) comm.free();
});

await runScenarios();
