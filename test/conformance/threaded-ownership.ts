// Shared arrays that several threads of a rank have: free, garbage collection and pending operations.
import assert from "node:assert/strict";
import { alloc, free, world } from "mpi4ts";
import { assertFails, assertFilled } from "../support/assertions.ts";
import { range } from "../support/data.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { createThreadTasks } from "../support/thread-tasks.ts";

const { entry, defineTask } = createThreadTasks(import.meta.url);
export default entry;

const { rank } = world;
const peer = 1 - rank;
const LENGTH = 1 << 18;
const SIGNAL = new Int32Array(0);

let cachedView: Float64Array;
const cacheView = defineTask((array) => {
  cachedView = array.subarray(1);
});
const cacheSegment = defineTask((win) => {
  cachedView = win.shared(peer);
});
const getCachedLength = defineTask(() => cachedView.length);
const freeArray = defineTask((array) => free(array));
const compareBuffers = defineTask(
  ([array, subarray, buffer]) => array.buffer === subarray.buffer && array.buffer === buffer,
);
const createArray = defineTask((value) => alloc(Float64Array, LENGTH).fill(value));
const receiveInto = defineTask((array) => {
  const request = world.irecv(array, rank, 1);
  world.send(SIGNAL, rank, 2);
  request.wait();
});
const writeAfterSignal = defineTask((array) => {
  world.send(SIGNAL, rank, 2);
  world.recv(SIGNAL, rank, 1);
  array.fill(666);
});
const putArray = defineTask(({ win, array }) => win.put(array, peer, 0));
const reuseOnThread = defineTask(() => void reuseDroppedMemory());

/** Makes this thread collect its dropped arrays, and then allocates enough to reuse their memory. */
function reuseDroppedMemory() {
  // A failed allocation collects garbage before it gives up.
  assertFails("ERR_NO_MEM", () => alloc(Uint8Array, 2 ** 48));
  return range(4).map(() => alloc(Float64Array, LENGTH).fill(-1));
}

scenario("a thread has one buffer for all views of an array", { ranks: 1 }, () => {
  const array = alloc(Float64Array, 4);
  assert.ok(compareBuffers([array, array.subarray(1), array.buffer]).wait());
});

scenario("free empties the views that an idle thread has cached", { ranks: [1, 2] }, () => {
  const array = alloc(Float64Array, LENGTH);
  const windows = [world.allocateWindow(Float64Array, LENGTH), world.allocateSharedWindow(Float64Array, LENGTH)];
  const cases = [[array, () => free(array)], ...windows.map((win) => [win.local, () => win.free()])];
  for (const [memory, freeMemory] of cases) {
    cacheView(memory).wait();
    assert.equal(getCachedLength().wait(), LENGTH - 1);
    freeMemory();
    assert.equal(getCachedLength().wait(), 0);
  }
});

scenario("free of a shared window empties the segments that a thread has obtained", { ranks: 2 }, () => {
  const win = world.allocateSharedWindow(Float64Array, 8);
  cacheSegment(win).wait();
  win.free();
  assert.equal(getCachedLength().wait(), 0);
});

scenario("free on a thread empties the caller's views", { ranks: 1 }, () => {
  const array = alloc(Float64Array, 4);
  freeArray(array).wait();
  assert.equal(array.length, 0);
  assertFails("ERR_BUFFER", () => free(array));
});

scenario("memory that a running thread has is not reused", { ranks: [1, 2] }, () => {
  const array = alloc(Float64Array, LENGTH);
  const win = world.allocateWindow(Float64Array, LENGTH);
  for (const [memory, freeMemory] of [
    [array, () => free(array)],
    [win.local, () => win.free()],
  ] as const) {
    const request = writeAfterSignal(memory);
    world.recv(SIGNAL, rank, 2);
    freeMemory();
    const successors = [alloc(Float64Array, LENGTH), alloc(Float64Array, LENGTH)];
    const nextWindow = world.allocateWindow(Float64Array, LENGTH);
    world.send(SIGNAL, rank, 1);
    request.wait();
    world.barrier();
    for (const successor of [...successors, nextWindow.local]) assertFilled(successor, 0);
    nextWindow.free();
  }
});

scenario("free of the buffer of another thread's request is ERR_BUFFER", { ranks: 1 }, () => {
  const array = alloc(Float64Array, 1);
  const threadRequest = receiveInto(array);
  world.recv(SIGNAL, rank, 2);
  assertFails("ERR_BUFFER", () => free(array), /another thread/);
  world.send(Float64Array.of(7), rank, 1);
  threadRequest.wait();
  assert.equal(array[0], 7);

  const unshared = alloc(Float64Array, 1);
  const request = world.irecv(unshared, rank, 3);
  assertFails("ERR_BUFFER", () => freeArray(unshared).wait(), /another thread/);
  world.send(Float64Array.of(8), rank, 3);
  request.wait();
  for (const completed of [array, unshared]) freeArray(completed).wait();
});

scenario("free completes an RMA operation on a window that threads share", { ranks: 2 }, () => {
  const win = world.createWindow(alloc(Float64Array, LENGTH));
  const array = alloc(Float64Array, LENGTH).fill(7);
  win.fence();
  putArray({ win, array }).wait();
  free(array);
  reuseDroppedMemory();
  win.fence();
  assertFilled(win.local, 7);
  win.free();
});

scenario("an array on its way between threads is not collected", { ranks: 1 }, () => {
  const sent = cacheView(alloc(Float64Array, LENGTH));
  reuseDroppedMemory();
  sent.wait();
  assert.equal(getCachedLength().wait(), LENGTH - 1);

  const returned = createArray(7);
  // `test` would read the result.
  while (returned.operation.done === false) world.iprobe();
  reuseOnThread().wait();
  assertFilled(returned.wait(), 7);
});

await runScenarios();
