// Tests the tree, and the schedule of every collective for 1 to 70 ranks. Besides the results that are checked here,
// the simulator asserts that every send has a receive with an equal count, and that no rank deadlocks.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { RECEIVE, WAIT_SLOT } from "../../src/collectives/schedule.ts";
import { buildSchedule } from "../../src/collectives/select-algorithm.ts";
import { getLeader, getLevels, getTreeDepth, RADIX, splitRange } from "../../src/collectives/tree.ts";
import { COLLECTIVE_NAMES, createInternalSpec } from "../../src/core/collective.ts";
import { PROC_NULL } from "../../src/core/constants.ts";
import { FLOAT64 } from "../../src/core/element-types.ts";
import { resolveReduction } from "../../src/core/ops.ts";
import { allocateShared, simulateCollective } from "./schedule-simulator.js";

const createArray = (length, getElement) => Array.from({ length }, (_, index) => getElement(index));

const SIZES = createArray(70, (index) => index + 1);
const MESSAGES_ONLY = { label: "messages only", isShared: false };
const SHARED_MEMORY = { label: "shared memory", isShared: true };
/** The simulator replaces the op's arithmetic. */
const OP = resolveReduction("allreduce", "sum", FLOAT64);
/** More elements than a shared slot holds. */
const LONG_COUNT = 70;

/** Returns a seeded function that gives an integer from 0 to `limit` - 1. */
function createRandom(seed) {
  let state = seed;
  return (limit) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
}

function createSlices(bufferIndex, blocks) {
  let end = 0;
  return blocks.map(({ length }) => {
    end += length;
    return { bufferIndex, offset: end - length, count: length };
  });
}

/** Returns `count` values that identify the block from rank `source` with number `blockId`. */
function createBlock(source, blockId, count) {
  return createArray(count, (index) => (index * 128 + blockId) * 128 + source);
}

/** Encodes "the reduction of element `index` over the ranks from `first` up to `end`" as one number. */
function encodeInterval(index, first, end) {
  return (index * 128 + first) * 128 + end;
}

/** An associative op that returns NaN unless `right` is the interval of ranks directly after `left`. */
function concatenateIntervals(left, right) {
  const isSameElement = Math.floor(left / 128 ** 2) === Math.floor(right / 128 ** 2);
  const isAdjacent = left % 128 === Math.floor(right / 128) % 128;
  return isSameElement && isAdjacent ? left - (left % 128) + (right % 128) : Number.NaN;
}

function createIntervals(count, first, end, startIndex = 0) {
  return createArray(count, (index) => encodeInterval(startIndex + index, first, end));
}

function createReductionCase(count, rank, expected) {
  return { op: OP, send: [createIntervals(count, rank, rank + 1)], expected };
}

/** Block lengths that differ between ranks and include 0, as in the "v" collectives. */
const getVaryingCount = (count, rank) => (rank % 5 === 3 ? 0 : count + (rank % 2));

/** A line of ranks, which is periodic if `size` is even or 1. With 1 or 2 ranks, both neighbors are the same rank. */
function createLineNeighbors(rank, size) {
  const isPeriodic = size % 2 === 0 || size === 1;
  const ranks = [rank - 1, rank + 1].map((peer) =>
    isPeriodic || (peer >= 0 && peer < size) ? (peer + size) % size : PROC_NULL,
  );
  return { sources: ranks, destinations: ranks, isCartesian: true };
}

function createNeighborCase({ rank, size, count }, blockCount) {
  const neighbors = createLineNeighbors(rank, size);
  return {
    neighbors,
    send: createArray(blockCount, (edge) => createBlock(rank, edge, count)),
    expected: neighbors.sources.map((source, edge) =>
      source === PROC_NULL ? new Array(count).fill(Number.NaN) : createBlock(source, (edge ^ 1) % blockCount, count),
    ),
  };
}

/**
 * For each collective, returns one rank's `send` blocks and `expected` receive blocks. `initial` is the initial
 * content of the receive buffer, which is otherwise NaN.
 */
