// The memory behind `pool.alloc`. A job's heap is zeroed when the job fails, so each array has a SharedArrayBuffer of
// its own. Such a buffer cannot be detached, and is therefore never reused.

import { releasePages } from "#platform";
import { allocateWithinLimit, resolveArrayType, tryCreateSharedBuffer } from "../../core/allocation.ts";
import type { Numbers } from "../../core/element-types.ts";
import { checkCount, formatValue, throwMpiError } from "../../core/errors.ts";
import { markFreed } from "../../core/freed-arrays.ts";

export class PoolMemory {
  private readonly liveArrays = new WeakSet<Numbers>();

  alloc(arrayType: unknown, length: number): Numbers {
    const call = "pool.alloc";
    const type = resolveArrayType(call, arrayType);
    const buffer = allocateWithinLimit(call, type, checkCount(call, "length", length), 0, tryCreateSharedBuffer);
    const array = new type.Array(buffer, 0, length);
    this.liveArrays.add(array);
    return array;
  }

  /**
   * Marks `array` as freed. Returns a function that releases its pages, to be called once no rank uses it: V8 frees the
   * buffer only after every rank has collected garbage.
   */
  retire(array: Numbers): () => void {
    if (!this.liveArrays.delete(array))
      throwMpiError(
        "ERR_BUFFER",
        `pool.free: array must be an unfreed result of this pool's alloc and not a subarray; got ${formatValue(array)}`,
      );
    const { buffer } = array;
    markFreed(array);
    return () => releasePages(buffer);
  }
}
