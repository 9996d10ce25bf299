// Views of the window memory that the MPI library allocated, and the completion of RMA operations before a `free`.

import { sleepMs } from "#platform";
import { type ElementType, type Numbers, UINT8 } from "../../../core/element-types.ts";
import { arena } from "../../../shm/allocations.ts";
import type { Allocation } from "../../../shm/arena.ts";
import { allocateWindowMemory, mapArray, releaseWindowMemory, unmapWindowMemory } from "../../../shm/arrays.ts";
import { checkReturnCode, mpi } from "../native.ts";
import { forEachLiveWindow, getWindowHandles } from "./shared-state.ts";

/** How long `free` waits for the rank's other threads to unmap the memory. An idle thread needs a wakeup's time. */
const UNMAP_TIMEOUT_MS = 100;

export interface LibraryMemory {
  readonly address: number;
  /** An empty allocation in the heap, whose reference count stands for the library's memory. */
  readonly allocation: Allocation;
}

export function createLibraryMemory(call: string, address: number): LibraryMemory {
  return { address, allocation: allocateWindowMemory(call, UINT8, 0) };
}

/** `offset` is in bytes. */
export function createView(
  type: ElementType,
  memory: LibraryMemory | undefined,
  length: number,
  offset: number,
): Numbers {
  if (memory === undefined) return new type.Array(0);
  const { address, allocation } = memory;
  const bytes = length * type.size;
  return mapArray(type, { storage: undefined, offset: address + offset, bytes, allocation, isFreeable: false });
}

/** Invalidates `views` and the rank's other views of `memory`. Returns false if a busy thread still has one. */
export function unmapLibraryMemory({ allocation }: LibraryMemory, views: Iterable<Numbers>): boolean {
  unmapWindowMemory(allocation, views);
  const deadline = performance.now() + UNMAP_TIMEOUT_MS;
  while (arena.countReferences(allocation) > 1 && performance.now() < deadline) sleepMs(0.05);
  const isUnmapped = arena.countReferences(allocation) === 1;
  releaseWindowMemory(allocation);
  return isUnmapped;
}

/** Completes all RMA operations of this process at the origin. */
export function completeRma(): void {
  forEachLiveWindow((stateIndex) =>
    checkReturnCode("free", mpi.Win_flush_local_all(getWindowHandles(stateIndex).data)),
  );
}
