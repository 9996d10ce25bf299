// The control-block pool and the arena, checked against models on seeded random sequences.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import * as fc from "fast-check";
import { Arena, HEAP_SEGMENT } from "../../src/shm/arena.ts";
import { getSizeClass, Heap } from "../../src/shm/heap.ts";
import {
  ARENA_FREE,
  CACHE_LINE_PAIR_BYTES,
  computeRankBlock,
  EXTENT_NEXT,
  EXTENT_SEGMENT,
  EXTENT_SIZE,
  EXTENT_START,
  POOL_TOP,
} from "../../src/shm/heap-layout.ts";

const GRANULE_BYTES = CACHE_LINE_PAIR_BYTES;
const RANK_COUNT = 2;
const POOL_START_BYTES = 4 * computeRankBlock(RANK_COUNT, RANK_COUNT);
const PROPERTY_OPTIONS = { seed: 20270107, numRuns: 100 };

// A 4 MiB heap can be exhausted quickly. The allocators do not use the kernels.
const heap = new Heap({ memory: new WebAssembly.Memory({ initial: 64, maximum: 64, shared: true }) });
const ARENA_CAPACITY_BYTES = heap.buffer.byteLength - heap.arenaStart;
const EMPTY_ARENA_EXTENT = { segment: HEAP_SEGMENT, offset: heap.arenaStart, bytes: ARENA_CAPACITY_BYTES };

function resetHeap() {
  heap.reset();
  heap.initialize(RANK_COUNT);
}

function createArena() {
  resetHeap();
  return new Arena(heap);
}

/** Generates steps that allocate `bytes` or free the live allocation number `freeIndex`, modulo the live count. */
function generateSteps(maxBytes) {
  const bytes = fc.oneof(fc.nat(4 * GRANULE_BYTES), fc.nat(maxBytes));
  const step = fc.oneof(
    { arbitrary: fc.record({ bytes }), weight: 3 },
    { arbitrary: fc.record({ freeIndex: fc.nat() }), weight: 2 },
  );
  return fc.array(step, { maxLength: 80, size: "max" });
}

function assertDisjoint(range, others) {
  const overlapping = others.filter(
    ({ segment, offset, bytes }) =>
      segment === range.segment && offset < range.offset + range.bytes && range.offset < offset + bytes,
  );
  assert.deepEqual(overlapping, []);
}

function compareRanges(left, right) {
  return left.segment - right.segment || left.offset - right.offset;
}

/** Reads the arena's free lists, and returns their ranges in address order. */
function getFreeExtents() {
  const extents = [];
  for (let sizeClass = 0; sizeClass < 32; sizeClass++) {
    for (let extent = heap.int32[ARENA_FREE + sizeClass]; extent !== 0; extent = heap.int32[extent + EXTENT_NEXT]) {
      assert.equal(Math.floor(Math.log2(heap.int32[extent + EXTENT_SIZE])), sizeClass);
      extents.push({
        segment: heap.int32[extent + EXTENT_SEGMENT],
        offset: heap.int32[extent + EXTENT_START] * GRANULE_BYTES,
        bytes: heap.int32[extent + EXTENT_SIZE] * GRANULE_BYTES,
      });
    }
  }
  return extents.sort(compareRanges);
}

/** The model of a fully coalesced arena: the maximal ranges of `segments` that no allocation covers. */
function computeGaps(segments, allocations) {
  const gaps = [];
  for (const { segment, offset, bytes } of segments) {
    const used = allocations.filter((allocation) => allocation.segment === segment).sort(compareRanges);
    let start = offset;
    for (const next of [...used, { offset: offset + bytes, bytes: 0 }]) {
      if (next.offset > start) gaps.push({ segment, offset: start, bytes: next.offset - start });
      start = next.offset + next.bytes;
    }
  }
  return gaps;
}

function freeAllocation(arena, allocation) {
  assert.equal(arena.retire(allocation), true);
  assert.equal(arena.removeReference(allocation), true);
  arena.reclaim(allocation);
}

