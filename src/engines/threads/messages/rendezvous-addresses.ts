// Address calculations on which the sender and the receiver of a rendezvous must agree.

import type { ElementType, Numbers } from "../../../core/element-types.ts";
import { HEAP_SEGMENT } from "../../../shm/arena.ts";
import { copiers } from "../../../shm/element-copy.ts";
import { CACHE_LINE_PAIR_BYTES } from "../../../shm/heap-layout.ts";
import { getHeapAddress, getOffsetInSegment, getSegmentBuffer } from "../../../shm/segments.ts";

/** The number of chunks in the ring buffer of a pipelined transfer. */
export const PIPELINE_CHUNK_COUNT = 4;
/** The final value of RENDEZVOUS_WRITTEN if the send buffer was detached before the sender had copied all of it. */
export const WRITE_FAILED = -1;

/** Returns the byte offset of `array[index]` in `segment`, which must contain `array`. */
export function getSegmentOffset(type: ElementType, array: Numbers, segment: number, index: number): number {
  return (segment === HEAP_SEGMENT ? getHeapAddress(array) : getOffsetInSegment(array)) + index * type.size;
}

/**
 * Returns a view that covers `span` elements from `byteOffset` in `segment`. `getViewIndex` gives the first one's
 * index.
 */
export function getSegmentView(type: ElementType, segment: number, byteOffset: number, span: number): Numbers {
  return segment === HEAP_SEGMENT
    ? copiers[type.id].heapView
    : new type.Array(getSegmentBuffer(segment), byteOffset, span);
}

export function getViewIndex(type: ElementType, segment: number, byteOffset: number): number {
  return segment === HEAP_SEGMENT ? byteOffset >>> copiers[type.id].shift : 0;
}

/**
 * Returns the index at which two ranks split a copy of `count` elements. The lower rank always copies the first half,
 * whichever rank sends, so that each half stays in the same core's cache.
 */
export function getSplitIndex(type: ElementType, count: number): number {
  const lineLength = CACHE_LINE_PAIR_BYTES / type.size;
  return Math.floor(count / 2 / lineLength) * lineLength;
}
