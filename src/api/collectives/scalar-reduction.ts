// The scalar forms of `allreduce` and `exscan`, which reduce one number or bigint through a reused one-element array.

import { INT64, type Value } from "../../core/element-types.ts";
import { formatValue, throwMpiError } from "../../core/errors.ts";
import { BAND, getBuiltinOpCode, LAND } from "../../core/ops.ts";
import { type CollectiveSignature, EXSCAN } from "./arguments.ts";
import type { ScheduleCache } from "./schedule-cache.ts";

/** The identity of each built-in op, indexed by op code. `exscan` returns it on rank 0. */
const IDENTITIES = [0, 1, Infinity, -Infinity, -1, 0, 0, 1, 0, 0];

const float64Buffer = new Float64Array(1);
const int64Buffer = new BigInt64Array(1);

/** Reduces a number as a float64, or as an int64 under the bitwise and logical ops. A bigint is always an int64. */
export function reduceScalar(
  scheduleCache: ScheduleCache,
  signature: CollectiveSignature,
  value: Value,
  op: unknown,
  rank: number,
): Value {
  const { name } = signature;
  const opCode = getBuiltinOpCode(name, op);
  if (typeof value === "number" && opCode < BAND) {
    float64Buffer[0] = value;
    scheduleCache.run(name, signature, float64Buffer, float64Buffer, op, 0);
    return signature === EXSCAN && rank === 0 ? IDENTITIES[opCode] : float64Buffer[0];
  }
  if (opCode < LAND && !(typeof value === "bigint" ? INT64.canRepresent(value) : Number.isSafeInteger(value))) {
    throwMpiError(
      "ERR_ARG",
      `${name}: with op "${op}", value must be a safe integer or a signed 64-bit bigint, but is ${formatValue(value)}`,
    );
  }
  if (signature === EXSCAN && typeof value === "bigint")
    throwMpiError("ERR_ARG", `${name}: value must be a number or an array, but is ${formatValue(value)}`);
  int64Buffer[0] = opCode < LAND ? BigInt(value) : value ? 1n : 0n;
  scheduleCache.run(name, signature, int64Buffer, int64Buffer, op, 0);
  if (signature === EXSCAN && rank === 0) return IDENTITIES[opCode];
  return typeof value === "bigint" ? int64Buffer[0] : Number(int64Buffer[0]);
}
