// The element types of messages and windows: MPI's predefined datatypes, one for each typed array class.
/// <reference lib="es2025.float16" preserve="true" />

import { getThreadSingleton, specializeFunction } from "#platform";

/** Any typed array that the library can send. */
export type Numbers =
  | Int8Array
  | Uint8Array
  | Uint8ClampedArray
  | Int16Array
  | Uint16Array
  | Int32Array
  | Uint32Array
  | Float16Array
  | Float32Array
  | Float64Array
  | BigInt64Array
  | BigUint64Array;
/** One element of `A`: a number or a bigint. */
export type Scalar<A extends Numbers> = A[number];
/** The constructor of `A`, such as `Float64Array`. */
export type ArrayType<A extends Numbers> = { readonly prototype: A; readonly BYTES_PER_ELEMENT: number };
/** A typed array with the element type of `A`, over either an ArrayBuffer or a SharedArrayBuffer. */
export type Like<A extends Numbers> = NoInfer<
  A | Extract<Numbers, { [Symbol.toStringTag]: A[typeof Symbol.toStringTag] }>
>;

export type Value = number | bigint;

interface NumbersConstructor extends ArrayType<Numbers> {
  readonly name: string;
  new (length: number): Numbers;
  new (buffer: ArrayBufferLike, byteOffset: number, length: number): Numbers;
}

export interface ElementType {
  /** The index in `ELEMENT_TYPES`, and the kernels' code for the type. */
  readonly id: number;
  readonly name: string;
  readonly Array: NumbersConstructor;
  /** Bytes per element. */
  readonly size: number;
  readonly family: "float" | "integer" | "bigint" | "clamped";
  /** Returns the length of `array`, or -1 if it has been freed or detached. */
  readonly getLength: (array: Numbers) => number;
  /**
   * A fast path: returns the length of `value` if it is a nonempty array of this type and this realm, and -1 otherwise.
   */
  readonly getLengthIfInstance: (value: unknown) => number;
  /** Whether an element can hold `value`. A floating-point type may round it. */
  readonly canRepresent: (value: unknown) => boolean;
}

/** A property that only freed arrays have, through their prototype; see freed-arrays.ts. */
export const FREED = Symbol.for("mpi4ts.freed");

type TypeChecks = Pick<ElementType, "getLength" | "getLengthIfInstance" | "canRepresent">;

/** Compiled once per element type by `specializeFunction`, so it may use only its parameters and globals. */
function createTypeChecks(
  freedKey: symbol,
  type: NumbersConstructor,
  family: ElementType["family"],
  min: number,
  max: number,
): TypeChecks {
  const wrap = min < 0 ? BigInt.asIntN : BigInt.asUintN;
  return {
    getLength: (array) =>
      (array as unknown as Record<symbol, true>)[freedKey] === true
        ? -1
        : array.length || ((array.buffer as ArrayBuffer).detached ? -1 : 0),
    getLengthIfInstance: (value) => (value instanceof type && ArrayBuffer.isView(value) ? value.length || -1 : -1),
    canRepresent:
      family === "float"
        ? (value) => typeof value === "number"
        : family === "bigint"
          ? (value) => typeof value === "bigint" && value === wrap(64, value)
          : (value) => Number.isInteger(value) && (value as number) >= min && (value as number) <= max,
  };
}

type ElementTypeRow = [array: unknown, family: ElementType["family"], isSigned: boolean, name?: string];

/** The order is that of the type ids, which have 4 bits in packet headers and call signatures. */
const ROWS: readonly ElementTypeRow[] = [
  [Float64Array, "float", true],
  [Int32Array, "integer", true],
  [Float32Array, "float", true],
  [Uint32Array, "integer", false],
  [BigInt64Array, "bigint", true],
  [BigUint64Array, "bigint", false],
  [Int16Array, "integer", true],
  [Uint16Array, "integer", false],
  [Int8Array, "integer", true],
  [Uint8Array, "integer", false],
  [Uint8ClampedArray, "clamped", false],
  [Float16Array, "float", true],
  [Uint8Array, "integer", false, "object"],
];

function createElementTypes(): ElementType[] {
  const checkFactories = specializeFunction(createTypeChecks, ROWS.length);
  return ROWS.map(([array, family, isSigned, name], id) => {
    const type = array as NumbersConstructor;
    const size = type.BYTES_PER_ELEMENT;
    const valueCount = 2 ** (8 * size);
    const min = isSigned ? -valueCount / 2 : 0;
    const checks = checkFactories[id](FREED, type, family, min, min + valueCount - 1);
    return { id, name: name ?? type.name, Array: type, size, family, ...checks };
  });
}

export const ELEMENT_TYPES: readonly ElementType[] = getThreadSingleton("elementTypes", createElementTypes);
export const [FLOAT64, INT32, FLOAT32, UINT32, INT64, UINT64, INT16, UINT16, INT8, UINT8, CLAMPED] = ELEMENT_TYPES;
export const FLOAT16 = ELEMENT_TYPES[11];
/** The bytes of a serialized object, which no typed receive may match. */
export const OBJECT = ELEMENT_TYPES[12];

// V8 compiles this getter to a test of the array's element type that needs no type feedback.
const getTypedArrayName = Object.getOwnPropertyDescriptor(
  Object.getPrototypeOf(Int8Array.prototype),
  Symbol.toStringTag,
)?.get as (this: unknown) => string | undefined;

export function getElementType(value: unknown): ElementType | undefined {
  const name = getTypedArrayName.call(value);
  return name === "Float64Array" ? FLOAT64 : name === "Int32Array" ? INT32 : getElementTypeByName(name);
}

export function getElementTypeByName(name: unknown): ElementType | undefined {
  // biome-ignore format: a table
  switch (name) {
    case "Float32Array": return FLOAT32;
    case "Uint8Array": return UINT8;
    case "Uint32Array": return UINT32;
    case "BigInt64Array": return INT64;
    case "BigUint64Array": return UINT64;
    case "Int16Array": return INT16;
    case "Uint16Array": return UINT16;
    case "Int8Array": return INT8;
    case "Uint8ClampedArray": return CLAMPED;
    case "Float16Array": return FLOAT16;
    case "Float64Array": return FLOAT64;
    case "Int32Array": return INT32;
    default: return undefined;
  }
}
