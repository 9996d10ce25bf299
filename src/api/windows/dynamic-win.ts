// Dynamic windows, whose memory is attached and detached after creation.

import type { Numbers } from "../../core/element-types.ts";
import { formatValue, throwMpiError } from "../../core/errors.ts";
import { createRankArray } from "../../core/rank-array.ts";
import type { DynamicWindow } from "../../core/window.ts";
import { checkTypedArray } from "../buffers.ts";
import { checkSharedMemory } from "./exposed-ranges.ts";
import { Win } from "./win.ts";

/** A window to which each rank attaches memory at any time (from `MPI_Win_create_dynamic`). */
export class DynamicWin<A extends Numbers> extends Win<A> {
  /** @internal All -1 or undefined, so that no access takes the fast path: the engine must resolve every index. */
  protected override cacheableLengths: ArrayLike<number> = createRankArray(this.size, -1);

  /** @internal */
  protected override resolveTarget(call: string, target: number, index: number, span: number): number {
    this.ensureOpen(call, target);
    const resolvedIndex = (this.window as DynamicWindow).resolveIndex(target, index, span);
    return resolvedIndex >= 0
      ? resolvedIndex
      : this.throwRangeError(call, index, span, `is outside the memory attached on target rank ${target}`);
  }

  /** @internal */
  protected override get isDynamic(): boolean {
    return true;
  }

  private checkMemory(call: string, memory: A): void {
    this.checkAlive(call);
    const type = checkTypedArray(call, memory);
    if (type !== this.type)
      throwMpiError("ERR_TYPE", `${call}: memory has type ${type.name}, but the window has type ${this.type.name}`);
  }

  /**
   * Exposes memory in this window (`MPI_Win_attach`). Local; does not wait for other ranks.
   * @param memory An array of the window's element type, from `alloc` or in a SharedArrayBuffer, that overlaps no
   *   attached memory.
   * @returns The `index` at which RMA operations address the first element of `memory`.
   */
  attach(memory: A): number {
    this.checkMemory("attach", memory);
    checkSharedMemory("attach", memory);
    if (this.exposedRanges.overlaps(memory))
      throwMpiError(
        "ERR_RMA_ATTACH",
        `attach: memory (${formatValue(memory)}) overlaps memory that is already attached`,
      );
    const index = (this.window as DynamicWindow).attach(memory);
    this.exposedRanges.add(memory);
    return index;
  }

  /**
   * Removes memory from this window (`MPI_Win_detach`). Later accesses to it throw ERR_RMA_RANGE. Local; does not wait
   * for other ranks.
   * @param memory An array that was passed to `attach`, and that no rank is accessing.
   */
  detach(memory: A): void {
    this.checkMemory("detach", memory);
    if (!(this.window as DynamicWindow).detach(memory))
      throwMpiError("ERR_ARG", `detach: memory (${formatValue(memory)}) is not attached`);
    this.exposedRanges.delete(memory);
  }
}
