// Scenarios for `sparseReduce`.
import assert from "node:assert/strict";
import { alloc, free, world } from "mpi4ts";
import { sparseReduce } from "mpi4ts/tools";
import { assertElements, assertFails } from "../support/assertions.ts";
import { range, toScalar } from "../support/data.ts";
import { Random } from "../support/random.ts";
import { runScenarios, scenario } from "../support/scenario.ts";

const { rank, size } = world;

function createEntries(sourceRank, length, density) {
  const random = new Random(sourceRank, length, density);
  // Rank 2 has no entries. The entries of every other rank begin with the vector's last and first indices.
  const count = sourceRank === 2 ? 0 : Math.ceil(length * density);
  const indices = range(count).map((i) => [length - 1, 0][i] ?? random.nextInt(length));
  return { indices, values: indices.map(() => random.nextInt(200)) };
}

scenario("the sum matches a serial model at every density", { ranks: [1, 3, 4] }, () => {
  for (const length of [0, 1, 5, 1000, 70_001]) {
    for (const density of [0, 0.01, 0.2, 1]) {
      const entriesByRank = range(size).map((sourceRank) => createEntries(sourceRank, length, density));
      const model = new Float64Array(length);
      for (const { indices, values } of entriesByRank) {
        for (let i = 0; i < indices.length; i++) model[indices[i]] += values[i];
      }
      const blockLength = Math.ceil(length / size);
      const localModel = model.subarray(rank * blockLength, (rank + 1) * blockLength);
      const { indices } = entriesByRank[rank];
      for (const type of [Float64Array, Int8Array, BigInt64Array]) {
        // Integer addition wraps, so converting the exact sum gives the same result as summing converted values.
        const convertValues = (numbers) => type.from(numbers, (number) => toScalar(type, number));
        const expected = convertValues(localModel);
        const values = convertValues(entriesByRank[rank].values);
        const label = `${type.name} of length ${length} at density ${density}`;
        assertElements(sparseReduce(world, length, indices, values), expected, label);
        const into = alloc(type, expected.length).fill(toScalar(type, 7));
        assert.equal(sparseReduce(world, length, Uint32Array.from(indices), values, into), into);
        assertElements(into, expected, label);
        free(into);
      }
    }
  }
});

scenario("values may overlap into", { ranks: 3 }, () => {
  const into = new Float64Array(10).fill(1);
  sparseReduce(world, 30, [9], into.subarray(0, 1), into);
  assertElements(into, new Float64Array(10).with(9, rank === 0 ? 3 : 0));
});

scenario("invalid arguments are rejected", { ranks: 3 }, () => {
  const oneValue = Float64Array.of(1);
  for (const index of [-1, 0.5, 30, Number.NaN])
    assertFails("ERR_ARG", () => sparseReduce(world, 30, [index], oneValue), /indices\[0\] must be .* below 30, not/);
  assertFails(
    "ERR_COUNT",
    () => sparseReduce(world, 30, [1, 2], oneValue),
    /indices.length must equal values.length \(1\), not 2/,
  );
  assertFails(
    "ERR_COUNT",
    () => sparseReduce(world, 30, [1], oneValue, new Float64Array(30)),
    /block length \(10\), not 30/,
  );
  assertFails("ERR_TYPE", () => sparseReduce(world, 30, [1], oneValue, new Float32Array(10)));
  for (const values of [[1], new DataView(new ArrayBuffer(1))])
    assertFails("ERR_BUFFER", () => sparseReduce(world, 30, [1], values), /values must be a typed array/);
  assertFails("ERR_OP", () => sparseReduce(world, 30, [1], new Uint8ClampedArray(1)));
  assertFails("ERR_MISMATCH", () => sparseReduce(world, 30 + rank, [1], oneValue), /length 3\d on this rank/);
});

scenario("a Float16Array is summed in single precision and rounded once", { ranks: 3 }, () => {
  // The first length selects the dense algorithm, and the second the one-sided algorithm.
  for (const length of [3, 300]) {
    const sums = sparseReduce(world, length, [0, 0, 0], Float16Array.of(2048, 1, 1));
    const expected = new Float16Array(length / size);
    if (rank === 0) expected[0] = 2050 * size;
    assert.ok(sums instanceof Float16Array);
    assertElements(sums, expected);
  }
});

await runScenarios();
