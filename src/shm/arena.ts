// The allocator for the program's arrays and windows. Each segment is partitioned into extents, which are linked in
// address order so that free neighbors coalesce. Free extents are also on one free list per power of two of their size.
// Free memory is always zero. Sizes are in granules of CACHE_LINE_PAIR_BYTES.

import type { Heap } from "./heap.ts";
import {
  ARENA_BYTES,
  ARENA_FREE,
  ARENA_LAST_GENERATION,
  ARENA_LOCK,
  ARENA_TOP,
  ARENA_UNUSED_EXTENTS,
  CACHE_LINE_PAIR_BYTES,
  CACHE_LINE_PAIR_WORDS,
  EXTENT_ABOVE,
  EXTENT_BELOW,
  EXTENT_GENERATION,
  EXTENT_NEXT,
  EXTENT_PINS,
  EXTENT_PREVIOUS,
  EXTENT_REFERENCES,
  EXTENT_SEGMENT,
  EXTENT_SIZE,
  EXTENT_START,
} from "./heap-layout.ts";

export const HEAP_SEGMENT = 0;
/** The number of extents that a search examines in one size class before it moves to the next larger class. */
const MAX_EXTENTS_PER_SEARCH = 8;
const RETIRED = -1;

export interface Allocation {
  /** The word index of the extent's control block. */
  readonly extent: number;
  /** Distinguishes this allocation from later ones that reuse the same extent. */
  readonly generation: number;
  readonly segment: number;
  /** In bytes from the start of the segment. */
  readonly offset: number;
}

export class Arena {
  private readonly heapInt32: Int32Array;
  private readonly heap: Heap;

  constructor(heap: Heap) {
    this.heap = heap;
    this.heapInt32 = heap.int32;
  }

  get bytesInUse(): number {
    return this.heap.float64[ARENA_BYTES >> 1];
  }

  /** The caller owns the first reference. Returns undefined if no free extent of at least `bytes` bytes is found. */
  allocate(bytes: number): Allocation | undefined {
    return this.heap.withLock(ARENA_LOCK, () => {
      if (this.heapInt32[ARENA_TOP] === 0) {
        const { arenaStart, buffer } = this.heap;
        this.heapInt32[ARENA_TOP] = arenaStart / CACHE_LINE_PAIR_BYTES;
        this.addToFreeList(
          this.createExtent(
            HEAP_SEGMENT,
            arenaStart / CACHE_LINE_PAIR_BYTES,
            (buffer.byteLength - arenaStart) / CACHE_LINE_PAIR_BYTES,
          ),
        );
      }
      const extent = this.findFreeExtent(countGranules(bytes));
      if (extent === 0) return undefined;
      return this.splitAndAllocate(extent, countGranules(bytes));
    });
  }

  /** Adds a segment of `segmentBytes` bytes to the arena, and allocates its first `bytes` bytes. */
  allocateFromNewSegment(segment: number, segmentBytes: number, bytes: number): Allocation {
    return this.heap.withLock(ARENA_LOCK, () => {
      const extent = this.createExtent(segment, 0, segmentBytes / CACHE_LINE_PAIR_BYTES);
      this.addToFreeList(extent);
      return this.splitAndAllocate(extent, countGranules(bytes));
    });
  }

  /** Returns the size of `allocation`, including its padding. The caller must have a reference. */
  getBytes({ extent }: Allocation): number {
    return this.heapInt32[extent + EXTENT_SIZE] * CACHE_LINE_PAIR_BYTES;
  }

  isLive({ extent, generation }: Allocation): boolean {
    return Atomics.load(this.heapInt32, extent + EXTENT_GENERATION) === generation;
  }

  /** Marks an allocation as freed. Its references keep it from being reused. Returns false on a double free. */
  retire({ extent, generation }: Allocation): boolean {
    return this.heap.withLock(
      ARENA_LOCK,
      () => Atomics.compareExchange(this.heapInt32, extent + EXTENT_GENERATION, generation, RETIRED) === generation,
    );
  }

  /** Adds a reference, unless the allocation has been freed. */
  addReference(allocation: Allocation): boolean {
    return this.heap.withLock(ARENA_LOCK, () => {
      if (!this.isLive(allocation)) return false;
      this.duplicateReference(allocation);
      return true;
    });
  }

  /** Adds a reference to an allocation that the caller already has one to. */
  duplicateReference({ extent }: Allocation): void {
    Atomics.add(this.heapInt32, extent + EXTENT_REFERENCES, 1);
  }

  countReferences({ extent }: Allocation): number {
    return Atomics.load(this.heapInt32, extent + EXTENT_REFERENCES);
  }

  /** Returns true if the reference was the last one. The allocation is then retired, and the caller reclaims it. */
  removeReference({ extent }: Allocation): boolean {
    return this.heap.withLock(ARENA_LOCK, () => {
      if (Atomics.sub(this.heapInt32, extent + EXTENT_REFERENCES, 1) !== 1) return false;
      Atomics.store(this.heapInt32, extent + EXTENT_GENERATION, RETIRED);
      return true;
    });
  }

  /** Returns the new number of pins. The caller must have a reference. */
  addPins({ extent }: Allocation, change: number): number {
    return Atomics.add(this.heapInt32, extent + EXTENT_PINS, change) + change;
  }

