// Invalid RMA calls: each must throw, and must not modify the window, the origin's buffer or the counters.
import { alloc, free, Layout, world } from "mpi4ts";
import { assertFails, assertFilled } from "../support/assertions.ts";
import { toScalar } from "../support/data.ts";
import { BITWISE_OPS, LOGICAL_OPS } from "../support/reduction-model.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { withPassiveEpoch, withWindow } from "../support/windows.ts";

const { rank, size } = world;
const peer = 1 - rank;
const WINDOW_LENGTH = 16;
const [data, into] = [Int32Array.of(1), Int32Array.of(-1)];

/** Returns calls of every RMA operation on one element: `all` of them, and those valid only in a `passive` epoch. */
function getOperations(win, target, index) {
  const inAnyEpoch = [
    () => win.put(data, target, index),
    () => win.put(1, target, index),
    () => win.get(into, target, index),
    () => win.accumulate(data, target, index, "sum"),
    () => win.accumulate(1, target, index, "sum"),
    () => win.getAccumulate(data, into, target, index, "sum"),
  ];
  const passive = [
    () => win.fetchAndOp(1, target, index, "sum"),
    () => win.compareAndSwap(0, 1, target, index),
    () => win.rput(data, target, index),
    () => win.rget(into, target, index),
    () => win.raccumulate(data, target, index, "sum"),
    () => win.rgetAccumulate(data, into, target, index, "sum"),
    () => win.putNotify(data, target, index),
    () => win.getNotify(into, target, index),
    () => win.accumulateNotify(data, target, index, "sum"),
  ];
  return { passive, all: [...inAnyEpoch, ...passive] };
}

function assertAllFail(code, calls) {
  for (const call of calls) assertFails(code, call);
}

/** Runs `body` on a new window, and asserts that nothing was written and no counter was incremented. */
function assertNoEffect(type, body) {
  withWindow("allocated", type, WINDOW_LENGTH, ({ win, local }) => {
    body(win);
    world.barrier();
    assertFilled(local, toScalar(type, 0), "window");
    assertFilled(into, -1, "origin's buffer");
    assertFilled([win.testNotify(0), win.testNotify(1)], false, "counters");
  });
}

const defineMisuseScenario = (name, body) => scenario(name, { ranks: 2 }, () => assertNoEffect(Int32Array, body));

defineMisuseScenario("an operation with no epoch is ERR_RMA_SYNC", (win) => {
  const flushes = [() => win.flush(peer), () => win.flush(), () => win.flushLocal(peer), () => win.iflush(peer)];
  const calls = [...getOperations(win, peer, 0).all, ...flushes, () => win.notify(peer)];
  assertAllFail("ERR_RMA_SYNC", calls);
  win.lock(peer);
  win.unlock(peer);
  assertAllFail("ERR_RMA_SYNC", calls);
  withPassiveEpoch(win, () => {});
  assertAllFail("ERR_RMA_SYNC", calls);
  win.fence();
  win.fence("nosucceed");
  assertAllFail("ERR_RMA_SYNC", calls);
});

defineMisuseScenario("an operation on a target outside the epoch is ERR_RMA_SYNC", (win) => {
  win.lock(rank);
  assertAllFail("ERR_RMA_SYNC", [...getOperations(win, peer, 0).all, () => win.flush(peer), () => win.unlock(peer)]);
  win.unlock(rank);
  win.post([rank]);
  win.start([rank]);
  assertAllFail("ERR_RMA_SYNC", getOperations(win, peer, 0).all);
  win.complete();
  assertAllFail("ERR_RMA_SYNC", getOperations(win, rank, 0).all);
  win.wait();
});

defineMisuseScenario("a passive operation in an active epoch is ERR_RMA_SYNC", (win) => {
  const calls = [...getOperations(win, peer, 0).passive, () => win.flush(peer), () => win.notify(peer)];
  win.fence();
  assertAllFail("ERR_RMA_SYNC", calls);
  win.fence("nosucceed");
  win.post([peer]);
  win.start([peer]);
  assertAllFail("ERR_RMA_SYNC", calls);
  win.complete();
  win.wait();
});

