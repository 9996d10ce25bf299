// Short copies of doubles between the heap and non-shared arrays. If V8 does not know that memory is shared, `set` is
// one memmove, at a third of the cost of a koffi call. This module therefore aliases the heap with ArrayBuffers.

import { createUnsharedView } from "#platform";
import { heap } from "./thread-heap.ts";

/**
 * In elements. Bounded because the other array may be shared, in which case `set` copies one word at a time. Only
 * Float64Array qualifies, because narrower types might be copied one byte at a time.
 */
export const MAX_SET_LENGTH = 256;
const PAGE_SHIFT = 18;
const PAGE_BYTES = 1 << PAGE_SHIFT;
/** V8 counts the pages as external memory, and would collect garbage less often if they covered the heap. */
const MAX_PAGES = 32;

interface Page {
  readonly buffer: ArrayBuffer;
  readonly doubles: Float64Array;
}

const pages = new Map<number, Page | undefined>();
const { set } = Float64Array.prototype;
const getIntrinsicLength = Object.getOwnPropertyDescriptor(Object.getPrototypeOf(Float64Array.prototype), "length")
  ?.get as (this: Float64Array) => number;

function findPage(address: number): Page | undefined {
  const index = address >>> PAGE_SHIFT;
  return pages.get(index) ?? (pages.size === MAX_PAGES || pages.has(index) ? undefined : addPage(index));
}

/** Each page overlaps the next by MAX_SET_LENGTH elements, so that no copy spans two pages. */
function addPage(index: number): Page | undefined {
  const start = index * PAGE_BYTES;
  const buffer = createUnsharedView(
    heap.buffer,
    start,
    Math.min(PAGE_BYTES + 8 * MAX_SET_LENGTH, heap.buffer.byteLength - start),
  );
  const page = buffer && { buffer, doubles: new Float64Array(buffer) };
  pages.set(index, page);
  return page;
}

/**
 * Returns false, having copied nothing, if the length of `from` is not `count` or no page is available for `address`.
 */
export function setInHeap(address: number, from: Float64Array, count: number): boolean {
  const page = getIntrinsicLength.call(from) === count ? findPage(address) : undefined;
  page?.doubles.set(from, (address & (PAGE_BYTES - 1)) >> 3);
  return page !== undefined;
}

export function setFromHeap(to: Float64Array, offset: number, address: number, count: number): boolean {
  const page = findPage(address);
  if (page) set.call(to, new Float64Array(page.buffer, address & (PAGE_BYTES - 1), count), offset);
  return page !== undefined;
}
