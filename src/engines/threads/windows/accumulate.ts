// Accumulates and atomic operations. A target's memory is divided into stripes, and every update of a stripe holds that
// stripe's spinlock. Any mix of operations is therefore atomic per element, while updates of distant elements run in
// parallel.

import { type ElementType, FLOAT16, type Numbers, type Value } from "../../../core/element-types.ts";
import { type Data, isRegion, type Layout } from "../../../core/layout.ts";
import { NOOP } from "../../../core/ops.ts";
import { TypemapCursor } from "../../../core/typemap.ts";
import { copiers, copyElements } from "../../../shm/element-copy.ts";
import { CACHE_LINE_PAIR_WORDS, STRIPE_COUNT } from "../../../shm/heap-layout.ts";
import { getHeapAddress } from "../../../shm/segments.ts";
import {
  acquireSpinlock,
  heap,
  releaseSpinlock,
  updateBytes,
  updateIndexed,
  updateNumber,
} from "../../../shm/thread-heap.ts";
import type { Target } from "./target.ts";

const STRIPE_SHIFT = 14;
const STRIPE_BYTES = 1 << STRIPE_SHIFT;

// This thread's scratch buffers, as byte addresses. The WebAssembly kernels cannot access memory outside the heap, so
// such operands and targets are copied here.
const scratch = 4 * heap.allocate(4 * STRIPE_BYTES);
const OPERAND = scratch;
const OLD_VALUES = scratch + STRIPE_BYTES;
const TARGET_COPY = scratch + 2 * STRIPE_BYTES;
const INDICES = scratch + 3 * STRIPE_BYTES;
const indices = new Uint32Array(heap.buffer, INDICES, 512);
/** An uncontended lock to pass to `updateBytes` when the caller already holds the stripe's lock. */
const PRIVATE_LOCK = (INDICES + indices.byteLength) / 4;
heap.int32[PRIVATE_LOCK] = 0;

/** Contiguous runs with fewer elements than this are updated through a list of indices. */
const MIN_RUN_LENGTH = 16;
const cursor = new TypemapCursor();

function getStripeLock(target: Target, offset: number): number {
  return target.stripeLocks + ((offset >> STRIPE_SHIFT) & (STRIPE_COUNT - 1)) * CACHE_LINE_PAIR_WORDS;
}

/**
 * Updates `count` elements in one stripe. The addresses are in bytes; `oldAddress` is 0 if the old values are not
 * needed.
 */
function updateWithinStripe(
  type: ElementType,
  op: number,
  target: Target,
  index: number,
  count: number,
  operandAddress: number,
  oldAddress: number,
): void {
  const offset = index * type.size;
  const lock = getStripeLock(target, offset);
  if (target.address < 0) updateOutsideHeap(type, op, target, index, count, operandAddress, oldAddress, lock);
  else updateBytes(type.id, op, lock, target.address + offset, operandAddress, oldAddress, count * type.size);
}

/** Returns the element's old value. Only COMPARE_AND_SWAP uses `expected`. */
export function updateElement(
  type: ElementType,
  op: number,
  target: Target,
  index: number,
  value: Value,
  expected: Value,
): Value {
  if (typeof value !== "number" || target.address < 0 || type === FLOAT16)
    return updateElementViaScratch(type, op, target, index, value, expected);
  const offset = index * type.size;
  return updateNumber(type.id, op, getStripeLock(target, offset), target.address + offset, value, expected as number);
}

function updateElementViaScratch(
  type: ElementType,
  op: number,
  target: Target,
  index: number,
  value: Value,
  expected: Value,
): Value {
  const { heapView, shift, read, write } = copiers[type.id];
  write(heapView, OPERAND >> shift, value);
  write(heapView, OLD_VALUES >> shift, expected);
  updateWithinStripe(type, op, target, index, 1, OPERAND, OLD_VALUES);
  return read(heapView, OLD_VALUES >> shift);
}

function updateOutsideHeap(
  type: ElementType,
  op: number,
  target: Target,
  index: number,
  count: number,
  operandAddress: number,
  oldAddress: number,
  lock: number,
): void {
  const copier = copiers[type.id];
  acquireSpinlock(lock);
  copier.copy(copier.heapView, TARGET_COPY >> copier.shift, target.array, index, count);
  updateBytes(type.id, op, PRIVATE_LOCK, TARGET_COPY, operandAddress, oldAddress, count * type.size);
  if (op !== NOOP) copier.copy(target.array, index, copier.heapView, TARGET_COPY >> copier.shift, count);
  releaseSpinlock(lock);
}

