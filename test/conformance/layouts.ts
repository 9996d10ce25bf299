// Layouts (derived datatypes) in messages and in RMA operations.
import assert from "node:assert/strict";
import { Layout, world } from "mpi4ts";
import { assertElements, assertFails, assertStatus } from "../support/assertions.ts";
import { ARITHMETIC_TYPES, createPattern, ELEMENT_TYPES, getBoundaryLengths, range } from "../support/data.ts";
import { GuardedBuffer, MEMORY_TYPES } from "../support/guarded-buffer.ts";
import { Random } from "../support/random.ts";
import { Reduction } from "../support/reduction-model.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { createRandomShape, createStridedShape } from "../support/shapes.ts";
import { WINDOW_FLAVORS, withPassiveEpoch, withWindow } from "../support/windows.ts";

const { rank } = world;
const peer = 1 - rank;

/** Exchanges a region with the peer, and returns the array indices that `layout` selected. */
function getSelectedIndices(layout, offset = undefined) {
  const received = new Int32Array(layout.length);
  assertStatus(world.sendrecv(layout.of(Int32Array.from(range(100)), offset), peer, received, peer), [
    peer,
    0,
    received.length,
  ]);
  return [...received];
}

function createRandomBuffer(random, type, length) {
  const shape = random.isOneIn(4) ? undefined : createRandomShape(random, length);
  return new GuardedBuffer(type, length, { memory: random.pick(MEMORY_TYPES), margin: random.nextInt(3), shape });
}

scenario("each layout constructor selects its elements in order", { ranks: 2 }, () => {
  assert.deepEqual(getSelectedIndices(Layout.strided({ count: 3, stride: 4 })), [0, 4, 8]);
  assert.deepEqual(getSelectedIndices(Layout.strided({ count: 2, stride: 5, block: 2 }), 93), [93, 94, 98, 99]);
  assert.deepEqual(getSelectedIndices(Layout.strided({ count: 0, stride: 5 })), []);
  assert.deepEqual(getSelectedIndices(Layout.indexed([7, 2, 7])), [7, 2, 7]);
  assert.deepEqual(getSelectedIndices(Layout.indexed(Int32Array.of(7, 2), 2), 1), [8, 9, 3, 4]);
  assert.deepEqual(getSelectedIndices(Layout.indexed([9, 50, 0], [1, 0, 3])), [9, 0, 1, 2]);
  assert.deepEqual(getSelectedIndices(Layout.box({ shape: [9], start: [2], extent: [3] })), [2, 3, 4]);
  assert.deepEqual(getSelectedIndices(Layout.box({ shape: [4, 5], start: [1, 2], extent: [2, 2] })), [7, 8, 12, 13]);
  assert.deepEqual(getSelectedIndices(Layout.box({ shape: [3, 2], start: [1, 0], extent: [2, 2] })), [2, 3, 4, 5]);
  const corner = Layout.box({ shape: [2, 3, 2, 4], start: [0, 1, 1, 3], extent: [2, 2, 1, 1] });
  assert.deepEqual(getSelectedIndices(corner), [15, 23, 39, 47]);
});

scenario("a layout copies its input arrays, and a region exposes its array, layout and offset", { ranks: 2 }, () => {
  const [starts, blocks, array] = [Int32Array.of(5, 1), [1, 2], new Int8Array(9)];
  const layout = Layout.indexed(starts, blocks);
  starts[0] = blocks[1] = 0;
  assert.deepEqual(getSelectedIndices(layout), [5, 1, 2]);
  const region = layout.of(array, 2);
  assert.ok(region.array === array && region.layout === layout, "the region holds copies");
  assert.deepEqual([region.offset, layout.of(array).offset], [2, 0]);
});

scenario("a message can be sent and received with any two layouts", { ranks: 2 }, () => {
  const [commonRandom, rankRandom] = [new Random("messages"), new Random("messages", rank)];
  for (const type of ELEMENT_TYPES) {
    for (const length of getBoundaryLengths(type, 2 ** 14).filter(() => commonRandom.isOneIn(2))) {
      const [source, into] = range(2).map(() => createRandomBuffer(rankRandom, type, length));
      source.write(createPattern(type, length, rank));
      into.expect(createPattern(type, length, peer));
      assertStatus(world.sendrecv(source.data, peer, into.data, peer), [peer, 0, length]);
      for (const buffer of [source, into]) buffer.verify().release();
    }
  }
});

