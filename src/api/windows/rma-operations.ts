// The RMA operations of a window: put, get, accumulate, the atomics, and their request-based forms.

import { type ElementType, getElementType, type Numbers, type Scalar, type Value } from "../../core/element-types.ts";
import { formatCount, formatValue, isCount, throwMpiError } from "../../core/errors.ts";
import { type Data, Layout } from "../../core/layout.ts";
import { COMPLETED_OPERATION } from "../../core/operation.ts";
import { getRmaOpCode, NOOP, type RmaOpFor } from "../../core/ops.ts";
import type { Window } from "../../core/window.ts";
import { copyIfOverlapping, getDataType, getElementCount, throwResizedBuffer } from "../buffers.ts";
import type { Group } from "../group.ts";
import { NO_RESULT, RequestImpl } from "../requests/request.ts";
import type { Request } from "../requests/types.ts";
import type { SharedState } from "../shared-state.ts";
import { Epochs } from "./epochs.ts";

/** Returned instead of an index when the target is PROC_NULL. */
const NO_TARGET = -1;

function isScalar(data: unknown): data is Value {
  return typeof data === "number" || typeof data === "bigint";
}

/**
 * The RMA operations of a window. Unless stated otherwise, an operation is complete only after the call that flushes or
 * ends its epoch.
 */
export class RmaOperations<A extends Numbers> extends Epochs {
  private lastOp: unknown = "noop";
  private lastOpCode = NOOP;
  /** @internal */
  protected readonly type: ElementType;

  /** @internal */
  constructor(window: Window, group: Group, state: SharedState, type: ElementType) {
    super(window, group, state);
    this.type = type;
  }

  /** The fast path's check. It passes only if `target` is in the access cache and the range is within its window. */
  private isAccessCached(target: number, index: number, count: number): boolean {
    return (
      typeof target === "number" &&
      Number.isInteger(index) &&
      index >= 0 &&
      index + count <= this.accessCache.limits[target]
    );
  }

  /** Validates the target, the range and the epoch. Returns the index to pass to the engine, or NO_TARGET. */
  private checkAccess(call: string, target: number, index: number, span: number): number {
    return this.isAccessCached(target, index, span) ? index : this.checkAccessSlowPath(call, target, index, span);
  }

  private checkAccessSlowPath(call: string, target: number, index: number, span: number): number {
    if (!this.checkTarget(call, target)) return NO_TARGET;
    if (!isCount(index))
      throwMpiError("ERR_RMA_RANGE", `${call}: index must be a non-negative integer, but is ${formatValue(index)}`);
    return this.resolveTarget(call, target, index, span);
  }

  /** @internal Checks the range and the epoch for a valid `target`, and returns the index to pass to the engine. */
  protected resolveTarget(call: string, target: number, index: number, span: number): number {
    if (index + span > this.window.lengths[target])
      this.throwRangeError(
        call,
        index,
        span,
        `exceeds the window length ${this.window.lengths[target]} on target rank ${target}`,
      );
    this.ensureOpen(call, target);
    this.cacheTarget(target);
    return index;
  }

  /** @internal */
  protected throwRangeError(call: string, index: number, span: number, problem: string): never {
    throwMpiError("ERR_RMA_RANGE", `${call}: index ${index} + count ${span} ${problem}`);
  }

  private getCheckedCount(call: string, data: Data): number {
    if (getElementType(data) !== this.type) this.checkType(call, data);
    return getElementCount(call, this.type, data);
  }

  private checkType(call: string, data: Data): void {
    const type = getDataType(call, data);
    if (type !== this.type)
      throwMpiError("ERR_TYPE", `${call}: the buffer has type ${type.name}, but the window has type ${this.type.name}`);
  }

  private checkValue(call: string, value: unknown): void {
    if (!this.type.canRepresent(value)) this.throwInvalidValue(call, value);
  }

  private throwInvalidValue(call: string, value: unknown): never {
    throwMpiError(
      "ERR_ARG",
      `${call}: the value ${formatValue(value)} is not representable in the window's type ${this.type.name}`,
    );
  }

  private getTargetSpan(call: string, count: number, layout: Layout | undefined): number {
    return layout === undefined ? count : getLayoutSpan(call, count, layout);
  }

  private getOpCode(call: string, op: unknown): number {
    return op === this.lastOp ? this.lastOpCode : this.cacheOpCode(call, op);
  }

  private cacheOpCode(call: string, op: unknown): number {
    this.lastOpCode = getRmaOpCode(call, op, this.type);
    this.lastOp = op;
    return this.lastOpCode;
  }

  /** Converts a scalar to a one-element array, for an operation that has a layout. */
  private wrapScalar(call: string, value: Value): Data {
    this.checkValue(call, value);
    return new this.type.Array([value] as never);
  }

