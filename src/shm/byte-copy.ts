// Copies to and from arrays outside the heap, which the kernels cannot access. `TypedArray.prototype.set` would copy
// shared memory one word, or even one byte, at a time. The caller has checked that the arrays are long enough.

import { type ByteCopier, createByteCopier } from "#platform";
import { type ElementType, getElementType, type Numbers } from "../core/element-types.ts";
import { shouldSample } from "./segments.ts";
import { heap } from "./thread-heap.ts";

const MAX_VIEWS_PER_ARRAY = 64;

/** `Buffer.fill`, with the source as its pattern, is the only Node API that calls memcpy between any two buffers. */
function copyWithFill(to: ArrayBufferView, from: ArrayBufferView, bytes: number): void {
  Buffer.from(to.buffer, to.byteOffset, bytes).fill(from as Uint8Array);
}

const fallbackCopier: ByteCopier = {
  copy: copyWithFill,
  write: (address, from, bytes) => copyWithFill(new Uint8Array(heap.buffer, address, bytes), from, bytes),
  read: (to, address, bytes) => copyWithFill(to, new Uint8Array(heap.buffer, address, bytes), bytes),
};

let copier: ByteCopier | undefined;

export function getHeapCopier(): ByteCopier {
  copier ??= createByteCopier(heap.buffer) ?? fallbackCopier;
  return copier;
}

const viewCache = new WeakMap<Numbers, Map<number, Uint8Array>>();

/**
 * Returns a view of at least `bytes` bytes of `array`, from the element `offset`. Views are cached, because creating
 * one costs as much as copying 8 KiB.
 */
export function getByteView(type: ElementType, array: Numbers, offset: number, bytes: number): Numbers {
  // The copy does not check bounds, and an array with a replaced prototype can appear to have a wider element type.
  if (offset === 0 && getElementType(array)?.size === type.size) return array;
  const viewsByOffset = viewCache.get(array);
  const cachedView = viewsByOffset?.get(offset);
  if (cachedView !== undefined && cachedView.length >= bytes) return cachedView;
  const view = new Uint8Array(array.buffer, array.byteOffset + offset * type.size, bytes);
  if (viewsByOffset === undefined) {
    if (shouldSample()) viewCache.set(array, new Map([[offset, view]]));
  } else if (cachedView !== undefined || viewsByOffset.size < MAX_VIEWS_PER_ARRAY) {
    viewsByOffset.set(offset, view);
  }
  return view;
}