  /** Makes an allocation without references reusable. The caller must have zeroed its memory. */
  reclaim(allocation: Allocation): void {
    const { extent } = allocation;
    const { heapInt32 } = this;
    this.heap.withLock(ARENA_LOCK, () => {
      this.heap.float64[ARENA_BYTES >> 1] -= this.getBytes(allocation);
      const above = heapInt32[extent + EXTENT_ABOVE];
      const below = heapInt32[extent + EXTENT_BELOW];
      if (this.unlinkIfFree(above)) this.mergeExtents(extent, above);
      this.addToFreeList(this.unlinkIfFree(below) ? this.mergeExtents(below, extent) : extent);
    });
  }

  /**
   * Returns a free extent of at least `size` granules, or 0. Prefers the heap, the only segment that kernels can
   * access.
   */
  private findFreeExtent(size: number): number {
    const { heapInt32 } = this;
    let extentOutsideHeap = 0;
    for (let sizeClass = 31 - Math.clz32(size); sizeClass < CACHE_LINE_PAIR_WORDS; sizeClass++) {
      let extent = heapInt32[ARENA_FREE + sizeClass];
      for (
        let examinedCount = 0;
        extent !== 0 && examinedCount < MAX_EXTENTS_PER_SEARCH;
        examinedCount++, extent = heapInt32[extent + EXTENT_NEXT]
      ) {
        if (heapInt32[extent + EXTENT_SIZE] < size) continue;
        if (heapInt32[extent + EXTENT_SEGMENT] === HEAP_SEGMENT) return extent;
        extentOutsideHeap ||= extent;
      }
    }
    return extentOutsideHeap;
  }

  private splitAndAllocate(extent: number, size: number): Allocation {
    const { heapInt32 } = this;
    const segment = heapInt32[extent + EXTENT_SEGMENT];
    const start = heapInt32[extent + EXTENT_START];
    const excess = heapInt32[extent + EXTENT_SIZE] - size;
    const remainder = excess === 0 ? 0 : this.createExtent(segment, start + size, excess);
    this.unlinkIfFree(extent);
    if (remainder !== 0) {
      heapInt32[extent + EXTENT_SIZE] = size;
      this.linkNeighbors(remainder, heapInt32[extent + EXTENT_ABOVE]);
      this.linkNeighbors(extent, remainder);
      this.addToFreeList(remainder);
    }
    if (segment === HEAP_SEGMENT) heapInt32[ARENA_TOP] = Math.max(heapInt32[ARENA_TOP], start + size);
    const generation = (heapInt32[ARENA_LAST_GENERATION] % 0x7fff_ffff) + 1;
    heapInt32[ARENA_LAST_GENERATION] = generation;
    heapInt32[extent + EXTENT_GENERATION] = generation;
    heapInt32[extent + EXTENT_REFERENCES] = 1;
    heapInt32[extent + EXTENT_PINS] = 0;
    this.heap.float64[ARENA_BYTES >> 1] += size * CACHE_LINE_PAIR_BYTES;
    return {
      extent,
      generation,
      segment,
      offset: start * CACHE_LINE_PAIR_BYTES,
    };
  }

  private createExtent(segment: number, start: number, size: number): number {
    const extent = this.heapInt32[ARENA_UNUSED_EXTENTS] || this.heap.allocateZeroed(CACHE_LINE_PAIR_BYTES);
    this.heapInt32[ARENA_UNUSED_EXTENTS] = this.heapInt32[extent + EXTENT_NEXT];
    this.heapInt32.fill(0, extent, extent + CACHE_LINE_PAIR_WORDS);
    this.heapInt32[extent + EXTENT_SEGMENT] = segment;
    this.heapInt32[extent + EXTENT_START] = start;
    this.heapInt32[extent + EXTENT_SIZE] = size;
    return extent;
  }

  private linkNeighbors(below: number, above: number): void {
    this.heapInt32[below + EXTENT_ABOVE] = above;
    if (above !== 0) this.heapInt32[above + EXTENT_BELOW] = below;
  }

  private mergeExtents(below: number, above: number): number {
    this.heapInt32[below + EXTENT_SIZE] += this.heapInt32[above + EXTENT_SIZE];
    this.linkNeighbors(below, this.heapInt32[above + EXTENT_ABOVE]);
    this.heapInt32[above + EXTENT_NEXT] = this.heapInt32[ARENA_UNUSED_EXTENTS];
    this.heapInt32[ARENA_UNUSED_EXTENTS] = above;
    return below;
  }

  private getFreeListHead(extent: number): number {
    return ARENA_FREE + 31 - Math.clz32(this.heapInt32[extent + EXTENT_SIZE]);
  }

  private addToFreeList(extent: number): void {
    const { heapInt32 } = this;
    const next = heapInt32[this.getFreeListHead(extent)];
    heapInt32[extent + EXTENT_GENERATION] = 0;
    heapInt32[extent + EXTENT_PREVIOUS] = 0;
    heapInt32[extent + EXTENT_NEXT] = next;
    if (next !== 0) heapInt32[next + EXTENT_PREVIOUS] = extent;
    heapInt32[this.getFreeListHead(extent)] = extent;
  }

  private unlinkIfFree(extent: number): boolean {
    const { heapInt32 } = this;
    if (extent === 0 || heapInt32[extent + EXTENT_GENERATION] !== 0) return false;
    const previous = heapInt32[extent + EXTENT_PREVIOUS];
    const next = heapInt32[extent + EXTENT_NEXT];
    heapInt32[previous === 0 ? this.getFreeListHead(extent) : previous + EXTENT_NEXT] = next;
    if (next !== 0) heapInt32[next + EXTENT_PREVIOUS] = previous;
    return true;
  }
}

function countGranules(bytes: number): number {
  return Math.max(1, Math.ceil(bytes / CACHE_LINE_PAIR_BYTES));
}