  // Each `issue` method contains only the fast path, so that it is small enough for V8 to inline into the caller's loop.

  /** @internal */
  protected issuePut(
    call: string,
    data: Data | Value,
    target: number,
    index: number,
    layout: Layout | undefined,
  ): void {
    const count = layout === undefined ? this.type.getLengthIfInstance(data) : -1;
    if (count >= 0 && this.isAccessCached(target, index, count))
      this.window.put(data as Numbers, count, target, index, undefined);
    else this.putSlowPath(call, data, target, index, layout);
    this.originBuffers.add(data, target);
  }

  private putSlowPath(
    call: string,
    data: Data | Value,
    target: number,
    index: number,
    layout: Layout | undefined,
  ): void {
    if (isScalar(data)) {
      if (layout !== undefined) {
        this.issuePut(call, this.wrapScalar(call, data), target, index, layout);
        return;
      }
      this.checkValue(call, data);
      const resolvedIndex = this.checkAccess(call, target, index, 1);
      if (resolvedIndex !== NO_TARGET) this.window.putValue(data, target, resolvedIndex);
      return;
    }
    const count = this.getCheckedCount(call, data);
    const resolvedIndex = this.checkAccess(call, target, index, this.getTargetSpan(call, count, layout));
    if (resolvedIndex !== NO_TARGET) this.window.put(data, count, target, resolvedIndex, layout);
  }

  /** @internal */
  protected issueGet(call: string, into: Data, target: number, index: number, layout: Layout | undefined): void {
    const count = layout === undefined ? this.type.getLengthIfInstance(into) : -1;
    if (count >= 0 && this.isAccessCached(target, index, count)) this.window.get(into, count, target, index, undefined);
    else this.getSlowPath(call, into, target, index, layout);
    this.originBuffers.add(into, target);
  }

  private getSlowPath(call: string, into: Data, target: number, index: number, layout: Layout | undefined): void {
    const count = this.getCheckedCount(call, into);
    const resolvedIndex = this.checkAccess(call, target, index, this.getTargetSpan(call, count, layout));
    if (resolvedIndex !== NO_TARGET) this.window.get(into, count, target, resolvedIndex, layout);
  }

  /** @internal */
  protected issueAccumulate(
    call: string,
    data: Data | Value,
    target: number,
    index: number,
    op: unknown,
    layout: Layout | undefined,
  ): void {
    const opCode = this.getOpCode(call, op);
    const count = layout === undefined ? this.type.getLengthIfInstance(data) : -1;
    if (count >= 0 && this.isAccessCached(target, index, count))
      this.window.accumulate(data as Numbers, null, count, target, index, opCode, undefined);
    else this.accumulateSlowPath(call, data, target, index, opCode, layout);
    this.originBuffers.add(data, target);
  }

  private accumulateSlowPath(
    call: string,
    data: Data | Value,
    target: number,
    index: number,
    opCode: number,
    layout: Layout | undefined,
  ): void {
    if (isScalar(data)) {
      if (layout !== undefined) {
        this.accumulateSlowPath(call, this.wrapScalar(call, data), target, index, opCode, layout);
        return;
      }
      this.checkValue(call, data);
      const resolvedIndex = this.checkAccess(call, target, index, 1);
      if (resolvedIndex !== NO_TARGET) this.window.accumulateValue(data, target, resolvedIndex, opCode);
      return;
    }
    const count = this.getCheckedCount(call, data);
    const resolvedIndex = this.checkAccess(call, target, index, this.getTargetSpan(call, count, layout));
    if (resolvedIndex !== NO_TARGET) this.window.accumulate(data, null, count, target, resolvedIndex, opCode, layout);
  }

  private issueGetAccumulate(
    call: string,
    data: Data | null,
    into: Data,
    target: number,
    index: number,
    op: unknown,
    layout: Layout | undefined,
  ): void {
    const opCode = this.getOpCode(call, op);
    const count = this.getCheckedCount(call, into);
    const dataCount = opCode === NOOP ? count : this.getCheckedCount(call, data as Data);
    if (dataCount !== count)
      throwMpiError(
        "ERR_COUNT",
        `${call}: data has ${formatCount(dataCount, "element")} but into has ${count}; the lengths must be equal`,
      );
    const resolvedIndex = this.checkAccess(call, target, index, this.getTargetSpan(call, count, layout));
    if (resolvedIndex === NO_TARGET) return;
    const operands = opCode === NOOP ? null : copyIfOverlapping(this.type, data as Data, count, into, count);
    this.window.accumulate(operands, into, count, target, resolvedIndex, opCode, layout);
    if (operands !== null) this.originBuffers.add(operands, target);
    this.originBuffers.add(into, target);
  }

