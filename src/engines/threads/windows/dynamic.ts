// Dynamic windows (MPI_Win_create_dynamic). `attach` assigns indices in increasing order and never reuses them, so a
// rank's attachment table stays sorted and an index of detached memory stays invalid. An origin searches the target's
// table itself, under ATTACHED_LOCK, and caches the last entry that it found.

import type { Numbers } from "../../../core/element-types.ts";
import { createRankArray } from "../../../core/rank-array.ts";
import type { DynamicWindow } from "../../../core/window.ts";
import {
  ATTACHED_CAPACITY,
  ATTACHED_COUNT,
  ATTACHED_DETACH_COUNT,
  ATTACHED_LOCK,
  ATTACHED_NEXT_INDEX,
  ATTACHED_TABLE,
  ATTACHMENT_FIELDS,
  ATTACHMENT_INDEX,
  ATTACHMENT_LENGTH,
  ATTACHMENT_OFFSET,
  ATTACHMENT_SEGMENT,
} from "../../../shm/heap-layout.ts";
import { findSegment, getOffsetInSegment, registerSegment, unregisterSegment } from "../../../shm/segments.ts";
import {
  acquireSpinlock,
  addWord,
  heap,
  heapFloat64,
  heapInt32,
  loadWord,
  releaseSpinlock,
} from "../../../shm/thread-heap.ts";
import { Target } from "./target.ts";
import { ThreadWindow } from "./window.ts";

const ENTRY_BYTES = 8 * ATTACHMENT_FIELDS;
/**
 * The number of unused indices between two attachments, so that an overrun of one is not a valid access to the next.
 */
const INDEX_GAP = 1 << 20;

interface Attachment {
  readonly index: number;
  readonly length: number;
  /** The target's ATTACHED_DETACHES when the entry was read. Any later `detach` invalidates the cached entry. */
  readonly detachCount: number;
}

/** Returns the index in `heapFloat64` of entry number `position` in the attachment table of `block`. */
function getEntryIndex(block: number, position: number): number {
  return (heapInt32[block + ATTACHED_TABLE] >> 1) + position * ATTACHMENT_FIELDS;
}

/** Returns the position of the last entry that starts at or before `index`, or -1. */
function searchTable(block: number, index: number): number {
  let low = -1;
  for (let high = heapInt32[block + ATTACHED_COUNT] - 1; low < high;) {
    const middle = (low + high + 1) >> 1;
    if (heapFloat64[getEntryIndex(block, middle) + ATTACHMENT_INDEX] <= index) low = middle;
    else high = middle - 1;
  }
  return low;
}

function getRangeKey({ byteOffset, length }: Numbers): string {
  return `${byteOffset}+${length}`;
}

function growTable(block: number): void {
  const capacity = heapInt32[block + ATTACHED_CAPACITY];
  const table = heap.allocate(Math.max(4, 2 * capacity) * ENTRY_BYTES);
  heapFloat64.copyWithin(table >> 1, getEntryIndex(block, 0), getEntryIndex(block, capacity));
  if (capacity !== 0) heap.free(heapInt32[block + ATTACHED_TABLE], capacity * ENTRY_BYTES);
  heapInt32[block + ATTACHED_TABLE] = table;
  heapInt32[block + ATTACHED_CAPACITY] = Math.max(4, 2 * capacity);
}

export class DynamicThreadWindow extends ThreadWindow implements DynamicWindow {
  /** By rank, the attachment that `targets[rank]` currently maps. */
  private readonly cachedAttachments = createRankArray<Attachment | undefined>(this.lengths.length, undefined);
  /** The first index of each array that this thread attached, by buffer and `getRangeKey`. */
  private readonly attachedIndices = new WeakMap<ArrayBufferLike, Map<string, number>>();

  private get block(): number {
    return this.ranks.blocks[this.context.rank];
  }

