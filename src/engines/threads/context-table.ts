// The table through which the members of a new context find its shared entry without waiting for one another. The first
// member to attach inserts the entry, and the last unlinks it. The entry holds the context's id, which is never reused,
// so that an unmatched message cannot match on a later context. It also owns the collective slots until all members
// have detached. All updates are made under CONTEXT_TABLE_LOCK.

import {
  CACHE_LINE_PAIR_BYTES,
  CONTEXT_ID,
  CONTEXT_LEADER,
  CONTEXT_NEXT,
  CONTEXT_PARENT_ID,
  CONTEXT_REF_COUNT,
  CONTEXT_SEQUENCE,
  CONTEXT_SLOTS,
  CONTEXT_SLOTS_BYTES,
  CONTEXT_TABLE_BUCKET_COUNT,
  CONTEXT_TABLE_BUCKETS,
  CONTEXT_TABLE_LAST_ID,
  CONTEXT_TABLE_LOCK,
  CONTEXT_UNATTACHED_COUNT,
} from "../../shm/heap-layout.ts";
import { heap, heapFloat64, heapInt32 } from "../../shm/thread-heap.ts";

export const WORLD_ID = 0;
export const SELF_ID = 1;

/**
 * Returns the word index of the entry with the key (`parentId`, `serial`, `leader`). Each of the `size` members calls
 * this once. `leader` distinguishes the contexts that one call of `split` creates.
 */
export function attachContext(parentId: number, serial: number, leader: number, size: number): number {
  const hash = Math.imul(parentId, 0x2545_f491) + Math.imul(leader, 0x3c6e_f373) + serial;
  const hasSameKey = (contextEntry: number): boolean =>
    heapFloat64[(contextEntry + CONTEXT_PARENT_ID) >> 1] === parentId &&
    heapInt32[contextEntry + CONTEXT_SEQUENCE] === serial &&
    heapInt32[contextEntry + CONTEXT_LEADER] === leader;
  return heap.withLock(CONTEXT_TABLE_LOCK, () => {
    let link = CONTEXT_TABLE_BUCKETS + (hash & (CONTEXT_TABLE_BUCKET_COUNT - 1));
    while (heapInt32[link] !== 0 && !hasSameKey(heapInt32[link])) link = heapInt32[link] + CONTEXT_NEXT;
    if (heapInt32[link] === 0) {
      const created = heap.allocateZeroed(CACHE_LINE_PAIR_BYTES);
      heapFloat64[(created + CONTEXT_PARENT_ID) >> 1] = parentId;
      heapFloat64[(created + CONTEXT_ID) >> 1] = SELF_ID + ++heapFloat64[CONTEXT_TABLE_LAST_ID >> 1];
      heapInt32[created + CONTEXT_SEQUENCE] = serial;
      heapInt32[created + CONTEXT_LEADER] = leader;
      heapInt32[created + CONTEXT_UNATTACHED_COUNT] = size;
      heapInt32[created + CONTEXT_REF_COUNT] = size;
      heapInt32[link] = created;
    }
    const contextEntry = heapInt32[link];
    if (--heapInt32[contextEntry + CONTEXT_UNATTACHED_COUNT] === 0)
      heapInt32[link] = heapInt32[contextEntry + CONTEXT_NEXT];
    return contextEntry;
  });
}

export function getContextId(contextEntry: number): number {
  const id = heapFloat64[(contextEntry + CONTEXT_ID) >> 1];
  // `| 0` gives V8 a small integer where possible: a heap-allocated number would slow down every match.
  return id < 2 ** 28 ? id | 0 : id;
}

/** Returns the context's slot block. The first caller allocates it and runs `initialize` before releasing the lock. */
export function getOrCreateSlotBlock(
  contextEntry: number,
  bytes: number,
  initialize: (slotBlock: number) => void,
): number {
  return heap.withLock(CONTEXT_TABLE_LOCK, () => {
    if (heapInt32[contextEntry + CONTEXT_SLOTS] === 0) {
      heapInt32[contextEntry + CONTEXT_SLOTS] = heap.allocate(bytes);
      heapInt32[contextEntry + CONTEXT_SLOTS_BYTES] = bytes;
      initialize(heapInt32[contextEntry + CONTEXT_SLOTS]);
    }
    return heapInt32[contextEntry + CONTEXT_SLOTS];
  });
}

export function hasSlotBlock(contextEntry: number): boolean {
  return heapInt32[contextEntry + CONTEXT_SLOTS] !== 0;
}

/** Drops one member's reference. The last member frees the entry and the slot block. */
export function detachContext(contextEntry: number): void {
  heap.withLock(CONTEXT_TABLE_LOCK, () => {
    if (--heapInt32[contextEntry + CONTEXT_REF_COUNT] !== 0) return;
    if (hasSlotBlock(contextEntry))
      heap.free(heapInt32[contextEntry + CONTEXT_SLOTS], heapInt32[contextEntry + CONTEXT_SLOTS_BYTES]);
    heap.free(contextEntry, CACHE_LINE_PAIR_BYTES);
  });
}