const CASES = {
  barrier: () => ({ send: [], expected: [] }),
  bcast({ rank, root, count }) {
    const block = createBlock(root, 0, count);
    return { send: [], expected: [block], initial: rank === root ? block : undefined };
  },
  reduce: ({ rank, size, root, count }) =>
    createReductionCase(count, rank, rank === root ? [createIntervals(count, 0, size)] : []),
  allreduce: ({ rank, size, count }) => createReductionCase(count, rank, [createIntervals(count, 0, size)]),
  reduceScatter({ rank, size, count }) {
    const counts = createArray(size, (peer) => getVaryingCount(Math.ceil(count / size), peer));
    const slices = createSlices(
      0,
      counts.map((length) => ({ length })),
    );
    return {
      op: OP,
      send: slices.map((slice) => createIntervals(slice.count, rank, rank + 1, slice.offset)),
      expected: [createIntervals(counts[rank], 0, size, slices[rank].offset)],
    };
  },
  scan: ({ rank, count }) => createReductionCase(count, rank, [createIntervals(count, 0, rank + 1)]),
  exscan: ({ rank, count }) =>
    createReductionCase(count, rank, [
      rank === 0 ? new Array(count).fill(Number.NaN) : createIntervals(count, 0, rank),
    ]),
  gather: ({ rank, root, blocks }) => ({ send: [blocks[rank]], expected: rank === root ? blocks : [] }),
  scatter: ({ rank, root, blocks }) => ({ send: rank === root ? blocks : [], expected: [blocks[rank]] }),
  allgather: ({ rank, blocks }) => ({ send: [blocks[rank]], expected: blocks }),
  alltoall: ({ rank, size, count }) => ({
    send: createArray(size, (peer) => createBlock(rank, peer, getVaryingCount(count % 3, rank + peer))),
    expected: createArray(size, (peer) => createBlock(peer, rank, getVaryingCount(count % 3, rank + peer))),
  }),
  neighborAllgather: (parameters) => createNeighborCase(parameters, 1),
  neighborAlltoall: (parameters) => createNeighborCase(parameters, 2),
};

/** Simulates one call with a random root, buffer placement and interleaving, and checks every receive buffer. */
function checkCollective(
  name,
  configuration,
  size,
  count,
  { inPlace = false, createCase = CASES[name], combine = concatenateIntervals } = {},
) {
  const getRandomInteger = createRandom(1000 * size + count);
  const root = ["bcast", "reduce", "gather", "scatter"].includes(name) ? getRandomInteger(size) : 0;
  const blocks = ["gather", "scatter", "allgather"].includes(name)
    ? createArray(size, (rank) => createBlock(rank, 0, getVaryingCount(count, rank)))
    : [];
  const createBuffer = (length) =>
    getRandomInteger(2) === 0 ? allocateShared(length) : new Float64Array(length).fill(Number.NaN);
  const concatenateBlocks = (blockList) => [].concat(...blockList);

  const calls = createArray(size, (rank) => {
    const { send, expected, initial, op, neighbors } = createCase({ rank, size, root, count, blocks });
    const sendValues = concatenateBlocks(send);
    const expectedValues = concatenateBlocks(expected);
    const sendBuffer = createBuffer(sendValues.length);
    const receiveBuffer = inPlace ? sendBuffer : createBuffer(expectedValues.length);
    sendBuffer.set(sendValues);
    receiveBuffer.set(initial ?? []);
    const spec = createInternalSpec(name, FLOAT64, createSlices(0, send), createSlices(inPlace ? 0 : 1, expected));
    return {
      spec: { ...spec, op, root, inPlace, neighbors },
      buffers: [sendBuffer, receiveBuffer],
      sendValues,
      expectedValues,
    };
  });
  try {
    simulateCollective(calls, configuration, getRandomInteger, combine);
    for (const [rank, { buffers, sendValues, expectedValues }] of calls.entries()) {
      assertElementsEqual(buffers[1], expectedValues, `receive buffer of rank ${rank}`);
      if (!inPlace) assertElementsEqual(buffers[0], sendValues, `send buffer of rank ${rank}`);
    }
  } catch (cause) {
    throw new Error(`${name} (${configuration.label}, size ${size}, count ${count}, root ${root}) failed`, { cause });
  }
}

function assertElementsEqual(actual, expected, description) {
  const index = expected.findIndex((value, position) => !Object.is(actual[position], value));
  if (index >= 0) assert.fail(`${description}: element ${index} is ${actual[index]}, expected ${expected[index]}`);
}

describe("tree", () => {
  const TREE_SIZES = [...SIZES, 511, 512, 513, 1024];

  test("the depth is the base-RADIX logarithm of the size, rounded up", () => {
    assert.deepEqual([1, 2, 8, 9, 64, 65, 512, 513].map(getTreeDepth), [1, 1, 1, 2, 2, 3, 3, 4]);
  });

  test("a range splits into the minimum number of parts for its depth", () => {
    const getPartSizes = (size) => splitRange({ first: 5, end: 5 + size }).map(({ first, end }) => end - first);
    assert.deepEqual([3, 9, 10, 70].map(getPartSizes), [
      [1, 1, 1],
      [3, 3, 3],
      [2, 3, 2, 3],
      [14, 14, 14, 14, 14],
    ]);
  });

  test("a rank's levels nest from the rank to all ranks, each with 2 to RADIX nearly equal contiguous parts", () => {
    for (const size of TREE_SIZES) {
      for (let rank = 0; rank < size; rank++) {
        const levels = getLevels(rank, size);
        assert.ok(levels.length <= getTreeDepth(size));
        let child = { first: rank, end: rank + 1 };
        for (const [index, { depth, range, parts, localPart }] of levels.entries()) {
          const partSizes = parts.map(({ first, end }) => end - first);
          assert.equal(depth, levels.length - 1 - index);
          assert.deepEqual(parts[localPart], child);
          assert.ok(parts.length >= 2 && parts.length <= RADIX);
          assert.ok(Math.min(...partSizes) >= Math.max(1, Math.max(...partSizes) - 1));
          assert.ok(parts.every(({ first }, part) => first === (parts[part - 1]?.end ?? range.first)));
          assert.equal(parts.at(-1).end, range.end);
          child = range;
        }
        assert.deepEqual(child, { first: 0, end: size });
      }
    }
  });

  test("the leader of a range is the root if the range contains it, and otherwise its first rank", () => {
    assert.deepEqual(
      [3, 4, 7, 8].map((root) => getLeader({ first: 4, end: 8 }, root)),
      [4, 4, 7, 4],
    );
  });
});