  /**
   * Writes to the target's window (`MPI_Put`). The write is complete after the call that flushes or ends the epoch. Not
   * collective; waits for the target's program only for its `post` in a `start` epoch.
   * @param data The array, region or single value to write, of the window's element type.
   * @param target The target rank, or `PROC_NULL`.
   * @param index The index of the first element in the target's window.
   * @param layout Selects the target's elements, relative to `index`. Default: contiguous.
   */
  put(data: Data<A> | Scalar<A>, target: number, index: number, layout?: Layout): void {
    this.issuePut("put", data, target, index, layout);
  }

  /**
   * Reads from the target's window (`MPI_Get`). `into` is valid after the call that flushes or ends the epoch. Not
   * collective; waits for the target's program only for its `post` in a `start` epoch.
   * @param into The array or region to read into, of the window's element type.
   * @param target The target rank, or `PROC_NULL`.
   * @param index The index of the first element in the target's window.
   * @param layout Selects the target's elements, relative to `index`. Default: contiguous.
   */
  get(into: Data<A>, target: number, index: number, layout?: Layout): void {
    this.issueGet("get", into, target, index, layout);
  }

  /**
   * Combines data into the target's window (`MPI_Accumulate`). Each element's update is atomic with respect to
   * `accumulate`, `getAccumulate`, `fetchAndOp` and `compareAndSwap`, and is complete after the call that flushes or
   * ends the epoch. Not collective; waits for the target's program only for its `post` in a `start` epoch.
   * @param data The operands: an array, region or single value of the window's element type.
   * @param target The target rank, or `PROC_NULL`.
   * @param index The index of the first element in the target's window.
   * @param op A built-in op such as "sum", or "replace" or "noop".
   * @param layout Selects the target's elements, relative to `index`. A repeated element is updated each time.
   *   Default: contiguous.
   */
  accumulate(data: Data<A> | Scalar<A>, target: number, index: number, op: RmaOpFor<A>, layout?: Layout): void {
    this.issueAccumulate("accumulate", data, target, index, op, layout);
  }

  /**
   * Fetches and updates elements of the target's window, each atomically (`MPI_Get_accumulate`). `into` is valid after
   * the call that flushes or ends the epoch. Not collective; waits for the target's program only for its `post` in a
   * `start` epoch.
   * @param data The operands, of the window's element type. May be null if `op` is "noop", which is an atomic read.
   * @param into Receives the previous values. It must have as many elements as `data`, and may be the same array.
   * @param target The target rank, or `PROC_NULL`.
   * @param index The index of the first element in the target's window.
   * @param op A built-in op such as "sum", or "replace" or "noop".
   * @param layout Selects the target's elements, relative to `index`. Default: contiguous.
   */
  getAccumulate(
    data: Data<A> | null,
    into: Data<A>,
    target: number,
    index: number,
    op: RmaOpFor<A>,
    layout?: Layout,
  ): void {
    this.issueGetAccumulate("getAccumulate", data, into, target, index, op, layout);
  }

  /**
   * Atomically fetches and updates one element (`MPI_Fetch_and_op`). Requires a passive target epoch. Not collective;
   * unlike in MPI, blocks until the operation is complete.
   * @param value The operand.
   * @param target The target rank, or `PROC_NULL`.
   * @param index The element's index in the target's window.
   * @param op A built-in op such as "sum", or "replace" or "noop".
   * @returns The element's previous value, or zero if `target` is `PROC_NULL`.
   */
  fetchAndOp(value: Scalar<A>, target: number, index: number, op: RmaOpFor<A>): Scalar<A> {
    const opCode = this.getOpCode("fetchAndOp", op);
    this.checkValue("fetchAndOp", value);
    if (!this.checkPassive("fetchAndOp", target)) return this.getZero();
    return this.window.fetchAndOp(value, target, this.checkAccess("fetchAndOp", target, index, 1), opCode);
  }

  /**
   * Atomically replaces one element of an integer window if it equals `expected` (`MPI_Compare_and_swap`). Requires a
   * passive target epoch. Not collective; unlike in MPI, blocks until the operation is complete.
   * @param expected The value to compare the element with.
   * @param value The value to store.
   * @param target The target rank, or `PROC_NULL`.
   * @param index The element's index in the target's window.
   * @returns The element's previous value, or zero if `target` is `PROC_NULL`.
   */
  compareAndSwap(expected: Scalar<A>, value: Scalar<A>, target: number, index: number): Scalar<A> {
    const call = "compareAndSwap";
    if (this.type.family === "float") this.throwNonIntegerWindow(call);
    this.checkValue(call, expected);
    this.checkValue(call, value);
    if (!this.checkPassive(call, target)) return this.getZero();
    return this.window.compareAndSwap(expected, value, target, this.checkAccess(call, target, index, 1));
  }

