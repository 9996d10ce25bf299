// Creating windows, and put and get on every flavor of window.
import assert from "node:assert/strict";
import { alloc, free, PROC_NULL, waitAll, world } from "mpi4ts";
import { assertElements, assertFilled } from "../support/assertions.ts";
import { createPattern, ELEMENT_TYPES, getBoundaryLengths, LARGE_LENGTH, range, toScalar } from "../support/data.ts";
import { GuardedBuffer, MEMORY_TYPES } from "../support/guarded-buffer.ts";
import { Random } from "../support/random.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { spinUntil } from "../support/sequencing.ts";
import { WINDOW_FLAVORS, withPassiveEpoch, withWindow } from "../support/windows.ts";

const { rank, size } = world;
const [left, right] = [(rank + size - 1) % size, (rank + 1) % size];

/** Each rank puts `length` elements to its right neighbor, then gets the same elements back. */
function putAndGet({ win, local, getBase }, length, memory, random) {
  const type = local.constructor;
  const index = length % 3;
  const [source, fetched] = range(2).map(
    () => new GuardedBuffer(type, length, { memory, margin: random.pick([0, 0, 1, 3]) }),
  );
  const values = createPattern(type, length, rank, length);
  const expected = local.slice(0, length + 4);
  expected.set(createPattern(type, length, left, length), index);
  withPassiveEpoch(win, () => {
    win.put(source.write(values).data, right, getBase(right) + index);
    win.flush(right);
    win.get(fetched.expect(values).data, right, getBase(right) + index);
  });
  assertElements(local.subarray(0, length + 4), expected, "window");
  for (const buffer of [source, fetched]) buffer.verify().release();
}

scenario("windows over adjacent and overlapping memory each have their own base address", { ranks: 2 }, () => {
  const memory = alloc(Int32Array, 8000);
  const starts = [0, 1024, 1027, 4000, 3];
  const windows = starts.map((start) => world.createWindow(memory.subarray(start, start + 4000)));
  for (const [i, win] of windows.entries()) withPassiveEpoch(win, () => win.put(i + 1, right, 1));
  const expected = new Int32Array(memory.length);
  for (const [i, start] of starts.entries()) expected[start + 1] = i + 1;
  assertElements(memory, expected);
  for (const win of windows) win.free();
  free(memory);
});

for (const flavor of WINDOW_FLAVORS) {
  scenario(`put and get move every element type (${flavor})`, { ranks: [1, 3] }, () => {
    const random = new Random(flavor, rank);
    for (const type of ELEMENT_TYPES) {
      withWindow(flavor, type, 3004, (window) => {
        assert.deepEqual([window.local.constructor, window.local.length], [type, 3004]);
        assertFilled(window.local, toScalar(type, 0));
        for (const length of [0, 1, 2, 7, 65, 3000]) putAndGet(window, length, random.pick(MEMORY_TYPES), random);
      });
    }
  });

  scenario(`put and get move every size (${flavor})`, { ranks: 2 }, () => {
    const [commonRandom, rankRandom] = [new Random(flavor), new Random(flavor, rank)];
    const lengths = getBoundaryLengths(Uint8Array);
    withWindow(flavor, Uint8Array, lengths.at(-1) + 4, (window) => {
      for (const length of lengths) putAndGet(window, length, commonRandom.pick(["non-shared", "alloc"]), rankRandom);
    });
  });

  scenario(`some ranks, or all, expose zero elements (${flavor})`, { ranks: 3 }, () => {
    withWindow(flavor, Int32Array, rank === 1 ? size : 0, ({ win, local, getBase }) => {
      withPassiveEpoch(win, () => {
        win.put(rank + 1, 1, getBase(1) + rank);
        win.put(new Int32Array(0), 0, getBase(0));
      });
      assertElements(local, rank === 1 ? [1, 2, 3] : []);
    });
    withWindow(flavor, Int32Array, 0, ({ win }) => win.fence());
  });
}

scenario("createWindow exposes the caller's memory, which remains usable after free", { ranks: 3 }, () => {
  const memory = rank === 0 ? new Int32Array(0) : alloc(Int32Array, 2).fill(5);
  const win = world.createWindow(memory);
  withPassiveEpoch(win, () => {
    if (rank === 0) for (const target of [1, 2]) win.accumulate(target, target, 1, "sum");
  });
  win.free();
  assertElements(memory, rank === 0 ? [] : [5, 5 + rank]);
  if (rank > 0) free(memory);
});

scenario("a new window is zeroed, also when it reuses a freed window's memory", { ranks: 2 }, () => {
  for (const _ of range(200)) {
    const win = world.allocateWindow(Int32Array, 1000 + rank);
    assertFilled(win.local, 0);
    win.local.fill(-1);
    win.free();
  }
});

