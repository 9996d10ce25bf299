// Implements `alloc` and `free`, and decides whether shared memory is still in use.

import { resolveArrayType } from "../core/allocation.ts";
import type { Numbers } from "../core/element-types.ts";
import { engine } from "../core/engine.ts";
import { checkCount, formatValue, throwMpiError } from "../core/errors.ts";
import { findMapping, type Mapping, mappingState } from "../core/shared-memory.ts";
import { checkTypedArray } from "./buffers.ts";
import { findPendingRequest } from "./requests/pending-requests.ts";
import { isExposed } from "./windows/exposed-ranges.ts";
import { findIncompleteRmaTarget } from "./windows/origin-buffers.ts";

/** For the arrays that a user-defined op allocated: the `userOpCallId` of that call. */
const userOpCallIds = new WeakMap<Mapping, number>();

export function alloc(arrayType: unknown, length: number): Numbers {
  const array = engine.memory.allocateArray(
    "alloc",
    resolveArrayType("alloc", arrayType),
    checkCount("alloc", "length", length),
  );
  const mapping = mappingState.userOpCallId === 0 ? undefined : findMapping(array);
  if (mapping) userOpCallIds.set(mapping, mappingState.userOpCallId);
  return array;
}

/**
 * A user-defined op can run inside any call that makes progress. The buffers of that call are not tracked, and may be in
 * any memory that existed before the op was called.
 */
function mayBeUsedByEnclosingCall(mapping: Mapping): boolean {
  return mappingState.userOpCallId !== 0 && userOpCallIds.get(mapping) !== mappingState.userOpCallId;
}

/** Describes a use of the memory of `mapping` that forbids freeing it. */
function findUse(mapping: Mapping): string | undefined {
  if (mayBeUsedByEnclosingCall(mapping))
    return "may be in use by the call that runs this user-defined op; an op can free only what it allocated in the same call";
  if (isExposed(mapping.allocationId)) return "is exposed by a window; free the window or detach the array first";
  const call = findPendingRequest(mapping.allocationId);
  if (call !== undefined) return `is in use by a pending request from ${call}; wait for the request first`;
  const target = findIncompleteRmaTarget(mapping.allocationId);
  if (target !== undefined)
    return `is in use by an RMA operation on target rank ${target}; flush or end the epoch first`;
  if (mapping.isFreeable && mapping.addPins(0) !== 0)
    return "is in use by a pending request of another thread; wait for the request first";
  return undefined;
}

/** Throws ERR_BUFFER unless the memory of `array`, which the error message calls `name`, can be freed now. */
export function prepareToFree(name: string, array: Numbers): void {
  const mapping = findMapping(array);
  const use = mapping && findUse(mapping);
  if (use) throwMpiError("ERR_BUFFER", `free: ${name} (${formatValue(array)}) ${use}`);
  engine.memory.completeRma();
}

/** For memory that another thread has freed: returns false if this thread must keep its mapping for now. */
export function prepareToUnmap(mapping: Mapping): boolean {
  if (mayBeUsedByEnclosingCall(mapping)) return false;
  const { allocationId } = mapping;
  if (isExposed(allocationId) || findPendingRequest(allocationId) !== undefined) return false;
  engine.memory.completeRma();
  return true;
}

export function free(array: Numbers): void {
  checkTypedArray("free", array);
  prepareToFree("array", array);
  if (!engine.memory.freeArray(array))
    throwMpiError(
      "ERR_BUFFER",
      `free: array (${formatValue(array)}) is not an unfreed array from this job's alloc; pass the array itself instead of a subarray, or use win.free or pool.free`,
    );
}
