// The one-sided algorithm of `sparseReduce`, which transfers only the (index, value) entries:
//
// 1. Each rank sorts its entries into one run (a contiguous range) per owner.
// 2. An alltoall tells each owner where its run starts and ends on each rank.
// 3. Each owner gets its runs through a window.
// 4. Each owner adds the runs in rank order, so that the result is deterministic.
//
// An owner's block is divided into tiles of TILE_LENGTH elements, and each run is sorted by tile, so that step 4 zeroes
// a tile and adds all its entries while the tile is in cache.

import type { Comm, Numbers } from "mpi4ts";
import type { BlockDistribution } from "./block-distribution.ts";
import { ScratchBuffer } from "./scratch-buffer.ts";

const TILE_SHIFT = 14;
const TILE_LENGTH = 1 << TILE_SHIFT;
/** One tile of the widest element type. */
const ZERO_BYTES = new Uint8Array(Float64Array.BYTES_PER_ELEMENT * TILE_LENGTH);
const OFFSET_TEMPLATE = new Uint32Array(0);

const outgoingScratch = { offsets: new ScratchBuffer(), values: new ScratchBuffer() };
const incomingScratch = { offsets: new ScratchBuffer(), values: new ScratchBuffer() };

interface Entries {
  /** Each entry's index relative to the start of its owner's block. */
  readonly offsets: Uint32Array;
  readonly values: Numbers;
}

function acquireEntries(scratch: Record<keyof Entries, ScratchBuffer>, template: Numbers, count: number): Entries {
  return { offsets: scratch.offsets.acquire(OFFSET_TEMPLATE, count), values: scratch.values.acquire(template, count) };
}

/**
 * Sorts the entries into `sorted` by owner and then by tile, with a stable counting sort. Returns the start of each
 * owner's run in `sorted`, followed by the end of the last run.
 */
function sortEntries(
  indices: ArrayLike<number>,
  values: Numbers,
  distribution: BlockDistribution,
  rankCount: number,
  sorted: Entries,
): number[] {
  const { blockLength } = distribution;
  const { offsets: sortedOffsets, values: sortedValues } = sorted;
  const tilesPerBlock = Math.ceil(blockLength / TILE_LENGTH);
  const getTile = (owner: number, index: number): number =>
    owner * tilesPerBlock + ((index - owner * blockLength) >>> TILE_SHIFT);
  // After the prefix sum, `cursors[tile]` is the position in `sorted` of that tile's next entry.
  const cursors = new Uint32Array(rankCount * tilesPerBlock + 1);
  for (let entry = 0; entry < indices.length; entry++)
    cursors[getTile(distribution.getOwner(indices[entry]), indices[entry]) + 1]++;
  for (let tile = 1; tile < cursors.length; tile++) cursors[tile] += cursors[tile - 1];
  const runStarts = Array.from({ length: rankCount + 1 }, (_, owner) => cursors[owner * tilesPerBlock]);
  for (let entry = 0; entry < indices.length; entry++) {
    const index = indices[entry];
    const owner = distribution.getOwner(index);
    const position = cursors[getTile(owner, index)]++;
    sortedOffsets[position] = index - owner * blockLength;
    sortedValues[position] = values[entry];
  }
  return runStarts;
}

/**
 * Adds entries to `sums`, from position `start` until position `end` or an offset of at least `tileEnd`. Returns the
 * position of the first entry that was not added.
 */
function addTileEntries(sums: Numbers, entries: Entries, start: number, end: number, tileEnd: number): number {
  const { offsets, values } = entries;
  let position = start;
  // The casts are for the type checker only: `+=` also adds bigints.
  for (; position < end && offsets[position] < tileEnd; position++)
    (sums[offsets[position]] as number) += values[position] as number;
  return position;
}

/** Overwrites `sums` with the sum of all runs. The run from rank r starts at position `runStarts[r]` of `entries`. */
function sumRuns(sums: Numbers, entries: Entries, runStarts: readonly number[]): void {
  const { buffer, byteOffset, length, BYTES_PER_ELEMENT: elementSize } = sums;
  const cursors = runStarts.slice(0, -1);
  for (let tileStart = 0; tileStart < length; tileStart += TILE_LENGTH) {
    const byteLength = Math.min(TILE_LENGTH, length - tileStart) * elementSize;
    // On shared memory, `fill(0)` stores one element at a time, whereas `Buffer.fill` with an array uses memcpy.
    Buffer.from(buffer, byteOffset + tileStart * elementSize, byteLength).fill(ZERO_BYTES);
    for (let rank = 0; rank < cursors.length; rank++)
      cursors[rank] = addTileEntries(sums, entries, cursors[rank], runStarts[rank + 1], tileStart + TILE_LENGTH);
  }
}

/**
 * Collective. Exposes `outgoing` in a window. Gets this rank's run from each rank r, at index `remoteBounds[2 * r]` of
 * that rank's window, and stores it at index `incomingStarts[r]` of `incoming`.
 */
function exchangeRuns(
  comm: Comm,
  outgoing: Numbers,
  remoteBounds: Float64Array,
  incoming: Numbers,
  incomingStarts: readonly number[],
): void {
  const win = comm.createWindow(outgoing, { counters: 0 });
  win.fence("noprecede", "noput");
  for (let rank = 0; rank < comm.size; rank++) {
    const run = incoming.subarray(incomingStarts[rank], incomingStarts[rank + 1]);
    if (run.length !== 0) win.get(run, rank, remoteBounds[2 * rank]);
  }
  win.fence("nosucceed");
  win.free();
}

/** Collective. Sets `sums` to this rank's block of the sum of all ranks' entries. The caller validates `indices`. */
export function reduceOneSided(
  comm: Comm,
  indices: ArrayLike<number>,
  values: Numbers,
  distribution: BlockDistribution,
  sums: Numbers,
): void {
  const outgoing = acquireEntries(outgoingScratch, values, indices.length);
  const outgoingStarts = sortEntries(indices, values, distribution, comm.size, outgoing);

  // One (start, end) pair per rank. Before the in-place alltoall, pair r delimits rank r's run in `outgoing`;
  // afterwards, it delimits this rank's run in rank r's `outgoing`.
  const bounds = Float64Array.from({ length: 2 * comm.size }, (_, index) => outgoingStarts[(index + 1) >> 1]);
  comm.alltoall(bounds, bounds);
  const incomingStarts = [0];
  for (let rank = 0; rank < comm.size; rank++)
    incomingStarts.push(incomingStarts[rank] + bounds[2 * rank + 1] - bounds[2 * rank]);

  const incoming = acquireEntries(incomingScratch, values, incomingStarts[comm.size]);
  exchangeRuns(comm, outgoing.offsets, bounds, incoming.offsets, incomingStarts);
  exchangeRuns(comm, outgoing.values, bounds, incoming.values, incomingStarts);
  sumRuns(sums, incoming, incomingStarts);
  for (const scratch of [outgoingScratch, incomingScratch]) {
    scratch.offsets.release();
    scratch.values.release();
  }
}
