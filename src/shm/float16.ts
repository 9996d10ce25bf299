// Conversions and arithmetic on half-precision elements in any memory. The kernels reach only the heap, so the elements
// pass through a scratch block in chunks.

import { FLOAT16, FLOAT32 } from "../core/element-types.ts";
import type { Data } from "../core/layout.ts";
import { copiers, copyElements } from "./element-copy.ts";
import { allocateBlock, combineBytes, freeBlock, narrowToFloat16, widenFloat16 } from "./thread-heap.ts";

const CHUNK_LENGTH = 4096;
/** One chunk of half-precision elements, followed by one chunk of either precision. */
const SCRATCH_BYTES = CHUNK_LENGTH * (FLOAT16.size + FLOAT32.size);

const heapFloat16 = copiers[FLOAT16.id].heapView;
const heapFloat32 = copiers[FLOAT32.id].heapView;

/** Calls `visit` for each chunk of `count` elements, with the byte addresses of the two parts of a scratch block. */
function forEachChunk(
  count: number,
  visit: (offset: number, length: number, firstAddress: number, secondAddress: number) => void,
): void {
  const block = allocateBlock(SCRATCH_BYTES);
  for (let offset = 0; offset < count; offset += CHUNK_LENGTH)
    visit(offset, Math.min(CHUNK_LENGTH, count - offset), 4 * block, 4 * block + CHUNK_LENGTH * FLOAT16.size);
  freeBlock(block, SCRATCH_BYTES);
}

export function widenElements(to: Data, toOffset: number, from: Data, fromOffset: number, count: number): void {
  forEachChunk(count, (offset, length, narrowAddress, wideAddress) => {
    copyElements(FLOAT16, heapFloat16, narrowAddress >> 1, from, fromOffset + offset, length);
    widenFloat16(wideAddress, narrowAddress, length);
    copyElements(FLOAT32, to, toOffset + offset, heapFloat32, wideAddress >> 2, length);
  });
}

export function narrowElements(to: Data, toOffset: number, from: Data, fromOffset: number, count: number): void {
  forEachChunk(count, (offset, length, narrowAddress, wideAddress) => {
    copyElements(FLOAT32, heapFloat32, wideAddress >> 2, from, fromOffset + offset, length);
    narrowToFloat16(narrowAddress, wideAddress, length);
    copyElements(FLOAT16, to, toOffset + offset, heapFloat16, narrowAddress >> 1, length);
  });
}

/** Sets `count` elements of `values` to `op(value, operand)`. `op` is the code of an accumulate operation. */
export function accumulateFloat16(
  op: number,
  values: Data,
  valueOffset: number,
  operands: Data,
  operandOffset: number,
  count: number,
): void {
  forEachChunk(count, (offset, length, valueAddress, operandAddress) => {
    copyElements(FLOAT16, heapFloat16, valueAddress >> 1, values, valueOffset + offset, length);
    copyElements(FLOAT16, heapFloat16, operandAddress >> 1, operands, operandOffset + offset, length);
    combineBytes(FLOAT16.id, op, valueAddress, valueAddress, operandAddress, length * FLOAT16.size);
    copyElements(FLOAT16, values, valueOffset + offset, heapFloat16, valueAddress >> 1, length);
  });
}
