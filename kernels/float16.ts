// Half precision (IEEE 754 binary16). WebAssembly has no such type, so elements are widened to f32 and narrowed again.
// A sum or product of two elements is still correctly rounded, because f32 has at least 2 * 11 + 2 significand bits.

import { combineVectors, MAX, MIN, PROD, REPLACE, SUM } from "./operators";

/** The differences between f32 and half precision in significand bits, and in exponent bias as an f32 bit pattern. */
const SIGNIFICAND_SHIFT = 13;
const BIAS_DIFFERENCE = (127 - 15) << 23;

const HALF_MIN_NORMAL = 0x0400;
const HALF_INFINITY = 0x7c00;
const HALF_NAN = 0x7e00;
const HALF_SIGN = 0x8000;

/** The last significand bit of 0.5 in f32 is worth 2^-24, like that of a half-precision subnormal. */
const SUBNORMAL_OFFSET: f32 = 0.5;

/** Converts four half-precision values, zero-extended to 32 bits, to f32. Exact. */
function widenVector(halves: v128): v128 {
  const magnitude = v128.and(halves, i32x4.splat(HALF_SIGN - 1));
  const bias = i32x4.splat(BIAS_DIFFERENCE);
  // Infinity and NaN need the bias twice to reach the highest exponent.
  const extraBias = v128.and(bias, i32x4.gt_s(magnitude, i32x4.splat(HALF_INFINITY - 1)));
  const normal = i32x4.add(i32x4.add(i32x4.shl(magnitude, SIGNIFICAND_SHIFT), bias), extraBias);
  const offset = f32x4.splat(SUBNORMAL_OFFSET);
  const subnormal = f32x4.sub(v128.or(magnitude, offset), offset);
  const unsigned = v128.bitselect(subnormal, normal, i32x4.lt_s(magnitude, i32x4.splat(HALF_MIN_NORMAL)));
  return v128.or(unsigned, i32x4.shl(v128.xor(halves, magnitude), 16));
}

/**
 * Rounds four f32 values to half precision, ties to even, and zero-extends them to 32 bits. Every NaN becomes HALF_NAN,
 * because the sign and payload of a computed NaN differ between processors.
 */
function narrowVector(floats: v128): v128 {
  const magnitude = f32x4.abs(floats);
  // Adding just under half a unit in the last place, plus the last bit that is kept, carries exactly when rounding up.
  const lastBit = v128.and(i32x4.shr_u(magnitude, SIGNIFICAND_SHIFT), i32x4.splat(1));
  const increment = i32x4.add(lastBit, i32x4.splat((1 << (SIGNIFICAND_SHIFT - 1)) - 1 - BIAS_DIFFERENCE));
  const rounded = i32x4.shr_s(i32x4.add(magnitude, increment), SIGNIFICAND_SHIFT);
  const normal = i32x4.min_s(rounded, i32x4.splat(HALF_INFINITY));
  const offset = f32x4.splat(SUBNORMAL_OFFSET);
  const subnormal = i32x4.sub(f32x4.add(magnitude, offset), offset);
  const unsigned = v128.bitselect(subnormal, normal, i32x4.lt_s(rounded, i32x4.splat(HALF_MIN_NORMAL)));
  const signed = v128.or(unsigned, i32x4.shr_u(v128.xor(floats, magnitude), 16));
  return v128.bitselect(signed, i32x4.splat(HALF_NAN), f32x4.eq(floats, floats));
}

function loadVector(address: usize): v128 {
  return inline.always(widenVector(v128.load16x4_u(address)));
}

function storeVector(address: usize, floats: v128): void {
  const halves = inline.always(narrowVector(floats));
  v128.store64_lane(address, i16x8.narrow_i32x4_u(halves, halves), 0);
}

/** Returns the element at `address` in every lane. */
function loadElement(address: usize): v128 {
  return inline.always(widenVector(i32x4.splat(load<u16>(address))));
}

/** Stores lane 0 of `floats`. */
function storeElement(address: usize, floats: v128): void {
  v128.store16_lane(address, inline.always(narrowVector(floats)), 0);
}

/** Converts `count` half-precision elements to f32. */
export function widenFloat16(destination: usize, source: usize, count: usize): void {
  for (; count >= 4; count -= 4, destination += 16, source += 8)
    v128.store(destination, inline.always(loadVector(source)));
  for (; count > 0; count--, destination += 4, source += 2) v128.store32_lane(destination, loadElement(source), 0);
}

/** Rounds `count` f32 elements to half precision. */
export function narrowToFloat16(destination: usize, source: usize, count: usize): void {
  for (; count >= 4; count -= 4, destination += 8, source += 16)
    inline.always(storeVector(destination, v128.load(source)));
  for (; count > 0; count--, destination += 2, source += 4) storeElement(destination, v128.load32_splat(source));
}

function reduceElementwise(op: i32, out: usize, left: usize, right: usize, count: usize): void {
  for (; count >= 4; count -= 4, out += 8, left += 8, right += 8) {
    const leftVector = inline.always(loadVector(left));
    const rightVector = inline.always(loadVector(right));
    inline.always(storeVector(out, inline.always(combineVectors<f32>(op, leftVector, rightVector))));
  }
  for (; count > 0; count--, out += 2, left += 2, right += 2)
    storeElement(out, inline.always(combineVectors<f32>(op, loadElement(left), loadElement(right))));
}

/**
 * Sets `out` to `op(left, right)`, element by element. First copies `left` to `previousAddress`, unless that is 0.
 * `op` is an accumulate operation: collectives reduce arrays that have been widened.
 */
export function applyToFloat16Array(
  op: i32,
  out: usize,
  left: usize,
  right: usize,
  previousAddress: usize,
  byteCount: usize,
): void {
  if (previousAddress !== 0) memory.copy(previousAddress, left, byteCount);
  const count = byteCount >> 1;
  if (op === SUM) inline.always(reduceElementwise(SUM, out, left, right, count));
  else if (op === MAX) inline.always(reduceElementwise(MAX, out, left, right, count));
  else if (op === MIN) inline.always(reduceElementwise(MIN, out, left, right, count));
  else if (op === PROD) inline.always(reduceElementwise(PROD, out, left, right, count));
  else if (op === REPLACE) memory.copy(out, right, byteCount);
}