for (const configuration of [MESSAGES_ONLY, SHARED_MEMORY]) {
  describe(configuration.label, () => {
    // The op of the reductions succeeds only if it combines every rank's input exactly once and in rank order.
    for (const name of COLLECTIVE_NAMES) {
      test(`${name} gives the expected result on 1 to 70 ranks`, () => {
        // The count does not affect the algorithm of barrier and alltoall.
        const counts = name === "barrier" || name === "alltoall" ? [1] : [2, LONG_COUNT];
        for (const size of SIZES) for (const count of counts) checkCollective(name, configuration, size, count);
      });
    }

    test("every collective accepts a count of 0", () => {
      for (const name of COLLECTIVE_NAMES) for (const size of [1, 2, 11]) checkCollective(name, configuration, size, 0);
    });

    test("in-place calls read their input before they overwrite it", () => {
      for (const name of ["allreduce", "scan", "alltoall"]) {
        for (const size of [1, 2, 8, 11]) {
          for (const count of [2, LONG_COUNT]) checkCollective(name, configuration, size, count, { inPlace: true });
        }
      }
    });

    test("reductions of several chunks give the expected result", () => {
      for (const name of ["reduce", "allreduce", "reduceScatter", "scan", "exscan"]) {
        checkCollective(name, configuration, 3, 33_000);
      }
    });

    test("allgather of large blocks gives the expected result on a tree of two levels", () => {
      checkCollective("allgather", configuration, 11, 1000);
    });

    test("rooted collectives give the expected result when they synchronize all ranks", () => {
      for (const name of ["bcast", "reduce", "gather", "scatter"]) {
        for (const size of [1, 2, 8, 11, 65]) {
          checkCollective(name, { ...configuration, synchronizesRootedCalls: true }, size, 2);
        }
      }
    });

    test("reduce and allreduce group the operands of a non-associative op as the tree does", () => {
      const combine = (left, right) => (31 * left + 17 * right + 1) % 1_000_003;
      const reduceRange = (range) =>
        range.end - range.first === 1 ? range.first : splitRange(range).map(reduceRange).reduce(combine);
      for (const size of [2, 8, 9, 10, 30, 64, 65, 70]) {
        const result = reduceRange({ first: 0, end: size });
        for (const name of ["reduce", "allreduce"]) {
          const createCase = ({ rank, root, count }) => ({
            op: OP,
            send: [new Array(count).fill(rank)],
            expected: name === "allreduce" || rank === root ? [new Array(count).fill(result)] : [],
          });
          for (const count of [1, LONG_COUNT])
            checkCollective(name, configuration, size, count, { createCase, combine });
        }
      }
    });

    test("in a barrier, every rank waits directly or transitively for every other rank", () => {
      const spec = createInternalSpec("barrier", FLOAT64, [], []);
      const workspace = { getView() {} };
      const sharedSlots = configuration.isShared ? { capacityBytes: 0, getSlotOffset: () => 0 } : undefined;
      for (const size of SIZES) {
        const awaitedPeers = createArray(size, (rank) =>
          buildSchedule(spec, rank, size, workspace, sharedSlots)
            .schedule.entries.filter(({ action }) => action === RECEIVE || action === WAIT_SLOT)
            .map(({ peer }) => peer),
        );
        // A peer at some level signals only after its own waits at the lower levels, which are within its part.
        const levelsByRank = createArray(size, (rank) => getLevels(rank, size));
        for (const [rank, levels] of levelsByRank.entries()) {
          const peers = awaitedPeers[rank];
          for (const { parts, localPart } of levels) {
            const awaitedParts = peers
              .splice(0, parts.length - 1)
              .map((peer) => parts.findIndex(({ first, end }) => peer >= first && peer < end));
            assert.deepEqual([localPart, ...awaitedParts].sort(), [...parts.keys()]);
          }
          assert.deepEqual(peers, []);
        }
      }
    });
  });
}
