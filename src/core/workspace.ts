// The memory and kernels that an engine provides to the collective algorithms.

import type { ElementType, Numbers } from "./element-types.ts";
import type { Data } from "./layout.ts";

/** The memory in which a collective's schedule keeps its temporary buffers and computes reductions. */
export interface Workspace {
  /** Whether `getView` returns the same memory on all ranks, so that a rank can read a peer's buffers directly. */
  readonly isShared: boolean;
  /** Whether the engine's transports detect that two ranks made different collective calls. */
  readonly verifiesCalls: boolean;
  /** Whether rooted collectives must wait for all ranks, as they may in an MPI library. Set by `--check`. */
  synchronizesRootedCalls: boolean;
  /** Returns the entire workspace as an array of `type`. */
  getView(type: ElementType): Numbers;
  /** Allocates an uninitialized block, and returns its byte offset in the views: a multiple of 64, below 2^31. */
  allocate(bytes: number): number;
  /** Frees a block. `bytes` is the size that was passed to `allocate`. */
  free(byteOffset: number, bytes: number): void;
  /**
   * Returns the index in `getView(type)` of the first element of `array`, or -1 if `array` is outside the workspace.
   */
  findArrayIndex(type: ElementType, array: Numbers): number;
  /** Copies `count` elements. For a region, the offset and `count` count the elements that its layout selects. */
  copyElements(type: ElementType, to: Data, toOffset: number, from: Data, fromOffset: number, count: number): void;
  /** As `copyElements`, from Float16Array to Float32Array elements. */
  widenElements(to: Data, toOffset: number, from: Data, fromOffset: number, count: number): void;
  /** As `copyElements`, from Float32Array to Float16Array elements. Rounds to nearest, ties to even. */
  narrowElements(to: Data, toOffset: number, from: Data, fromOffset: number, count: number): void;
  /**
   * Combines `count` pairs of elements with the built-in op whose code is `op`. The indices refer to `getView(type)`,
   * and `resultIndex` may equal either operand's index.
   */
  combine(
    type: ElementType,
    op: number,
    resultIndex: number,
    leftIndex: number,
    rightIndex: number,
    count: number,
  ): void;
}
