// The reduction loops, which set out[i] to op(left[i], right[i]). `out` may be the same array as either operand.

import {
  BAND,
  BOR,
  BXOR,
  combineScalars,
  combineVectors,
  LAND,
  LOR,
  LXOR,
  MAX,
  MAXLOC,
  MIN,
  MINLOC,
  PROD,
  REPLACE,
  SUM,
} from "./operators";

/** Storing after each pair of loads is faster than grouping the loads and the stores. */
function reduce128Bytes<T extends number>(op: i32, out: usize, left: usize, right: usize): void {
  v128.store(out, inline.always(combineVectors<T>(op, v128.load(left, 0), v128.load(right, 0))), 0);
  v128.store(out, inline.always(combineVectors<T>(op, v128.load(left, 16), v128.load(right, 16))), 16);
  v128.store(out, inline.always(combineVectors<T>(op, v128.load(left, 32), v128.load(right, 32))), 32);
  v128.store(out, inline.always(combineVectors<T>(op, v128.load(left, 48), v128.load(right, 48))), 48);
  v128.store(out, inline.always(combineVectors<T>(op, v128.load(left, 64), v128.load(right, 64))), 64);
  v128.store(out, inline.always(combineVectors<T>(op, v128.load(left, 80), v128.load(right, 80))), 80);
  v128.store(out, inline.always(combineVectors<T>(op, v128.load(left, 96), v128.load(right, 96))), 96);
  v128.store(out, inline.always(combineVectors<T>(op, v128.load(left, 112), v128.load(right, 112))), 112);
}

function reduceElementwise<T extends number>(op: i32, out: usize, left: usize, right: usize, byteCount: usize): void {
  for (const end = out + (byteCount & ~127); out !== end; out += 128, left += 128, right += 128) {
    inline.always(reduce128Bytes<T>(op, out, left, right));
  }
  for (const end = out + (byteCount & 112); out !== end; out += 16, left += 16, right += 16) {
    v128.store(out, inline.always(combineVectors<T>(op, v128.load(left), v128.load(right))));
  }
  for (let offset: usize = 0; offset < (byteCount & 15); offset += sizeof<T>()) {
    store<T>(out + offset, inline.always(combineScalars<T>(op, load<T>(left + offset), load<T>(right + offset))));
  }
}

/** MINLOC and MAXLOC over (value, index) pairs. Selects a NaN over any number, and the lower index on a tie. */
function reduceValueIndexPairs<T extends number>(
  op: i32,
  out: usize,
  left: usize,
  right: usize,
  byteCount: usize,
): void {
  const elementBytes = sizeof<T>();
  for (let offset: usize = 0; offset < byteCount; offset += 2 * elementBytes) {
    const leftValue = load<T>(left + offset);
    const rightValue = load<T>(right + offset);
    const isTie = leftValue === rightValue || (isNaN<T>(leftValue) && isNaN<T>(rightValue));
    const isLeftBetter = isNaN<T>(leftValue) || (op === MINLOC ? leftValue < rightValue : leftValue > rightValue);
    const selected = (
      isTie
        ? load<T>(left + offset + elementBytes) < load<T>(right + offset + elementBytes)
        : isLeftBetter
    )
      ? left
      : right;
    store<T>(out + offset, load<T>(selected + offset));
    store<T>(out + offset + elementBytes, load<T>(selected + offset + elementBytes));
  }
}

export function reduceArrays<T extends number>(op: i32, out: usize, left: usize, right: usize, byteCount: usize): void {
  if (op === SUM) inline.always(reduceElementwise<T>(SUM, out, left, right, byteCount));
  else if (op === MAX) inline.always(reduceElementwise<T>(MAX, out, left, right, byteCount));
  else if (op === MIN) inline.always(reduceElementwise<T>(MIN, out, left, right, byteCount));
  else if (op === PROD) inline.always(reduceElementwise<T>(PROD, out, left, right, byteCount));
  else if (op === REPLACE) memory.copy(out, right, byteCount);
  else if (op === MINLOC || op === MAXLOC) reduceValueIndexPairs<T>(op, out, left, right, byteCount);
  else if (isInteger<T>()) {
    if (op === BAND) inline.always(reduceElementwise<T>(BAND, out, left, right, byteCount));
    else if (op === BOR) inline.always(reduceElementwise<T>(BOR, out, left, right, byteCount));
    else if (op === BXOR) inline.always(reduceElementwise<T>(BXOR, out, left, right, byteCount));
    else if (op === LAND) inline.always(reduceElementwise<T>(LAND, out, left, right, byteCount));
    else if (op === LOR) inline.always(reduceElementwise<T>(LOR, out, left, right, byteCount));
    else if (op === LXOR) inline.always(reduceElementwise<T>(LXOR, out, left, right, byteCount));
  }
}