defineMisuseScenario("closing an epoch that is not open is ERR_RMA_SYNC", (win) => {
  const closingCalls = [() => win.unlock(peer), () => win.unlockAll(), () => win.complete(), () => win.wait()];
  assertAllFail("ERR_RMA_SYNC", [...closingCalls, () => win.test()]);
});

defineMisuseScenario("a second epoch inside a lock is ERR_RMA_SYNC", (win) => {
  const openingCalls = [
    () => win.lock(peer, "shared"),
    () => win.lock(peer),
    () => win.lockAll(),
    () => win.start([peer]),
    () => win.fence(),
    () => win.free(),
  ];
  win.lock(peer, "shared");
  assertAllFail("ERR_RMA_SYNC", [...openingCalls, () => win.unlockAll()]);
  win.unlock(peer);
  win.lockAll();
  assertAllFail("ERR_RMA_SYNC", [...openingCalls, () => win.unlock(peer)]);
  win.unlockAll();
});

defineMisuseScenario("a second epoch inside an active one is ERR_RMA_SYNC", (win) => {
  const accesses = [() => win.lock(peer), () => win.lockAll(), () => win.start([peer]), () => win.free()];
  win.post([peer]);
  assertAllFail("ERR_RMA_SYNC", [() => win.post([peer]), () => win.fence(), () => win.free()]);
  win.start([peer]);
  assertAllFail("ERR_RMA_SYNC", accesses);
  win.complete();
  win.wait();
  win.fence();
  win.put(0, peer, 0);
  assertAllFail("ERR_RMA_SYNC", accesses);
  win.fence();
});

defineMisuseScenario("an index that is negative, fractional, NaN or past the end is ERR_RMA_RANGE", (win) => {
  using _ = win.lockAll();
  for (const index of [-1, 0.5, NaN, WINDOW_LENGTH, 2 ** 30, 2 ** 32, Infinity]) {
    assertAllFail("ERR_RMA_RANGE", getOperations(win, peer, index).all);
  }
});

defineMisuseScenario("an access that runs past the end is ERR_RMA_RANGE, with nothing written", (win) => {
  using _ = win.lockAll();
  const four = new Int32Array(4).fill(1);
  const message = new RegExp(`put: index 14 \\+ count 4 exceeds the window length 16 on target rank ${peer}`);
  assertFails("ERR_RMA_RANGE", () => win.put(four, peer, 14), message);
  assertAllFail("ERR_RMA_RANGE", [
    () => win.get(four, peer, 13),
    () => win.accumulate(four, peer, 13, "sum"),
    () => win.put(four, peer, 1, Layout.strided({ count: 4, stride: 5 })),
    () => win.accumulate(four, peer, 0, "sum", Layout.indexed([0, WINDOW_LENGTH, 1, 2])),
  ]);
  assertFilled(four, 1);
});

scenario("the index is checked against the target's window length, not the origin's", { ranks: 2 }, () => {
  withWindow("allocated", Int32Array, 8 * rank, ({ win }) => {
    using _ = win.lockAll();
    assertAllFail("ERR_RMA_RANGE", getOperations(win, 0, 0).all);
    win.accumulate(1, 1, 7, "sum");
  });
});

defineMisuseScenario("an invalid target is ERR_RANK", (win) => {
  for (const target of [size, -77, 0.5, NaN]) {
    assertAllFail("ERR_RANK", [() => win.lock(target), () => win.post([target]), () => win.start([target])]);
    using _ = win.lockAll();
    assertAllFail("ERR_RANK", [
      ...getOperations(win, target, 0).all,
      () => win.flush(target),
      () => win.notify(target),
    ]);
  }
});

