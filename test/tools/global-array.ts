// Scenarios for `GlobalArray`.
import assert from "node:assert/strict";
import { alloc, free, Layout, world } from "mpi4ts";
import { GlobalArray } from "mpi4ts/tools";
import { assertElements, assertFails, assertFilled } from "../support/assertions.ts";
import { range, toScalar } from "../support/data.ts";
import { Random } from "../support/random.ts";
import { runScenarios, scenario } from "../support/scenario.ts";

const { rank, size } = world;

/** Returns the row-major indices of a box. */
function getBoxIndices(shape, start, extent) {
  return shape.reduce(
    (outer, axisLength, axis) =>
      outer.flatMap((index) => range(extent[axis]).map((i) => index * axisLength + start[axis] + i)),
    [0],
  );
}

function createRandomBox(shape, random) {
  const start = shape.map((axisLength) => random.nextInt(Math.ceil(axisLength / 2)));
  return [start, shape.map((axisLength, axis) => random.nextInt(axisLength - start[axis] + 1))];
}

const CASES = [
  [Float64Array, [23]],
  [Int16Array, [9, 7]],
  [BigInt64Array, [2, 5]],
  [Float32Array, [6, 3, 4]],
  [Float16Array, [5, 3]],
];

scenario("put, accumulate and get on random boxes match a serial model", { ranks: [1, 4] }, () => {
  for (const [type, shape] of CASES) {
    const random = new Random(type.name);
    const array = new GlobalArray(world, type, shape);
    const model = new type(shape.reduce((a, b) => a * b));
    for (let round = 0; round < 24; round++) {
      const box = createRandomBox(shape, random);
      const indices = getBoxIndices(shape, ...box);
      // Small enough that every sum is exact in half precision.
      const values = type.from(indices, () => toScalar(type, random.nextInt(20)));
      const interleaved = type.from(range(2 * values.length), (i) => values[i >> 1]);
      const data = random.isOneIn(2) ? values : Layout.strided({ count: values.length, stride: 2 }).of(interleaved);
      const writer = random.isOneIn(2) ? random.nextInt(size) : undefined;
      if (writer === undefined) array.accumulate(data, ...box, "sum");
      if (writer === rank) array.put(data, ...box);
      for (const [i, index] of indices.entries())
        model[index] = writer === undefined ? model[index] + toScalar(type, size) * values[i] : values[i];
      array.sync();
      const { start, extent, data: localData } = array.owned;
      const getExpected = (...queriedBox) => getBoxIndices(shape, ...queriedBox).map((index) => model[index]);
      const readBox = createRandomBox(shape, random);
      assertElements(localData, getExpected(start, extent));
      assertElements(array.get(...readBox), getExpected(...readBox));
      array.sync();
    }
    array.free();
  }
});

scenario("stores to owned.data are visible after sync, and a put is complete on return", { ranks: 4 }, () => {
  const comm = world.dup();
  const array = new GlobalArray(comm, Int32Array, [5, 2]);
  comm.free();
  array.owned.data.fill(rank + 1);
  array.sync();
  const into = new Int32Array(5);
  assert.equal(array.get([0, 1], [5, 1], into), into);
  assertElements(into, [1, 1, 2, 2, 3]);
  array.sync();
  if (rank === 3) array.put(into.fill(9), [0, 0], [5, 1]);
  world.barrier();
  assertFilled(array.get([0, 0], [5, 1]), 9);
  array.free();
});

scenario("invalid calls are rejected and write nothing", { ranks: 4 }, () => {
  assertFails("ERR_MISMATCH", () => new GlobalArray(world, Int32Array, [4, rank]), /shape is \[4, \d\] on this rank/);
  assertFails("ERR_DIMS", () => new GlobalArray(world, Int32Array, []));
  const array = new GlobalArray(world, Float64Array, [8, 2]);
  const ones = new Float64Array(4).fill(1);
  assertFails("ERR_RMA_RANGE", () => array.put(ones, [5, 0], [4, 1]), /start \[5, 0\] and extent \[4, 1\].*\[8, 2\]/);
  assertFails("ERR_RMA_RANGE", () => array.put(ones, [0], [4]));
  assertFails("ERR_RMA_RANGE", () => array.get([-1, 0], [1, 1]));
  assertFails("ERR_COUNT", () => array.put(ones, [0, 0], [5, 1]), /data has length 4, .* requires 5/);
  assertFails("ERR_TYPE", () => array.put(new Int32Array(4), [0, 0], [4, 1]), /Float64Array.*Int32Array/);
  const freed = alloc(Float64Array, 4);
  free(freed);
  assertFails("ERR_BUFFER", () => array.put(freed, [0, 0], [4, 1]), /freed array/);
  assertFails("ERR_OP", () => array.accumulate(ones, [0, 0], [4, 1], "bxor"));
  array.sync();
  assertFilled(array.owned.data, 0);
  array.free();
  assertFails("ERR_WIN", () => array.sync(), /freed GlobalArray/);
});

await runScenarios();
