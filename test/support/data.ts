// Element types, message lengths and reproducible array contents for the tests.
import { Random } from "./random.ts";

export const INTEGER_TYPES = [
  Int8Array,
  Uint8Array,
  Int16Array,
  Uint16Array,
  Int32Array,
  Uint32Array,
  BigInt64Array,
  BigUint64Array,
];
export const FLOAT_TYPES = [Float16Array, Float32Array, Float64Array];
export const ARITHMETIC_TYPES = [...INTEGER_TYPES, ...FLOAT_TYPES];
export const ELEMENT_TYPES = [...ARITHMETIC_TYPES, Uint8ClampedArray];

export const isBigIntType = (type) => type === BigInt64Array || type === BigUint64Array;
export const isFloatType = (type) => FLOAT_TYPES.includes(type);
export const toScalar = (type, n) => (isBigIntType(type) ? BigInt(n) : n);

export const range = (length) => Array.from({ length }, (_, i) => i);
export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

/** The sizes in bytes at which an engine may switch protocol or algorithm: 32 B, 64 B, ... 4 MiB. */
export const THRESHOLD_BYTES = range(18).map((i) => 32 << i);
/** A Float64Array length at which every engine uses its rendezvous protocol. */
export const LARGE_LENGTH = 600_000;

/** The lengths 0 and 1, and those just below, at and just above each threshold up to `maxBytes`. */
export function getBoundaryLengths(type, maxBytes = Infinity) {
  const lengths = THRESHOLD_BYTES.filter((bytes) => bytes <= maxBytes).map((bytes) => bytes / type.BYTES_PER_ELEMENT);
  return [0, 1, ...lengths.flatMap((length) => [length - 1, length, length + 1])];
}

// Long arrays repeat with this period, so that generating and modeling them is cheap. The period holds whole records of
// 2 or 4 elements, and its prime factor exposes a chunk that is copied to an offset that is wrong by a power of two.
export const PATTERN_PERIOD = 4 * 61;

export function tileArray(period, length) {
  const array = new period.constructor(length);
  array.set(period.subarray(0, length));
  for (let filled = period.length; filled < length; filled *= 2) array.copyWithin(filled, 0, filled);
  return array;
}

/** Returns any value of an integer type, or a float that can be summed in single precision without rounding. */
export function drawElement(type, random) {
  if (isFloatType(type)) return random.nextInt(2001) - 1000;
  if (isBigIntType(type)) return (BigInt(random.nextInt32()) << 32n) + BigInt(random.nextInt32());
  return type === Uint8ClampedArray ? random.nextInt(256) : random.nextInt32();
}

/** Returns a pseudorandom array that is identical on every rank that passes the same `seedParts`. */
export function createPattern(type, length, ...seedParts) {
  const random = new Random(...seedParts);
  const period = new type(Math.min(length, PATTERN_PERIOD)).map(() => drawElement(type, random));
  return tileArray(period, length);
}