describe("control-block pool", () => {
  test("a size class is the smallest power of two that holds the request", () => {
    assert.equal(getSizeClass(0), 0);
    for (let sizeClass = 0; sizeClass < 23; sizeClass++) {
      assert.equal(getSizeClass(GRANULE_BYTES << sizeClass), sizeClass);
      assert.equal(getSizeClass((GRANULE_BYTES << sizeClass) + 1), sizeClass + 1);
    }
  });

  test("blocks are aligned, disjoint and inside the pool, and freed blocks are reused first", () => {
    const property = fc.property(generateSteps(8192), (steps) => {
      resetHeap();
      const live = [];
      const freeOffsets = new Map();
      for (const [stepIndex, { bytes, freeIndex }] of steps.entries()) {
        if (bytes !== undefined) {
          const block = heap.allocate(bytes);
          const range = { offset: 4 * block, bytes: GRANULE_BYTES << getSizeClass(bytes) };
          const reusable = freeOffsets.getOrInsert(range.bytes, new Set());
          if (reusable.size > 0) assert.ok(reusable.delete(range.offset));
          assert.equal(range.offset % GRANULE_BYTES, 0);
          assert.ok(range.offset >= POOL_START_BYTES && range.offset + range.bytes <= heap.arenaStart);
          assertDisjoint(range, live);
          const contents = new Int32Array(heap.buffer, range.offset, range.bytes / 4).fill(stepIndex);
          live.push({ ...range, requestedBytes: bytes, contents, stepIndex });
        } else if (live.length > 0) {
          const [freed] = live.splice(freeIndex % live.length, 1);
          assert.ok(freed.contents.every((value) => value === freed.stepIndex));
          heap.free(freed.offset / 4, freed.requestedBytes);
          freeOffsets.get(freed.bytes).add(freed.offset);
        }
      }
    });
    fc.assert(property, PROPERTY_OPTIONS);
  });

  test("allocateZeroed clears a reused block", () => {
    resetHeap();
    const block = heap.allocate(256);
    heap.int32.fill(-1, block, block + 64);
    heap.free(block, 256);
    assert.equal(heap.allocateZeroed(253), block);
    assert.deepEqual([...heap.int32.subarray(block, block + 64)], Array(64).fill(0));
  });

  test("exhaustion throws ERR_NO_MEM and leaves the pool usable", () => {
    resetHeap();
    for (const bytes of [heap.arenaStart, 2 ** 32 + 1]) {
      assert.throws(() => heap.allocate(bytes), { code: "ERR_NO_MEM" });
    }
    const blockCount = (heap.arenaStart - POOL_START_BYTES) / GRANULE_BYTES;
    const blocks = Array.from({ length: blockCount }, () => heap.allocate(GRANULE_BYTES));
    assert.equal(4 * heap.int32[POOL_TOP], heap.arenaStart);
    assert.throws(() => heap.allocate(1), { code: "ERR_NO_MEM" });
    heap.free(blocks[7], GRANULE_BYTES);
    assert.equal(heap.allocate(1), blocks[7]);
  });
});

