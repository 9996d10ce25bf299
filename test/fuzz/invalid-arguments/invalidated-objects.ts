// Objects that were valid and are then invalidated: handles after `free`, and buffers that are detached or resized
// while an operation on them is pending.
import assert from "node:assert/strict";
import { MpiError, world } from "mpi4ts";
import { assertElements, assertFails, assertFilled } from "../../support/assertions.ts";
import { createPattern } from "../../support/data.ts";
import { runScenarios, scenario } from "../../support/scenario.ts";
import { CallFixture } from "./fixtures/call-fixture.ts";
import { buildArguments, createResizableArray, detachArray, INVALID_VALUES } from "./fixtures/invalid-values.ts";
import { VALID_CALLS } from "./fixtures/valid-calls.ts";

const { rank } = world;

scenario("every call on a freed communicator, window or handle is rejected", { ranks: 1 }, () => {
  const [comm, win, handle] = ["communicator", "window", "handle"].map((type) => INVALID_VALUES[`freed ${type}`]);
  const listCalls = (receiver, methods) => methods.split(" ").map((method) => [receiver, method]);
  const calls = [
    ...listCalls(comm, "barrier ibarrier dupLocal splitShared"),
    ...listCalls(win, "unlockAll sync complete wait test"),
    ...listCalls(handle, "start run"),
  ];
  for (const createCall of Object.values(VALID_CALLS).flat()) {
    const [receiver, method, ...args] = createCall(new CallFixture());
    const freed = [comm, win].find((candidate) => Object.getPrototypeOf(candidate) === Object.getPrototypeOf(receiver));
    if (freed) calls.push([freed, method, ...buildArguments(args)]);
  }
  assert.ok(calls.length > 100);
  for (const [receiver, method, ...args] of calls) assert.throws(() => receiver[method](...args), MpiError, method);
});

const INVALIDATIONS = {
  detached: detachArray,
  shrunk: ({ buffer }) => buffer.resize(8),
  grown: ({ buffer }) => buffer.resize(buffer.maxByteLength),
};
const LENGTHS = [4, 1000, 200_000];

/** Both ranks call each function. It returns requests or persistent requests that read `input` and write `output`. */
const OPERATIONS = {
  message: (input, output) => [world.isend(input, 1 - rank, 0), world.irecv(output, 1 - rank, 0)],
  "persistent message": (input, output) => [world.sendInit(input, 1 - rank), world.recvInit(output, 1 - rank, 0)],
  allreduce: (input, output) => [world.iallreduce(input, output, "bxor")],
  "persistent allreduce": (input, output) => [world.allreduceInit(input, output, "bxor")],
};

for (const [operation, beginOperation] of Object.entries(OPERATIONS)) {
  for (const [invalidation, invalidate] of Object.entries(INVALIDATIONS)) {
    for (const side of ["input", "output"]) {
      scenario(`the ${side} of a pending ${operation} is ${invalidation}`, { ranks: 2 }, () => {
        for (const length of LENGTHS)
          checkInvalidation(operation, beginOperation, length, (buffers) => invalidate(buffers[side]));
      });
    }
  }
}

/** Rank 0 invalidates a buffer before rank 1 starts. Unless some rank gets an MpiError, the data must be correct. */
function checkInvalidation(operation, beginOperation, length, invalidate) {
  const getValues = (from) => createPattern(Int32Array, length, from);
  const [input, output] = [createResizableArray(length), createResizableArray(length)];
  input.set(getValues(rank));
  const persistent = operation.startsWith("persistent");
  if (rank === 1 && !persistent) world.recvObject(0, 1);
  const pending = beginOperation(input, output);
  const started = persistent && rank === 0 ? pending.map((handle) => handle.start()) : undefined;
  if (rank === 0) invalidate({ input, output });
  if (rank === 0) world.sendObject(null, 1, 1);
  if (rank === 1 && persistent) world.recvObject(0, 1);
  const failureCount = (started ?? (persistent ? pending.map((handle) => handle.start()) : pending)).filter(
    waitFails,
  ).length;
  if (persistent) for (const handle of pending) handle.free();
  if (world.allreduce(failureCount, "sum") > 0) return;
  const localValues = getValues(rank);
  const expected = getValues(1 - rank).map((peerValue, i) =>
    operation.endsWith("allreduce") ? peerValue ^ localValues[i] : peerValue,
  );
  assertElements(output.subarray(0, length), expected, `${length} elements of an operation that reported no error`);
  assertFilled(output.subarray(length), 0, "the elements added by resizing");
}

function waitFails(request) {
  try {
    request.wait();
    return false;
  } catch (error) {
    if (error instanceof MpiError) return true;
    throw error;
  }
}

// A copy must not rely on a cached length: optimized code has been seen to report a detached array's former length.
scenario("a detached array is not copied, even by optimized code that has seen resizable ones", { ranks: 1 }, () => {
  using win = world.allocateWindow(Int32Array, 100);
  using _ = win.lock(0);
  const putArray = (array) => win.put(array, 0, 0);
  const getArray = (array) => win.get(array, 0, 0);
  const arrays = [new Int32Array(100).fill(7), createResizableArray(100).fill(7)];
  for (let iteration = 0; iteration < 1_000_000; iteration++) {
    putArray(arrays[iteration % 2]);
    getArray(arrays[iteration % 2]);
    if (iteration % 1000 !== 999 || iteration < 500_000) continue;
    for (const access of [putArray, getArray])
      assertFails("ERR_BUFFER", () => access(detachArray(new Int32Array(100))));
  }
  assertFilled(win.local, 7);
});

scenario("an array with the prototype of a wider element type is not overrun", { ranks: 1 }, () => {
  using win = world.allocateWindow(Float64Array, 1 << 20);
  using _ = win.lock(0);
  const mistyped = Object.setPrototypeOf(new Uint8Array(1 << 20), Float64Array.prototype);
  win.get(new Float64Array(1), 0, 0);
  assert.throws(() => win.get(mistyped, 0, 0), RangeError);
});

scenario("an array with an overridden, smaller length transfers only that many elements", { ranks: 1 }, () => {
  using win = world.allocateWindow(Float64Array, 200);
  using _ = win.lock(0);
  win.put(Object.defineProperty(new Float64Array(200).fill(1), "length", { value: 100 }), 0, 0);
  win.flush(0);
  assert.deepEqual([win.local[99], win.local[100]], [1, 0]);
});

await runScenarios();