scenario(
  "a persistent request repeats a large message whose blocks straddle every chunk boundary",
  { ranks: 2 },
  () => {
    const length = 3 * 7 * 26_000;
    const shape = rank === 0 ? createStridedShape(length / 3, 4, 3) : createStridedShape(length / 7, 9, 7);
    for (const memory of ["non-shared", "alloc"]) {
      const buffer = new GuardedBuffer(Float64Array, length, { memory, shape });
      const handle = rank === 0 ? world.sendInit(buffer.data, 1) : world.recvInit(buffer.data, 0);
      for (const round of range(2)) {
        buffer[rank === 0 ? "write" : "expect"](createPattern(Float64Array, length, round));
        handle.run();
        buffer.verify();
      }
      handle.free();
      buffer.release();
    }
  },
);

scenario("a short message fills the first elements of a region", { ranks: 2 }, () => {
  const into = new GuardedBuffer(Int32Array, 6, { shape: createStridedShape(3, 4, 2) });
  assertStatus(world.sendrecv(Int32Array.of(1, 2, 3), peer, into.data, peer), [peer, 0, 3]);
  into.expect([1, 2, 3]).verify();
});

scenario("put, accumulate and get accept a layout on both origin and target", { ranks: 2 }, () => {
  const [commonRandom, rankRandom] = [new Random("rma"), new Random("rma", rank)];
  for (const iteration of range(60)) {
    const type = commonRandom.pick(ARITHMETIC_TYPES);
    const length = commonRandom.pick(getBoundaryLengths(type, iteration % 10 === 0 ? 2 ** 17 : 2 ** 11));
    const { layout, positions, span } = createRandomShape(commonRandom, length);
    const model = new Reduction("sum", type);
    const [first, second, old, received] = range(4).map(() => createRandomBuffer(rankRandom, type, length));
    first.write(model.getOperand(iteration, 0, length));
    second.write(model.getOperand(iteration, 1, length));
    old.expect(model.getResult(iteration, 2, length));
    received.expect(model.getOperand(iteration, 0, length));

    withWindow(commonRandom.pick(WINDOW_FLAVORS), type, span + 2, ({ win, local, getBase }) => {
      const index = getBase(peer) + 1;
      withPassiveEpoch(win, () => {
        win.put(first.data, peer, index, layout);
        win.flush(peer);
        win.get(received.data, peer, index, layout);
        win.flush(peer);
        win.accumulate(second.data, peer, index, "sum", layout);
        win.getAccumulate(first.data, old.data, peer, index, "replace", layout);
      });
      const expected = new type(span + 2);
      for (const [i, value] of model.getOperand(iteration, 0, length).entries()) expected[1 + positions[i]] = value;
      assertElements(local, expected, `iteration ${iteration}`);
    });
    for (const buffer of [first, second, old, received]) buffer.verify(`iteration ${iteration}`).release();
  }
});

scenario("accumulate updates a repeated index each time", { ranks: 2 }, () => {
  const win = world.allocateWindow(Float64Array, 3);
  withPassiveEpoch(win, () =>
    win.accumulate(Float64Array.of(1, 2, 4, 8), peer, 0, "sum", Layout.indexed([2, 0, 2, 2])),
  );
  assertElements(win.local, [2, 0, 13]);
  win.free();
});

scenario("a layout that is invalid, or exceeds its array, is rejected", { ranks: 2 }, () => {
  const pairs = Layout.strided({ count: 2, stride: 4, block: 2 });
  const calls = [
    () => Layout.strided({ count: -1, stride: 1 }),
    () => Layout.strided({ count: 2, stride: 1.5 }),
    () => Layout.indexed([0, NaN]),
    () => Layout.indexed([0, 4], [1]),
    () => Layout.box({ shape: [4, 4], start: [0, 3], extent: [1, 2] }),
    () => Layout.box({ shape: [4, 4], start: [0], extent: [1, 1] }),
    () => world.isend(pairs.of(new Int32Array(5)), peer),
    () => world.irecv(pairs.of(new Int32Array(6), 1), peer),
    () => world.irecv(pairs.of(new Int32Array(6), -1), peer),
  ];
  for (const call of calls) assertFails(["ERR_ARG", "ERR_COUNT", "ERR_BUFFER"], call);
});

await runScenarios();