/** Updates `count` contiguous elements, one stripe at a time. */
function updateRun(
  type: ElementType,
  op: number,
  target: Target,
  index: number,
  count: number,
  operandAddress: number,
  oldAddress: number,
): void {
  const { shift } = copiers[type.id];
  const stripeLength = STRIPE_BYTES >> shift;
  for (let doneCount = 0; doneCount < count;) {
    const batchLength = Math.min(count - doneCount, stripeLength - ((index + doneCount) & (stripeLength - 1)));
    const doneBytes = doneCount * type.size;
    updateWithinStripe(
      type,
      op,
      target,
      index + doneCount,
      batchLength,
      operandAddress + doneBytes,
      oldAddress === 0 ? 0 : oldAddress + doneBytes,
    );
    doneCount += batchLength;
  }
}

/** The fast path: accumulates a contiguous array into contiguous elements, without fetching the old values. */
export function accumulateArray(
  type: ElementType,
  op: number,
  data: Numbers,
  count: number,
  target: Target,
  index: number,
): void {
  const copier = copiers[type.id];
  if (((index * type.size) & (STRIPE_BYTES - 1)) + count * type.size > STRIPE_BYTES) {
    accumulateData(type, op, data, null, count, target, index, undefined);
    return;
  }
  const address = copier.getCachedAddress(data);
  if (address === undefined) copier.copy(copier.heapView, OPERAND >> copier.shift, data, 0, count);
  updateWithinStripe(type, op, target, index, count, address ?? OPERAND, 0);
}

/** The general case. `data` is null for NOOP, and `into` is null unless the old values are fetched. */
export function accumulateData(
  type: ElementType,
  op: number,
  data: Data | null,
  into: Data | null,
  count: number,
  target: Target,
  index: number,
  layout: Layout | undefined,
): void {
  const copier = copiers[type.id];
  const { heapView, shift } = copier;
  const address = data === null || isRegion(data) ? -1 : (copier.getCachedAddress(data) ?? getHeapAddress(data));
  if (layout !== undefined && count !== 0) cursor.seek(layout.typemap, index, 0);
  const oldAddress = into === null ? 0 : OLD_VALUES;
  for (let doneCount = 0; doneCount < count; doneCount += STRIPE_BYTES >> shift) {
    const batchLength = Math.min(count - doneCount, STRIPE_BYTES >> shift);
    const operandAddress = address < 0 ? OPERAND : address + doneCount * type.size;
    if (address < 0 && data !== null) copyElements(type, heapView, OPERAND >> shift, data, doneCount, batchLength);
    if (layout === undefined) updateRun(type, op, target, index + doneCount, batchLength, operandAddress, oldAddress);
    else updateAtCursor(type, op, target, batchLength, operandAddress, oldAddress);
    if (into !== null) copyElements(type, into, doneCount, heapView, OLD_VALUES >> shift, batchLength);
  }
}

function updateAtCursor(
  type: ElementType,
  op: number,
  target: Target,
  count: number,
  operandAddress: number,
  oldAddress: number,
): void {
  for (let doneCount = 0; doneCount < count;) {
    const isScattered =
      cursor.contiguousCount < MIN_RUN_LENGTH && count - doneCount >= MIN_RUN_LENGTH && target.address >= 0;
    const batchLength = Math.min(isScattered ? indices.length : cursor.contiguousCount, count - doneCount);
    const doneBytes = doneCount * type.size;
    if (isScattered) {
      updateScattered(
        type,
        op,
        target,
        batchLength,
        operandAddress + doneBytes,
        oldAddress === 0 ? 0 : oldAddress + doneBytes,
      );
    } else {
      updateRun(
        type,
        op,
        target,
        cursor.index,
        batchLength,
        operandAddress + doneBytes,
        oldAddress === 0 ? 0 : oldAddress + doneBytes,
      );
      cursor.skip(batchLength, 1);
    }
    doneCount += batchLength;
  }
}

/**
 * Updates the next `count` elements at `cursor` while holding all stripe locks, which is cheaper than locking per
 * element. The locks are acquired in ascending order, so two threads cannot deadlock.
 */
function updateScattered(
  type: ElementType,
  op: number,
  target: Target,
  count: number,
  operandAddress: number,
  oldAddress: number,
): void {
  cursor.writeIndices(indices, count);
  for (let stripe = 0; stripe < STRIPE_COUNT; stripe++)
    acquireSpinlock(target.stripeLocks + stripe * CACHE_LINE_PAIR_WORDS);
  updateIndexed(type.id, op, type.size, target.address, INDICES, operandAddress, oldAddress, count);
  for (let stripe = 0; stripe < STRIPE_COUNT; stripe++)
    releaseSpinlock(target.stripeLocks + stripe * CACHE_LINE_PAIR_WORDS);
}