  private throwNonIntegerWindow(call: string): never {
    throwMpiError("ERR_TYPE", `${call}: the window must have an integer type, but has type ${this.type.name}`);
  }

  private getZero(): Value {
    return this.type.family === "bigint" ? 0n : 0;
  }

  private createRequest(call: string, hasTarget: boolean, target: number, into?: Data): Request {
    if (!hasTarget) return new RequestImpl(call, COMPLETED_OPERATION, NO_RESULT);
    const operation = this.window.iflushLocal(target);
    if (operation.done && this.originBuffers.isEmpty) return new RequestImpl(call, operation, NO_RESULT);
    return new RequestImpl(call, operation, () => {
      this.originBuffers.complete(target);
      if (into && this.window.takeLostResult?.(into)) throwResizedBuffer(call);
    });
  }

  /**
   * Starts writing to the target's window (`MPI_Rput`). Requires a passive target epoch. Not collective; does not wait
   * for the target's program.
   * @param data The array or region to write, of the window's element type.
   * @param target The target rank, or `PROC_NULL`.
   * @param index The index of the first element in the target's window.
   * @param layout Selects the target's elements, relative to `index`. Default: contiguous.
   * @returns A request that completes when `data` may be modified. Completion at the target requires a flush or unlock.
   */
  rput(data: Data<A>, target: number, index: number, layout?: Layout): Request {
    const hasTarget = this.checkPassive("rput", target);
    this.issuePut("rput", data, target, index, layout);
    return this.createRequest("rput", hasTarget, target);
  }

  /**
   * Starts reading from the target's window (`MPI_Rget`). Requires a passive target epoch. Not collective; does not
   * wait for the target's program.
   * @param into The array or region to read into, of the window's element type.
   * @param target The target rank, or `PROC_NULL`.
   * @param index The index of the first element in the target's window.
   * @param layout Selects the target's elements, relative to `index`. Default: contiguous.
   * @returns A request that completes when `into` is valid.
   */
  rget(into: Data<A>, target: number, index: number, layout?: Layout): Request {
    const hasTarget = this.checkPassive("rget", target);
    this.issueGet("rget", into, target, index, layout);
    return this.createRequest("rget", hasTarget, target, into);
  }

  /**
   * Starts combining data into the target's window, each element atomically (`MPI_Raccumulate`). Requires a passive
   * target epoch. Not collective; does not wait for the target's program.
   * @param data The operands: an array or region of the window's element type.
   * @param target The target rank, or `PROC_NULL`.
   * @param index The index of the first element in the target's window.
   * @param op A built-in op such as "sum", or "replace" or "noop".
   * @param layout Selects the target's elements, relative to `index`. Default: contiguous.
   * @returns A request that completes when `data` may be modified. Completion at the target requires a flush or unlock.
   */
  raccumulate(data: Data<A>, target: number, index: number, op: RmaOpFor<A>, layout?: Layout): Request {
    const hasTarget = this.checkPassive("raccumulate", target);
    this.issueAccumulate("raccumulate", data, target, index, op, layout);
    return this.createRequest("raccumulate", hasTarget, target);
  }

  /**
   * Starts fetching and updating elements of the target's window, each atomically (`MPI_Rget_accumulate`). Requires a
   * passive target epoch. Not collective; does not wait for the target's program.
   * @param data The operands, of the window's element type. May be null if `op` is "noop", which is an atomic read.
   * @param into Receives the previous values. It must have as many elements as `data`, and may be the same array.
   * @param target The target rank, or `PROC_NULL`.
   * @param index The index of the first element in the target's window.
   * @param op A built-in op such as "sum", or "replace" or "noop".
   * @param layout Selects the target's elements, relative to `index`. Default: contiguous.
   * @returns A request that completes when `into` is valid.
   */
  rgetAccumulate(
    data: Data<A> | null,
    into: Data<A>,
    target: number,
    index: number,
    op: RmaOpFor<A>,
    layout?: Layout,
  ): Request {
    const hasTarget = this.checkPassive("rgetAccumulate", target);
    this.issueGetAccumulate("rgetAccumulate", data, into, target, index, op, layout);
    return this.createRequest("rgetAccumulate", hasTarget, target, into);
  }
}

function getLayoutSpan(call: string, count: number, layout: Layout): number {
  if (!(layout instanceof Layout))
    throwMpiError("ERR_ARG", `${call}: layout must be a Layout, but is ${formatValue(layout)}`);
  if (layout.length !== count)
    throwMpiError(
      "ERR_COUNT",
      `${call}: the buffer has ${formatCount(count, "element")} but layout selects ${layout.length}; the counts must be equal`,
    );
  return layout.span;
}
