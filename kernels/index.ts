// The WebAssembly kernels, in AssemblyScript: atomic accesses, copies and reductions on the shared heap. `wordIndex`,
// `lockIndex`, `storeIndex` and `loadIndex` count 32-bit words; every other location is a byte address.
// The module has no static data, so every thread can instantiate it over the same shared memory.

import { applyToFloat16Array } from "./float16";
import { combineScalars, NOOP, SWAP_IF_EQUAL } from "./operators";
import { reduceArrays } from "./reduce";

export { narrowToFloat16, widenFloat16 } from "./float16";

/** Imported from JavaScript. Delays a thread that has failed `attemptCount` times to acquire a spinlock. */
declare function backOff(attemptCount: i32): void;

export function loadWord(wordIndex: usize): i32 {
  return atomic.load<i32>(wordIndex << 2);
}

export function storeWord(wordIndex: usize, value: i32): void {
  atomic.store<i32>(wordIndex << 2, value);
}

export function addWord(wordIndex: usize, value: i32): i32 {
  return atomic.add<i32>(wordIndex << 2, value);
}

export function orWord(wordIndex: usize, bits: i32): i32 {
  return atomic.or<i32>(wordIndex << 2, bits);
}

export function exchangeWord(wordIndex: usize, value: i32): i32 {
  return atomic.xchg<i32>(wordIndex << 2, value);
}

export function compareExchangeWord(wordIndex: usize, expected: i32, value: i32): i32 {
  return atomic.cmpxchg<i32>(wordIndex << 2, expected, value);
}

/** An atomic store and then an atomic load. This is a full fence on x64 and ARM, and is cheaper than `atomic.fence`. */
export function storeThenLoad(storeIndex: usize, value: i32, loadIndex: usize): i32 {
  atomic.store<i32>(storeIndex << 2, value);
  return atomic.load<i32>(loadIndex << 2);
}

/** Polls the word until it differs from `oldValue`, at most `maxPolls` times. Returns the last value read. */
export function spinWhileEqual(wordIndex: usize, oldValue: i32, maxPolls: i32): i32 {
  let value = oldValue;
  for (; value === oldValue && maxPolls > 0; maxPolls--) value = atomic.load<i32>(wordIndex << 2);
  return value;
}

export function copyBytes(destination: usize, source: usize, byteCount: usize): void {
  memory.copy(destination, source, byteCount);
}

export function clearBytes(destination: usize, byteCount: usize): void {
  memory.fill(destination, 0, byteCount);
}

function copyStridedValues<T>(
  destination: usize,
  destinationStride: usize,
  source: usize,
  sourceStride: usize,
  rowCount: i32,
): void {
  for (; rowCount > 0; rowCount--, destination += destinationStride, source += sourceStride)
    store<T>(destination, load<T>(source));
}

/** Copies `rowCount` rows of `byteCount` bytes each. The strides are in bytes. */
export function copyByteRows(
  destination: usize,
  destinationStride: usize,
  source: usize,
  sourceStride: usize,
  byteCount: usize,
  rowCount: i32,
): void {
  if (byteCount === 8) copyStridedValues<u64>(destination, destinationStride, source, sourceStride, rowCount);
  else if (byteCount === 4) copyStridedValues<u32>(destination, destinationStride, source, sourceStride, rowCount);
  else if (byteCount === 16) copyStridedValues<v128>(destination, destinationStride, source, sourceStride, rowCount);
  else if (byteCount === 2) copyStridedValues<u16>(destination, destinationStride, source, sourceStride, rowCount);
  else if (byteCount === 1) copyStridedValues<u8>(destination, destinationStride, source, sourceStride, rowCount);
  else
    for (; rowCount > 0; rowCount--, destination += destinationStride, source += sourceStride)
      memory.copy(destination, source, byteCount);
}

function applyToElement<T extends number>(op: i32, out: usize, left: usize, right: T, expected: T): T {
  const previous = load<T>(left);
  if (op === SWAP_IF_EQUAL) {
    if (previous === expected) store<T>(out, right);
  } else if (op !== NOOP) {
    store<T>(out, inline.always(combineScalars<T>(op, previous, right)));
  }
  return previous;
}

/** Sets `out` to `op(left, right)`, element by element. First copies `left` to `previousAddress`, unless that is 0. */
function applyToArray<T extends number>(
  op: i32,
  out: usize,
  left: usize,
  right: usize,
  previousAddress: usize,
  byteCount: usize,
): void {
  if (byteCount !== sizeof<T>()) {
    if (previousAddress !== 0) memory.copy(previousAddress, left, byteCount);
    reduceArrays<T>(op, out, left, right, byteCount);
    return;
  }
  const expected = op === SWAP_IF_EQUAL ? load<T>(previousAddress) : <T>0;
  const previous = inline.always(applyToElement<T>(op, out, left, load<T>(right), expected));
  if (previousAddress !== 0) store<T>(previousAddress, previous);
}

