// Argument and memory-limit checks shared by `alloc`, windows and `pool.alloc`.

import { getUsableMemory } from "#platform";
import { type ElementType, getElementTypeByName } from "./element-types.ts";
import { formatCount, formatValue, throwMpiError } from "./errors.ts";
import { getMemoryBudget } from "./memory-budget.ts";

let memoryLimitBytes = 0;

export function resolveArrayType(call: string, arrayType: unknown): ElementType {
  const type = typeof arrayType === "function" ? getElementTypeByName(arrayType.name) : undefined;
  return (
    type ??
    throwMpiError(
      "ERR_TYPE",
      `${call}: type must be a typed array constructor, such as Float64Array, not ${formatValue(arrayType)}`,
    )
  );
}

/** Returns undefined if the operating system cannot provide `bytes` bytes, or V8 would then run out of memory. */
export function tryCreateSharedBuffer(bytes: number): SharedArrayBuffer | undefined {
  if ((getMemoryBudget(0)?.spareBytes ?? Infinity) < bytes) return undefined;
  try {
    return new SharedArrayBuffer(bytes);
  } catch {
    return undefined;
  }
}

/** Calls `allocate` if `length` elements and `bytesInUse` fit in the machine's memory; throws ERR_NO_MEM otherwise. */
export function allocateWithinLimit<T>(
  call: string,
  type: ElementType,
  length: number,
  bytesInUse: number,
  allocate: (bytes: number) => T | undefined,
): T {
  const bytes = length * type.size;
  const throwNoMemory = (reason: string): never =>
    throwMpiError(
      "ERR_NO_MEM",
      `${call}: cannot allocate ${formatCount(length, "element")} (${bytes} bytes): ${reason}`,
    );
  memoryLimitBytes ||= getUsableMemory();
  if (bytesInUse + bytes > memoryLimitBytes)
    throwNoMemory(`the job already uses ${bytesInUse} of the machine's ${memoryLimitBytes} bytes`);

  return allocate(bytes) ?? throwNoMemory("the operating system denied the request");
}
