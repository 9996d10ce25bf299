// The addresses and sizes of every rank's part of a window. In a small job each thread has its own arrays. In a large
// job all ranks use one copy in the heap, which rank 0 allocates and frees.

import { WINDOW_RANK_TABLE } from "../../../shm/heap-layout.ts";
import { heap, heapFloat64, heapInt32 } from "../../../shm/thread-heap.ts";

/** The arrays are indexed by rank. */
export interface RankTable {
  /** The word index of each rank's control block. */
  readonly blocks: ArrayLike<number>;
  readonly segments: ArrayLike<number>;
  readonly counterCounts: ArrayLike<number>;
  readonly offsets: ArrayLike<number>;
  readonly lengths: ArrayLike<number>;
}

/** In the heap, `offsets` and `lengths` are Float64 arrays, and the other three follow as arrays of words. */
const BYTES_PER_RANK = 2 * 8 + 3 * 4;

/** Allocates the table of a window of `size` ranks, and links it to `rootBlock`, the control block of rank 0. */
export function allocateRankTable(rootBlock: number, size: number): void {
  heapInt32[rootBlock + WINDOW_RANK_TABLE] = heap.allocate(size * BYTES_PER_RANK);
}

/** Frees the table that is linked to `block`, if any. */
export function freeRankTable(block: number, size: number): void {
  const table = heapInt32[block + WINDOW_RANK_TABLE];
  if (table !== 0) heap.free(table, size * BYTES_PER_RANK);
}

/** Returns views of the table at the word index `table`. */
export function mapRankTable(table: number, size: number): Record<keyof RankTable, Int32Array | Float64Array> {
  const mapFloat64 = (column: number): Float64Array =>
    heapFloat64.subarray(table / 2 + column * size, table / 2 + (column + 1) * size);
  const mapInt32 = (column: number): Int32Array =>
    heapInt32.subarray(table + column * size, table + (column + 1) * size);
  return {
    offsets: mapFloat64(0),
    lengths: mapFloat64(1),
    blocks: mapInt32(4),
    segments: mapInt32(5),
    counterCounts: mapInt32(6),
  };
}

/**
 * Copies `ranks` to the table in the heap, and returns the table's word index. Every rank stores the same values before
 * it reads any, so no rank has to wait for another.
 */
export function storeRankTable(ranks: RankTable): number {
  const table = heapInt32[ranks.blocks[0] + WINDOW_RANK_TABLE];
  for (const [name, column] of Object.entries(mapRankTable(table, ranks.blocks.length)))
    column.set(ranks[name as keyof RankTable]);
  return table;
}
