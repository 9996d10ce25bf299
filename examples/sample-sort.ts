// Sample sort of keys distributed over the ranks. Samples from every rank determine the splitters, which divide
// the keys into one bucket per rank. One alltoall with per-rank counts (MPI_Alltoallv) then redistributes the keys.
import assert from "node:assert/strict";
import { world } from "mpi4ts";

const KEYS_PER_RANK = 100_000;
const { rank, size } = world;

/** Returns the number of keys below `limit`, by binary search. */
function countBelow(sorted: Uint32Array, limit: number): number {
  let low = 0;
  let high = sorted.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] < limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Collective. Returns this rank's block of the globally sorted keys. */
function sampleSort(keys: Uint32Array): Uint32Array {
  const sorted = keys.slice().sort();
  const localSamples = Uint32Array.from({ length: size }, (_, i) => sorted[Math.floor((i * sorted.length) / size)]);
  const samples = new Uint32Array(size * size);
  world.allgather(localSamples, samples);
  samples.sort();

  const findBucketStart = (bucket: number) =>
    bucket === size ? sorted.length : countBelow(sorted, samples[bucket * size]);
  const sendCounts = Int32Array.from(
    { length: size },
    (_, bucket) => findBucketStart(bucket + 1) - findBucketStart(bucket),
  );
  const receiveCounts = new Int32Array(size);
  world.alltoall(sendCounts, receiveCounts);

  const localKeys = new Uint32Array(receiveCounts.reduce((a, b) => a + b));
  world.alltoall({ data: sorted, counts: sendCounts }, { data: localKeys, counts: receiveCounts });
  return localKeys.sort();
}

// Each key is a hash of its global index, so every rank can compute the complete result to verify its own block.
const generateKeys = (firstIndex: number, length: number) =>
  Uint32Array.from({ length }, (_, i) => Math.imul(firstIndex + i, firstIndex + i + 0x9e3779b1));

const localKeys = sampleSort(generateKeys(rank * KEYS_PER_RANK, KEYS_PER_RANK));

const offset = world.exscan(localKeys.length, "sum");
const expected = generateKeys(0, size * KEYS_PER_RANK).sort();
assert.deepEqual(localKeys, expected.slice(offset, offset + localKeys.length));
assert.equal(world.allreduce(localKeys.length, "sum"), expected.length);
const maxKeyCount = world.allreduce(localKeys.length, "max");
if (rank === 0) console.log(`sorted ${expected.length} keys; the largest part has ${maxKeyCount}`);
