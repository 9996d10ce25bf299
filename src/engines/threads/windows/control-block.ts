// Allocates and frees a rank's control block for a window, whose layout depends on the size of the job.

import { getDenseWindowBlockWords, SPARSE_WINDOW_BLOCK_WORDS } from "../../../shm/heap-layout.ts";
import { heap, isLargeJob } from "../../../shm/thread-heap.ts";
import { freeAppendedLevels } from "./counter-table.ts";
import { freeRankTable } from "./rank-table.ts";

function getBlockBytes(size: number, counterCount: number): number {
  return 4 * (isLargeJob ? SPARSE_WINDOW_BLOCK_WORDS : getDenseWindowBlockWords(size, counterCount));
}

export function allocateWindowBlock(size: number, counterCount: number): number {
  return heap.allocateZeroed(getBlockBytes(size, counterCount));
}

/** Also frees the control blocks that `block` points to. No other rank may be using any of them. */
export function freeWindowBlock(block: number, size: number, counterCount: number): void {
  if (isLargeJob) freeAppendedLevels(block);
  freeRankTable(block, size);
  heap.free(block, getBlockBytes(size, counterCount));
}