/** `type` is an index into `ELEMENT_TYPES` in the TypeScript source. */
function dispatchByType(
  type: i32,
  op: i32,
  out: usize,
  left: usize,
  right: usize,
  previousAddress: usize,
  byteCount: usize,
): void {
  if (type === 0) inline.always(applyToArray<f64>(op, out, left, right, previousAddress, byteCount));
  else if (type === 1) inline.always(applyToArray<i32>(op, out, left, right, previousAddress, byteCount));
  else if (type === 2) applyToArray<f32>(op, out, left, right, previousAddress, byteCount);
  else if (type === 3) applyToArray<u32>(op, out, left, right, previousAddress, byteCount);
  else if (type === 4) applyToArray<i64>(op, out, left, right, previousAddress, byteCount);
  else if (type === 5) applyToArray<u64>(op, out, left, right, previousAddress, byteCount);
  else if (type === 6) applyToArray<i16>(op, out, left, right, previousAddress, byteCount);
  else if (type === 7) applyToArray<u16>(op, out, left, right, previousAddress, byteCount);
  else if (type === 8) applyToArray<i8>(op, out, left, right, previousAddress, byteCount);
  else if (type === 11) applyToFloat16Array(op, out, left, right, previousAddress, byteCount);
  else applyToArray<u8>(op, out, left, right, previousAddress, byteCount);
}

/** Sets `out` to `op(left, right)`, element by element, without locking. */
export function combineBytes(type: i32, op: i32, out: usize, left: usize, right: usize, byteCount: usize): void {
  inline.always(dispatchByType(type, op, out, left, right, 0, byteCount));
}

function acquireSpinlock(lockIndex: usize): void {
  for (let attemptCount = 0; atomic.xchg<i32>(lockIndex << 2, 1) !== 0; attemptCount++) backOff(attemptCount);
}

/**
 * Sets `target` to `op(target, operand)` under the spinlock at `lockIndex`, and stores the previous contents at
 * `previousAddress` unless that is 0. For SWAP_IF_EQUAL, `previousAddress` holds the compare value on entry.
 */
export function updateBytes(
  type: i32,
  op: i32,
  lockIndex: usize,
  target: usize,
  operand: usize,
  previousAddress: usize,
  byteCount: usize,
): void {
  inline.always(acquireSpinlock(lockIndex));
  inline.always(dispatchByType(type, op, target, target, operand, previousAddress, byteCount));
  atomic.store<i32>(lockIndex << 2, 0);
}

/** Updates, in order, the `count` elements of `target` listed in the u32 array `indices`. The caller holds the locks. */
export function updateIndexed(
  type: i32,
  op: i32,
  elementBytes: usize,
  target: usize,
  indices: usize,
  operand: usize,
  previousAddress: usize,
  count: usize,
): void {
  for (let item: usize = 0; item < count; item++) {
    const element = target + <usize>load<u32>(indices + 4 * item) * elementBytes;
    inline.always(
      dispatchByType(
        type,
        op,
        element,
        element,
        operand + item * elementBytes,
        previousAddress === 0 ? 0 : previousAddress + item * elementBytes,
        elementBytes,
      ),
    );
  }
}

/** Passing values as f64 is exact for every element type except the 64-bit integers. */
function updateNumberAs<T extends number>(op: i32, lockIndex: usize, target: usize, value: f64, expected: f64): f64 {
  inline.always(acquireSpinlock(lockIndex));
  const previous = inline.always(applyToElement<T>(op, target, target, <T>value, <T>expected));
  atomic.store<i32>(lockIndex << 2, 0);
  return <f64>previous;
}

/**
 * Like `updateBytes`, for one element whose operand is passed by value. Returns the element's previous value. `type`
 * is neither half precision nor a 64-bit integer.
 */
export function updateNumber(type: i32, op: i32, lockIndex: usize, target: usize, value: f64, expected: f64): f64 {
  if (type === 0) return inline.always(updateNumberAs<f64>(op, lockIndex, target, value, expected));
  if (type === 1) return inline.always(updateNumberAs<i32>(op, lockIndex, target, value, expected));
  if (type === 2) return updateNumberAs<f32>(op, lockIndex, target, value, expected);
  if (type === 3) return updateNumberAs<u32>(op, lockIndex, target, value, expected);
  if (type === 6) return updateNumberAs<i16>(op, lockIndex, target, value, expected);
  if (type === 7) return updateNumberAs<u16>(op, lockIndex, target, value, expected);
  if (type === 8) return updateNumberAs<i8>(op, lockIndex, target, value, expected);
  return updateNumberAs<u8>(op, lockIndex, target, value, expected);
}
