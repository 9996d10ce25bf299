// Reduction and accumulate operations (MPI_Op): their names, their codes, and the element types that each accepts.

import { getThreadSingleton } from "#platform";
import type { ElementType, Numbers } from "./element-types.ts";
import { formatValue, isCount, throwMpiError } from "./errors.ts";

type ArithmeticOp = "sum" | "prod" | "min" | "max";
/** The bitwise and logical operations are for integer types. Logical ones give 0 or 1. */
export type BuiltinOp = ArithmeticOp | "band" | "bor" | "bxor" | "land" | "lor" | "lxor";
/** A reduction operation. "minloc" and "maxloc" take interleaved (value, index) pairs. */
export type Op = BuiltinOp | "minloc" | "maxloc" | UserOp;
/** The operations that `accumulate`, `getAccumulate` and `fetchAndOp` can apply at the target. */
export type RmaOp = BuiltinOp | "replace" | "noop";
/** An operation from `defineOp`. */
export interface UserOp {
  readonly commutative: boolean;
}

type BuiltinOpFor<A> = A extends Uint8ClampedArray
  ? never
  : A extends Float16Array | Float32Array | Float64Array
    ? ArithmeticOp
    : BuiltinOp;
/** The reductions that are valid for arrays of type `A`. */
export type OpFor<A extends Numbers> = ArithmeticOp | NoInfer<BuiltinOpFor<A>> | "minloc" | "maxloc" | UserOp;
/** The one-sided operations that are valid for arrays of type `A`. */
export type RmaOpFor<A extends Numbers> = ArithmeticOp | NoInfer<BuiltinOpFor<A>> | "replace" | "noop";

/** An operation's code, here and in the kernels, is its index. */
// biome-ignore format: a table
export const OP_NAMES = [
  "sum", "prod", "min", "max", "band", "bor", "bxor", "land", "lor", "lxor",
  "minloc", "maxloc", "replace", "noop", "compareAndSwap", "user-defined op",
] as const;
export const BAND = 4;
export const LAND = 7;
const MINLOC = 10;
export const REPLACE = 12;
export const NOOP = 13;
export const COMPARE_AND_SWAP = 14;
const USER = 15;

const codesByName = new Map<unknown, number>(OP_NAMES.slice(0, COMPARE_AND_SWAP).map((name, code) => [name, code]));

/** A validated operation for collectives. It operates on complete records of `width` elements. */
class ReductionClass implements UserOp {
  readonly code: number;
  readonly width: number;
  readonly commutative: boolean;
  readonly combine: ((left: Numbers, right: Numbers) => void) | undefined;

  constructor(code: number, width: number, commutative: boolean, combine?: (left: Numbers, right: Numbers) => void) {
    this.code = code;
    this.width = width;
    this.commutative = commutative;
    this.combine = combine;
  }
}

export const Reduction: typeof ReductionClass = getThreadSingleton("Reduction", () => ReductionClass);
export type Reduction = ReductionClass;

const builtinReductions = OP_NAMES.slice(0, REPLACE).map((_, code) => new Reduction(code, code < MINLOC ? 1 : 2, true));

/**
 * Creates a user-defined reduction operation, as `MPI_Op_create`. It need not be freed. Local.
 *
 * @param combine Sets `right` to `left` ∘ `right`, where `left` comes from the lower ranks. Both arrays hold complete
 * records. The operation must be associative.
 * @param options Properties of the operation.
 * @param options.commutative Whether operands may be combined in any order. Defaults to false.
 * @param options.width The number of elements in one record. Defaults to 1.
 */
export function defineOp<A extends Numbers>(
  combine: (left: A, right: A) => void,
  options?: { commutative?: boolean; width?: number },
): UserOp {
  const width = options?.width ?? 1;
  if (typeof combine !== "function")
    throwMpiError("ERR_OP", `defineOp: combine must be a function, not ${formatValue(combine)}`);
  if (!isCount(width) || width === 0)
    throwMpiError("ERR_ARG", `defineOp: width must be a positive integer, not ${formatValue(width)}`);
  return new Reduction(USER, width, Boolean(options?.commutative), combine as Reduction["combine"]);
}

function checkOpSupportsType(call: string, code: number, type: ElementType): void {
  if (type.family === "float" ? code >= BAND && code < MINLOC : type.family === "clamped" && code < REPLACE) {
    throwMpiError("ERR_OP", `${call}: op "${OP_NAMES[code]}" is not defined for ${type.name}`);
  }
}

function throwUnknownOp(call: string, op: unknown, otherChoices: string): never {
  throwMpiError(
    "ERR_OP",
    `${call}: op ${formatValue(op)} is not one of ${OP_NAMES.slice(0, MINLOC).join(", ")}${otherChoices}`,
  );
}

/** Returns the code of `op`, which must be a `BuiltinOp`. */
export function getBuiltinOpCode(call: string, op: unknown): number {
  const code = op === "sum" ? 0 : (codesByName.get(op) ?? USER);
  return code < MINLOC ? code : throwUnknownOp(call, op, "");
}

export function resolveReduction(call: string, op: unknown, type: ElementType): Reduction {
  if (op instanceof Reduction) return op;
  const reduction =
    builtinReductions[codesByName.get(op) ?? USER] ??
    throwUnknownOp(call, op, ", minloc, maxloc or a result of defineOp");
  checkOpSupportsType(call, reduction.code, type);
  return reduction;
}

export function getRmaOpCode(call: string, op: unknown, type: ElementType): number {
  const code = codesByName.get(op) ?? MINLOC;
  if (code >= MINLOC && code < REPLACE) throwUnknownOp(call, op, ", replace or noop");
  checkOpSupportsType(call, code, type);
  return code;
}