  attach(memory: Numbers): number {
    const { block } = this;
    const { segment, offset } = registerSegment(memory);
    const index = heap.withLock(block + ATTACHED_LOCK, () => {
      if (heapInt32[block + ATTACHED_COUNT] === heapInt32[block + ATTACHED_CAPACITY]) growTable(block);
      const firstIndex = heapFloat64[(block + ATTACHED_NEXT_INDEX) >> 1] + INDEX_GAP;
      const entry = getEntryIndex(block, heapInt32[block + ATTACHED_COUNT]++);
      heapFloat64[(block + ATTACHED_NEXT_INDEX) >> 1] = firstIndex + memory.length;
      heapFloat64[entry + ATTACHMENT_INDEX] = firstIndex;
      heapFloat64[entry + ATTACHMENT_LENGTH] = memory.length;
      heapFloat64[entry + ATTACHMENT_SEGMENT] = segment;
      heapFloat64[entry + ATTACHMENT_OFFSET] = offset;
      return firstIndex;
    });
    this.attachedIndices.getOrInsertComputed(memory.buffer, () => new Map()).set(getRangeKey(memory), index);
    return index;
  }

  detach(memory: Numbers): boolean {
    const { block } = this;
    const index = this.attachedIndices.get(memory.buffer)?.get(getRangeKey(memory));
    const segment = heap.withLock(block + ATTACHED_LOCK, () => {
      const position = index === undefined ? this.findPosition(memory) : searchTable(block, index);
      const entry = getEntryIndex(block, position);
      if (position < 0 || (index !== undefined && heapFloat64[entry + ATTACHMENT_INDEX] !== index)) return undefined;
      const entrySegment = heapFloat64[entry + ATTACHMENT_SEGMENT];
      heapFloat64.copyWithin(
        entry,
        entry + ATTACHMENT_FIELDS,
        getEntryIndex(block, heapInt32[block + ATTACHED_COUNT]--),
      );
      addWord(block + ATTACHED_DETACH_COUNT, 1);
      return entrySegment;
    });
    this.attachedIndices.get(memory.buffer)?.delete(getRangeKey(memory));
    if (segment !== undefined) unregisterSegment(segment);
    return segment !== undefined;
  }

  /**
   * Finds an attachment by address, for when another thread attached `memory`. Object
   * identity cannot be used, since each thread has its own object for a user's SharedArrayBuffer.
   */
  private findPosition(memory: Numbers): number {
    const segment = findSegment(memory);
    for (let position = heapInt32[this.block + ATTACHED_COUNT] - 1; position >= 0; position--) {
      const entry = getEntryIndex(this.block, position);
      const isSameRange =
        heapFloat64[entry + ATTACHMENT_OFFSET] === getOffsetInSegment(memory) &&
        heapFloat64[entry + ATTACHMENT_LENGTH] === memory.length;
      if (isSameRange && heapFloat64[entry + ATTACHMENT_SEGMENT] === segment) return position;
    }
    return -1;
  }

  resolveIndex(target: number, index: number, span: number): number {
    const block = this.ranks.blocks[target];
    let attachment = this.cachedAttachments[target];
    const isStale = attachment === undefined || attachment.detachCount !== loadWord(block + ATTACHED_DETACH_COUNT);
    if (
      attachment === undefined ||
      isStale ||
      index < attachment.index ||
      index > attachment.index + attachment.length
    ) {
      attachment = this.loadAttachment(target, block, index);
    }
    return attachment !== undefined && index + span <= attachment.index + attachment.length
      ? index - attachment.index
      : -1;
  }

  private loadAttachment(target: number, block: number, index: number): Attachment | undefined {
    acquireSpinlock(block + ATTACHED_LOCK);
    const position = searchTable(block, index);
    const entry =
      position < 0 ? undefined : heapFloat64.slice(getEntryIndex(block, position), getEntryIndex(block, position + 1));
    const detachCount = heapInt32[block + ATTACHED_DETACH_COUNT];
    releaseSpinlock(block + ATTACHED_LOCK);
    if (entry === undefined) return undefined;
    const length = entry[ATTACHMENT_LENGTH];
    this.targets[target] = new Target(this.type, block, entry[ATTACHMENT_SEGMENT], entry[ATTACHMENT_OFFSET], length);
    this.cachedAttachments[target] = { index: entry[ATTACHMENT_INDEX], length, detachCount };
    return this.cachedAttachments[target];
  }

  protected override freeAttachments(): void {
    const { block } = this;
    const capacity = heapInt32[block + ATTACHED_CAPACITY];
    for (let position = 0; position < heapInt32[block + ATTACHED_COUNT]; position++) {
      unregisterSegment(heapFloat64[getEntryIndex(block, position) + ATTACHMENT_SEGMENT]);
    }
    if (capacity !== 0) heap.free(heapInt32[block + ATTACHED_TABLE], capacity * ENTRY_BYTES);
  }
}