scenario("put accepts a scalar, up to the limits of its type", { ranks: 2 }, () => {
  const limits = [
    Int8Array.of(-128, 127),
    Uint8Array.of(0, 255),
    Int32Array.of(-(2 ** 31), 2 ** 31 - 1),
    Uint32Array.of(0, 2 ** 32 - 1),
    BigInt64Array.of(-(2n ** 63n), 2n ** 63n - 1n),
    BigUint64Array.of(0n, 2n ** 64n - 1n),
    Float16Array.of(2 ** -24, -65_504),
    Float32Array.of(NaN, -Infinity),
    Float64Array.of(-0, Number.MIN_VALUE),
  ];
  for (const values of limits) {
    withWindow("allocated", values.constructor, 2, ({ win, local }) => {
      withPassiveEpoch(win, () => {
        for (const i of range(2)) win.put(values[i], right, i);
      });
      assertElements(local, values);
    });
  }
});

scenario(
  "the buffer of a completed rput is reusable, and that of a completed rget is filled",
  { ranks: 2 },
  async () => {
    const win = world.allocateWindow(Float64Array, LARGE_LENGTH);
    const completionMethods = [
      (request) => request.wait(),
      (request) => spinUntil(() => request.test()),
      (request) => request,
    ];
    win.lockAll();
    for (const [i, complete] of completionMethods.entries()) {
      for (const length of [1, LARGE_LENGTH]) {
        const buffer = new Float64Array(length).fill(i + 1);
        await complete(win.rput(buffer, right, 0));
        buffer.fill(-1);
        win.flush(right);
        await complete(win.rget(buffer, right, 0));
        assertFilled(buffer, i + 1);
      }
    }
    win.unlockAll();
    win.free();
  },
);

scenario("an rget may be waited for after the unlock", { ranks: 2 }, () => {
  const win = world.allocateWindow(Int32Array, 3);
  win.local.fill(rank + 1);
  world.barrier();
  const received = new Int32Array(3);
  win.lock(right, "shared");
  const request = win.rget(received, right, 0);
  win.unlock(right);
  request.wait();
  assertFilled(received, right + 1);
  win.free();
});

scenario("after flushLocal the origin's buffers are reusable", { ranks: 2 }, () => {
  const win = world.allocateWindow(Int32Array, 100);
  const buffer = new Int32Array(1);
  withPassiveEpoch(win, () => {
    for (const i of range(100)) {
      win.put(buffer.fill(i), right, i);
      win.flushLocal(i % 2 ? right : undefined);
    }
    win.flush();
    win.get(buffer, right, 42);
    win.flushLocal();
    assertElements(buffer, [42]);
  });
  assertElements(win.local, range(100));
  win.free();
});

scenario("PROC_NULL as the target does nothing", { ranks: 1 }, () => {
  const win = world.allocateWindow(Int32Array, 1);
  const data = Int32Array.of(1, 2);
  withPassiveEpoch(win, () => {
    win.put(data, PROC_NULL, 0);
    win.get(data, PROC_NULL, 0);
    win.accumulate(data, PROC_NULL, 0, "sum");
    win.getAccumulate(null, data, PROC_NULL, 0, "noop");
    win.putNotify(data, PROC_NULL, 0);
    win.notify(PROC_NULL);
    waitAll([win.rput(data, PROC_NULL, 0), win.rget(data, PROC_NULL, 0), win.raccumulate(data, PROC_NULL, 0, "sum")]);
  });
  assert.deepEqual([...data, win.local[0], win.testNotify(0)], [1, 2, 0, false]);
  win.free();
});

scenario("short puts and gets of doubles are correct at offsets throughout a long window", { ranks: 1 }, () => {
  const length = 12 << 17;
  using win = world.allocateWindow(Float64Array, length);
  const expected = new Float64Array(length);
  using _ = win.lock(0);
  for (let index = 0, iteration = 0; index + 257 < length; iteration++) {
    const values = Float64Array.from(
      { length: [33, 255, 256, 257][iteration % 4] },
      (_, offset) => index + offset + 0.5,
    );
    const fetched = new Float64Array(values.length + 2);
    win.put(values, 0, index);
    win.flush(0);
    win.get(fetched.subarray(1, -1), 0, index);
    win.flush(0);
    assertElements(fetched, Float64Array.of(0, ...values, 0), `read from ${index}`);
    expected.set(values, index);
    index += values.length + 1;
  }
  win.sync();
  assertElements(win.local, expected, "window");
});

await runScenarios();