defineMisuseScenario("a non-array buffer, or one of the wrong element type or length, is rejected", (win) => {
  using _ = win.lockAll();
  const floats = Float32Array.of(1);
  assertAllFail("ERR_BUFFER", [() => win.put([1], peer, 0), () => win.get(1, peer, 0)]);
  assertAllFail("ERR_TYPE", [
    () => win.put(floats, peer, 0),
    () => win.get(floats, peer, 0),
    () => win.accumulate(floats, peer, 0, "sum"),
    () => win.getAccumulate(data, floats, peer, 0, "sum"),
  ]);
  assertAllFail("ERR_COUNT", [
    () => win.put(data, peer, 0, Layout.indexed([0, 2])),
    () => win.getAccumulate(Int32Array.of(1, 1), into, peer, 0, "sum"),
  ]);
});

defineMisuseScenario("an unknown mode, assertion or op is rejected", (win) => {
  assertFails(["ERR_LOCKTYPE", "ERR_ARG"], () => win.lock(peer, "both"));
  assertAllFail(["ERR_ASSERT", "ERR_ARG"], [() => win.lockAll("never"), () => win.fence("never")]);
  using _ = win.lockAll();
  for (const op of ["average", "minloc", "toString", undefined]) {
    assertAllFail("ERR_OP", [() => win.accumulate(data, peer, 0, op), () => win.fetchAndOp(1, peer, 0, op)]);
  }
});

scenario("a scalar that the integer type cannot hold is ERR_ARG", { ranks: 2 }, () => {
  const outOfRangeValues = new Map<unknown, unknown[]>([
    [Int8Array, [128, -129, 0.5, NaN]],
    [Uint8Array, [256, -1]],
    [Int32Array, [2 ** 31, -(2 ** 31) - 1, Infinity]],
    [Uint32Array, [2 ** 32, -1]],
    [BigInt64Array, [2n ** 63n, -(2n ** 63n) - 1n]],
    [BigUint64Array, [2n ** 64n, -1n]],
  ]);
  for (const [type, values] of outOfRangeValues) {
    assertNoEffect(type, (win) => {
      using _ = win.lockAll();
      for (const value of values) {
        assertAllFail("ERR_ARG", [
          () => win.put(value, peer, 0),
          () => win.putNotify(value, peer, 0),
          () => win.accumulate(value, peer, 0, "sum"),
          () => win.fetchAndOp(value, peer, 0, "sum"),
          () => win.compareAndSwap(toScalar(type, 0), value, peer, 0),
          () => win.compareAndSwap(value, toScalar(type, 1), peer, 0),
        ]);
      }
    });
  }
});

scenario("an op that the element type does not support is ERR_OP", { ranks: 2 }, () => {
  assertNoEffect(Float64Array, (win) => {
    using _ = win.lockAll();
    for (const op of [...BITWISE_OPS, ...LOGICAL_OPS]) {
      assertAllFail("ERR_OP", [() => win.accumulate(1, peer, 0, op), () => win.fetchAndOp(1, peer, 0, op)]);
    }
    assertFails(["ERR_TYPE", "ERR_OP"], () => win.compareAndSwap(0, 1, peer, 0));
  });
  assertNoEffect(Uint8ClampedArray, (win) => {
    using _ = win.lockAll();
    assertFails("ERR_OP", () => win.accumulate(1, peer, 0, "sum"));
  });
});

scenario("a window requires shared memory and a valid length", { ranks: 2 }, () => {
  const freed = alloc(Int32Array, 1);
  free(freed);
  for (const memory of [new Int32Array(1), freed, [1]])
    assertFails("ERR_BUFFER", () => world.createWindow(memory as never));
  for (const length of [-1, 0.5]) assertFails(["ERR_ARG", "ERR_COUNT"], () => world.allocateWindow(Int32Array, length));
  assertFails("ERR_ARG", () => world.allocateWindow(Int32Array, 1, { counters: -1 }));
});

scenario("a freed window is ERR_WIN, and its memory ERR_BUFFER", { ranks: 2 }, () => {
  const win = world.allocateWindow(Int32Array, 1);
  const { local } = win;
  win[Symbol.dispose]();
  const synchronizationCalls = [() => win.lock(0), () => win.fence(), () => win.post([]), () => win.testNotify(0)];
  assertAllFail("ERR_WIN", [...getOperations(win, peer, 0).all, ...synchronizationCalls]);
  assertFails("ERR_BUFFER", () => world.isend(local, peer));
});

await runScenarios();
