// The reduction operators, on two scalars and on two SIMD vectors. The op codes must match those of the TypeScript
// source (ops.ts). Callers pass a constant `op`, so the optimizer keeps only one branch of each function.

export const SUM = 0;
export const PROD = 1;
export const MIN = 2;
export const MAX = 3;
export const BAND = 4;
export const BOR = 5;
export const BXOR = 6;
export const LAND = 7;
export const LOR = 8;
export const LXOR = 9;
export const MINLOC = 10;
export const MAXLOC = 11;
export const REPLACE = 12;
export const NOOP = 13;
export const SWAP_IF_EQUAL = 14;

export function combineScalars<T extends number>(op: i32, left: T, right: T): T {
  if (op === SUM) return <T>(left + right);
  if (op === PROD) return <T>(left * right);
  if (op === MIN) return min<T>(left, right);
  if (op === MAX) return max<T>(left, right);
  if (isInteger<T>()) {
    if (op === BAND) return <T>(left & right);
    if (op === BOR) return <T>(left | right);
    if (op === BXOR) return <T>(left ^ right);
    if (op === LAND) return <T>(left !== 0 && right !== 0);
    if (op === LOR) return <T>(left !== 0 || right !== 0);
    if (op === LXOR) return <T>((left !== 0) !== (right !== 0));
  }
  return op === NOOP ? left : right;
}

export function combineVectors<T extends number>(op: i32, left: v128, right: v128): v128 {
  if (op === SUM) return v128.add<T>(left, right);
  if (op === PROD) return inline.always(multiplyVectors<T>(left, right));
  if (op === MIN || op === MAX) return inline.always(selectMinOrMax<T>(op, left, right));
  if (op === BAND) return v128.and(left, right);
  if (op === BOR) return v128.or(left, right);
  if (op === BXOR) return v128.xor(left, right);
  const zero = v128.splat<T>(<T>0);
  const leftTrue = v128.ne<T>(left, zero);
  const rightTrue = v128.ne<T>(right, zero);
  const one = v128.splat<T>(<T>1);
  if (op === LAND) return v128.and(v128.and(leftTrue, rightTrue), one);
  if (op === LOR) return v128.and(v128.or(leftTrue, rightTrue), one);
  return v128.and(v128.xor(leftTrue, rightTrue), one);
}

function multiplyVectors<T extends number>(left: v128, right: v128): v128 {
  if (sizeof<T>() === 1) {
    // WebAssembly has no 8-bit vector multiply, so multiply the even and the odd bytes as 16-bit lanes.
    const even = v128.and(i16x8.mul(left, right), i16x8.splat(0xff));
    return v128.or(even, i16x8.shl(i16x8.mul(i16x8.shr_u(left, 8), i16x8.shr_u(right, 8)), 8));
  } else {
    return v128.mul<T>(left, right);
  }
}

function selectMinOrMax<T extends number>(op: i32, left: v128, right: v128): v128 {
  if (isFloat<T>()) {
    // The results for the two operand orders differ only for NaN and for zeros of opposite sign, and their bitwise OR
    // is then NaN or negative zero. On x64 this takes fewer instructions than WebAssembly's min and max.
    if (op === MIN) return v128.or(v128.pmin<T>(left, right), v128.pmin<T>(right, left));
    const forward = v128.pmax<T>(left, right);
    const reversed = v128.pmax<T>(right, left);
    return v128.xor(v128.or(forward, reversed), v128.and(v128.xor(forward, reversed), v128.splat<T>(<T>-0.0)));
  } else if (sizeof<T>() === 8) {
    // 64-bit integer lanes have no min or max and only a signed comparison, so unsigned values are biased first.
    const bias = i64x2.splat(isSigned<T>() ? 0 : i64.MIN_VALUE);
    const less = i64x2.lt_s(v128.xor(left, bias), v128.xor(right, bias));
    return op === MIN ? v128.bitselect(left, right, less) : v128.bitselect(right, left, less);
  } else {
    return op === MIN ? v128.min<T>(left, right) : v128.max<T>(left, right);
  }
}