describe("arena", () => {
  test("the free extents are exactly the gaps between allocations, in every segment", () => {
    const property = fc.property(generateSteps(ARENA_CAPACITY_BYTES / 3), (steps) => {
      const arena = createArena();
      freeAllocation(arena, arena.allocate(1));
      const segments = [EMPTY_ARENA_EXTENT];
      const live = [];
      for (const { bytes, freeIndex } of steps) {
        if (bytes !== undefined) {
          let allocation = arena.allocate(bytes);
          if (allocation === undefined) {
            // The search is bounded within the request's own size class, but never misses a larger class.
            assert.ok(computeGaps(segments, live).every((gap) => gap.bytes < 2 * (bytes + GRANULE_BYTES)));
            const segment = segments.length;
            segments.push({ segment, offset: 0, bytes: 2 << 20 });
            allocation = arena.allocateFromNewSegment(segment, 2 << 20, bytes);
          }
          allocation = { ...allocation, bytes: arena.getBytes(allocation) };
          const { offset, bytes: segmentBytes } = segments[allocation.segment];
          assert.ok(allocation.offset >= offset && allocation.offset + allocation.bytes <= offset + segmentBytes);
          assert.equal(allocation.offset % GRANULE_BYTES, 0);
          assert.equal(allocation.bytes, Math.max(1, Math.ceil(bytes / GRANULE_BYTES)) * GRANULE_BYTES);
          assertDisjoint(allocation, live);
          live.push(allocation);
        } else if (live.length > 0) {
          freeAllocation(arena, live.splice(freeIndex % live.length, 1)[0]);
        }
        assert.deepEqual(getFreeExtents(), computeGaps(segments, live));
        assert.equal(
          arena.bytesInUse,
          live.reduce((sum, allocation) => sum + allocation.bytes, 0),
        );
      }
      for (const allocation of live) freeAllocation(arena, allocation);
      assert.deepEqual(getFreeExtents(), segments);
    });
    fc.assert(property, PROPERTY_OPTIONS);
  });

  test("a double free is rejected, even after the extent has been reused", () => {
    const arena = createArena();
    const first = arena.allocate(1000);
    assert.equal(arena.retire(first), true);
    assert.equal(arena.retire(first), false);
    arena.reclaim(first);
    assert.equal(arena.retire(first), false);
    const second = arena.allocate(1000);
    assert.equal(second.extent, first.extent);
    assert.equal(arena.retire(first), false);
    assert.equal(arena.bytesInUse, arena.getBytes(second));
  });

  test("a freed allocation accepts no new reference, and only its last reference reclaims it", () => {
    const arena = createArena();
    const allocation = arena.allocate(1000);
    assert.equal(arena.addReference(allocation), true);
    arena.retire(allocation);
    assert.equal(arena.addReference(allocation), false);
    assert.deepEqual([arena.removeReference(allocation), arena.removeReference(allocation)], [false, true]);
  });

  test("an exhausted arena has memory again only after reclaim", () => {
    const arena = createArena();
    assert.equal(arena.allocate(ARENA_CAPACITY_BYTES + 1), undefined);
    const allocation = arena.allocate(ARENA_CAPACITY_BYTES);
    assert.equal(arena.allocate(0), undefined);
    arena.retire(allocation);
    assert.equal(arena.allocate(0), undefined);
    arena.reclaim(allocation);
    assert.equal(arena.allocate(ARENA_CAPACITY_BYTES).offset, heap.arenaStart);
  });

  test("the heap is preferred to a better fit in another segment", () => {
    const arena = createArena();
    freeAllocation(arena, arena.allocateFromNewSegment(1, 1024, 1024));
    assert.equal(arena.allocate(1024).segment, HEAP_SEGMENT);
    arena.allocate(ARENA_CAPACITY_BYTES - 1024);
    assert.equal(arena.allocate(1024).segment, 1);
  });

  test("offsets in a segment can exceed 2^32", () => {
    const arena = createArena();
    arena.allocateFromNewSegment(1, 2 ** 34, 2 ** 33);
    const allocation = arena.allocate(2 ** 32);
    assert.deepEqual([allocation.segment, allocation.offset, arena.getBytes(allocation)], [1, 2 ** 33, 2 ** 32]);
  });

  test("reset zeroes everything that a job used in a full-size heap", () => {
    const reserved = Heap.reserve();
    reserved.initialize(RANK_COUNT);
    const bytes = 3 << 20;
    const { offset } = new Arena(reserved).allocate(bytes);
    const array = Buffer.from(reserved.buffer, offset, bytes).fill(1);
    const controlBytes = Buffer.from(reserved.buffer, 0, 4 * reserved.int32[POOL_TOP]);
    reserved.reset();
    for (const used of [array, controlBytes]) assert.ok(used.equals(Buffer.alloc(used.length)));
  });
});
