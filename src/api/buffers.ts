// Validates the arrays and regions that the program passes to calls.

import { type ElementType, getElementType, type Numbers } from "../core/element-types.ts";
import { formatValue, throwMpiError } from "../core/errors.ts";
import { checkRegion, type Data, getArray, isRegion, Layout, type Region, throwFreedArray } from "../core/layout.ts";
import { getMemoryRange, isSameMemory, rangesOverlap } from "./overlap.ts";

/** Returns the element type of `data`. Throws ERR_BUFFER unless `data` is a typed array or a region. */
export function getDataType(call: string, data: unknown): ElementType {
  return getElementType(data) ?? getRegionType(call, data as Region | undefined);
}

function getRegionType(call: string, region: Region | undefined): ElementType {
  const type = region?.layout instanceof Layout ? getElementType(region.array) : undefined;
  return (
    type ??
    throwMpiError("ERR_BUFFER", `${call}: the buffer must be a typed array or a region, but is ${formatValue(region)}`)
  );
}

/** Returns the number of elements in `data`, whose element type is `type`. Throws if its array has been freed. */
export function getElementCount(call: string, type: ElementType, data: Data): number {
  const count = isRegion(data) ? checkRegion(call, data) : type.getLength(data);
  return count >= 0 ? count : throwFreedArray(call);
}

export function throwResizedBuffer(call: string): never {
  throwMpiError("ERR_BUFFER", `${call}: a buffer was resized or detached while the operation was pending`);
}

/** For a call that reads `data` and writes `into`: returns `data`, or a copy of `data` if the two overlap. */
export function copyIfOverlapping(type: ElementType, data: Data, count: number, into: Data, intoCount: number): Data {
  // The two arrays rarely have the same ArrayBuffer, and comparing buffers is cheaper than testing for overlap.
  const isSameBuffer = isSameMemory(getArray(data).buffer, getArray(into).buffer);
  if (!isSameBuffer || !rangesOverlap(getMemoryRange(data, 0, count), getMemoryRange(into, 0, intoCount))) return data;
  if (!isRegion(data)) return new type.Array(data as never);
  const { array, layout, offset } = data;
  return layout.of(new type.Array(array.subarray(offset, offset + layout.span) as never));
}

/** Returns the element type of `array`. Throws ERR_BUFFER if `array` is a region, freed, or not a typed array. */
export function checkTypedArray(call: string, array: unknown): ElementType {
  const type =
    getElementType(array) ??
    throwMpiError("ERR_BUFFER", `${call}: the buffer must be a typed array, but is ${formatValue(array)}`);
  getElementCount(call, type, array as Numbers);
  return type;
}
