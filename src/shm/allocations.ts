// Allocates memory from the arena, adds segments to it on demand, and reclaims an allocation with its last reference.

import { MIN_MADVISE_BYTES, preferHugePages, zeroMemory } from "#platform";
import { tryCreateSharedBuffer } from "../core/allocation.ts";
import { type Allocation, Arena } from "./arena.ts";
import { addSegment, getSegmentBuffer } from "./segments.ts";
import { heap } from "./thread-heap.ts";

const SEGMENT_GRANULARITY_BYTES = 1 << 30;

export const arena = new Arena(heap);

function allocateInNewSegment(bytes: number): Allocation | undefined {
  const segmentBytes = Math.ceil(bytes / SEGMENT_GRANULARITY_BYTES) * SEGMENT_GRANULARITY_BYTES;
  const buffer = tryCreateSharedBuffer(segmentBytes);
  return buffer && arena.allocateFromNewSegment(addSegment(buffer, /* isPermanent */ true), segmentBytes, bytes);
}

/** The caller owns the allocation's first reference. Returns undefined if the operating system has no memory. */
export function tryAllocate(bytes: number): Allocation | undefined {
  const allocation = arena.allocate(bytes) ?? allocateInNewSegment(bytes);
  if (allocation && bytes >= MIN_MADVISE_BYTES)
    preferHugePages(getSegmentBuffer(allocation.segment), allocation.offset, bytes);
  return allocation;
}

/** Releases one reference to `allocation`. */
export function releaseAllocation(allocation: Allocation): void {
  if (!arena.removeReference(allocation)) return;
  zeroMemory(getSegmentBuffer(allocation.segment), allocation.offset, arena.getBytes(allocation));
  arena.reclaim(allocation);
}
