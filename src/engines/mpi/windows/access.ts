// The RMA communication calls of a window. The library may access an origin buffer until the next flush, so each buffer
// is retained until then to prevent its garbage collection. The program can also detach a non-shared buffer, so an
// operation on one either uses a staging buffer or completes locally before it returns.

import { DETACHED_BUFFER_FAILURE } from "../../../core/buffer-failures.ts";
import type { ElementType, Numbers, Value } from "../../../core/element-types.ts";
import { createErrorFromFailure } from "../../../core/errors.ts";
import { type Data, isRegion, type Layout } from "../../../core/layout.ts";
import { NOOP } from "../../../core/ops.ts";
import { ALL_TARGETS } from "../../../core/window.ts";
import { threadState } from "../../../shm/doorbell.ts";
import { copiers, type TypedCopier } from "../../../shm/element-copy.ts";
import { isIntact, needsStaging } from "../../../shm/staging.ts";
import { getAddress } from "../binding.ts";
import { getBufferPointer, getDatatype, getLayout, getNativeCount } from "../datatypes.ts";
import { getLayoutProperties } from "../layout-blocks.ts";
import { DATATYPES, MAX_COUNT, mpi, OPS } from "../native.ts";
import { WindowCalls } from "./calls.ts";
import { StagedBuffers } from "./staged-buffers.ts";

const { Put, Get, Accumulate, Get_accumulate, Fetch_and_op, Compare_and_swap } = mpi;

/** Beyond either limit, a local flush releases the retained buffers. */
const MAX_RETAINED_BUFFERS = 1024;
const MAX_RETAINED_ELEMENTS = 1 << 24;
/**
 * Elements 0 to 2 of `scalars` are the result, operand and compare value of the calls that complete before returning.
 */
const RESERVED_SCALAR_COUNT = 3;
/** Beyond this size, staging costs more than a local flush that does not depend on the target. */
const MAX_DIRECT_STAGED_BYTES = 1 << 10;

/** Whether the transfer needs no derived datatype at the origin or the target. */
function isContiguousTransfer(data: Data, count: number, layout: Layout | undefined): data is Numbers {
  return layout === undefined && count !== 0 && count <= MAX_COUNT && !isRegion(data);
}

export abstract class WindowAccess extends WindowCalls {
  private readonly datatype: number;
  private readonly copier: TypedCopier;
  /** The origin buffer for operations on a single value. */
  private readonly scalars: Numbers;
  private readonly scalarsAddress: number;
  private readonly retainedBuffers: unknown[] = [];
  private retainedCount = 0;
  private retainedElements = 0;
  /** The target of all retained operations, or ALL_TARGETS if they have different targets. */
  private retainedTarget = ALL_TARGETS;
  private readonly stagedBuffers: StagedBuffers;
  /** Set by `resolveBuffer` if the current operation passes a non-shared buffer to the library. */
  private needsLocalFlush = false;
  protected readonly type: ElementType;

  constructor(stateIndex: number, handle: number, needsTargetProgress: boolean, type: ElementType) {
    super(stateIndex, handle, needsTargetProgress);
    this.type = type;
    this.stagedBuffers = new StagedBuffers(type);
    this.datatype = DATATYPES[type.id];
    this.copier = copiers[type.id];
    this.scalars = new type.Array(RESERVED_SCALAR_COUNT + MAX_RETAINED_BUFFERS);
    this.scalarsAddress = getAddress(this.scalars);
  }

  /** Retains `memory` until `target` is flushed. Returns an index in `scalars` that is reserved for the same period. */
  private retainBuffer(memory: unknown, count: number, target: number): number {
    if (this.retainedCount === MAX_RETAINED_BUFFERS || this.retainedElements > MAX_RETAINED_ELEMENTS)
      this.flushLocal(ALL_TARGETS);
    this.retainedTarget = this.retainedCount === 0 || this.retainedTarget === target ? target : ALL_TARGETS;
    this.retainedElements += count;
    this.retainedBuffers[this.retainedCount] = memory;
    return RESERVED_SCALAR_COUNT + this.retainedCount++;
  }

  /** Returns the buffer to pass to the library. Must follow `retainBuffer`, which may release staging buffers. */
  private resolveBuffer<D extends Data>(data: D, isResult: boolean, count: number, target: number): D | Numbers {
    const { type } = this;
    if (!needsStaging(type, data, count)) return data;
    // A user-defined op may have run while the call waited for the target's `post`.
    if (!isIntact(type, data, 0, count)) throw createErrorFromFailure("an RMA operation", DETACHED_BUFFER_FAILURE);
    // Another thread may complete the operation, and could not copy a result to this thread's array.
    const completesNow =
      (isResult && threadState.isMultithreaded) ||
      (!this.needsTargetProgress && count * type.size > MAX_DIRECT_STAGED_BYTES);
    this.needsLocalFlush ||= completesNow;
    return completesNow ? data : this.stagedBuffers.add(data, isResult, count, target);
  }

  /** The `endCall` of an operation whose buffers come from `resolveBuffer`. */
  private endTransfer(call: string, code: number, target: number): void {
    const { needsLocalFlush } = this;
    this.needsLocalFlush = false;
    this.endCall(call, code, target);
    if (needsLocalFlush) this.flushLocal(target);
  }

  /** Must be called before another thread gets the window, since that thread's flush cannot copy out staged results. */
  protected completeStagedOperations(): void {
    if (this.stagedBuffers.length !== 0) this.flushLocal(ALL_TARGETS);
  }

  takeLostResult(into?: Data): boolean {
    const { lostResults } = this.stagedBuffers;
    if (lostResults.size === 0) return false;
    if (into !== undefined) return lostResults.delete(into);
    lostResults.clear();
    return true;
  }

  private releaseBuffers(target: number): void {
    if (this.stagedBuffers.length !== 0) this.stagedBuffers.release(target);
    if (target !== ALL_TARGETS && target !== this.retainedTarget) return;
    while (this.retainedCount !== 0) this.retainedBuffers[--this.retainedCount] = undefined;
    this.retainedElements = 0;
  }

  override flush(target: number): void {
    super.flush(target);
    this.releaseBuffers(target);
  }

  override flushLocal(target: number): void {
    super.flushLocal(target);
    this.releaseBuffers(target);
  }

  private putOrGet(isPut: boolean, data: Data, count: number, target: number, index: number, layout?: Layout): void {
    if (count === 0) return;
    const { type, handle } = this;
    this.retainBuffer(data, count, target);
    const origin = this.resolveBuffer(data, !isPut, count, target);
    const originLayout = getLayout(origin);
    const originType = getDatatype(type, count, originLayout);
    const targetType = getDatatype(type, count, layout);
    const pointer = getBufferPointer(type, origin, 0);
    const originCount = getNativeCount(count, originLayout);
    const targetCount = getNativeCount(count, layout);
    const displacement = (index + getLayoutProperties(layout).lowestIndex) * type.size;
    this.beginCall();
    if (isPut)
      this.endTransfer(
        "put",
        Put(pointer, originCount, originType, target, displacement, targetCount, targetType, handle),
        target,
      );
    else
      this.endTransfer(
        "get",
        Get(pointer, originCount, originType, target, displacement, targetCount, targetType, handle),
        target,
      );
  }

  put(data: Data, count: number, target: number, index: number, layout: Layout | undefined): void {
    if (!isContiguousTransfer(data, count, layout)) {
      this.putOrGet(true, data, count, target, index, layout);
      return;
    }
    const { datatype } = this;
    this.retainBuffer(data, count, target);
    const origin = this.resolveBuffer(data, false, count, target);
    this.beginCall();
    this.endTransfer(
      "put",
      Put(origin, count, datatype, target, index * this.type.size, count, datatype, this.handle),
      target,
    );
  }

  get(into: Data, count: number, target: number, index: number, layout: Layout | undefined): void {
    this.putOrGet(false, into, count, target, index, layout);
  }

  /** Writes `value` to `scalars[scalarIndex]` and returns the address of that element. */
  private storeScalar(scalarIndex: number, value: Value): number {
    this.copier.write(this.scalars, scalarIndex, value);
    return this.scalarsAddress + scalarIndex * this.type.size;
  }

  putValue(value: Value, target: number, index: number): void {
    const { datatype } = this;
    const valueAddress = this.storeScalar(this.retainBuffer(undefined, 1, target), value);
    this.beginCall();
    this.endCall(
      "put",
      Put(valueAddress, 1, datatype, target, index * this.type.size, 1, datatype, this.handle),
      target,
    );
  }

  accumulateValue(value: Value, target: number, index: number, op: number): void {
    if (op === NOOP) return;
    const { datatype, handle } = this;
    const valueAddress = this.storeScalar(this.retainBuffer(undefined, 1, target), value);
    this.beginCall();
    this.endCall(
      "accumulate",
      Accumulate(valueAddress, 1, datatype, target, index * this.type.size, 1, datatype, OPS[op], handle),
      target,
    );
  }

  accumulate(
    data: Data | null,
    into: Data | null,
    count: number,
    target: number,
    index: number,
    op: number,
    layout: Layout | undefined,
  ): void {
    if (count === 0 || (op === NOOP && into === null)) return;
    const { type, handle, datatype } = this;
    if (into === null && data !== null && isContiguousTransfer(data, count, layout)) {
      this.retainBuffer(data, count, target);
      const origin = this.resolveBuffer(data, false, count, target);
      this.beginCall();
      this.endTransfer(
        "accumulate",
        Accumulate(origin, count, datatype, target, index * this.type.size, count, datatype, OPS[op], handle),
        target,
      );
      return;
    }
    const getBufferArguments = (buffer: Data): [pointer: number | Numbers, originCount: number, datatype: number] => [
      getBufferPointer(type, buffer, 0),
      getNativeCount(count, getLayout(buffer)),
      getDatatype(type, count, getLayout(buffer)),
    ];
    this.retainBuffer([data, into], count, target);
    const originArgs =
      data === null ? [0, 0, datatype] : getBufferArguments(this.resolveBuffer(data, false, count, target));
    const resultArgs = into === null ? [] : getBufferArguments(this.resolveBuffer(into, true, count, target));
    const displacement = (index + getLayoutProperties(layout).lowestIndex) * type.size;
    const targetArgs = [target, displacement, getNativeCount(count, layout), getDatatype(type, count, layout)];
    this.beginCall();
    this.endTransfer(
      "accumulate",
      (into ? Get_accumulate : Accumulate)(...originArgs, ...resultArgs, ...targetArgs, OPS[op], handle),
      target,
    );
  }

  private flushAndReadResult(target: number): Value {
    this.flush(target);
    return this.copier.read(this.scalars, 0);
  }

  fetchAndOp(value: Value, target: number, index: number, op: number): Value {
    const { datatype, scalarsAddress, handle } = this;
    const valueAddress = this.storeScalar(1, value);
    this.beginCall();
    this.endCall(
      "fetchAndOp",
      Fetch_and_op(valueAddress, scalarsAddress, datatype, target, index * this.type.size, OPS[op], handle),
      target,
    );
    return this.flushAndReadResult(target);
  }

  compareAndSwap(expected: Value, value: Value, target: number, index: number): Value {
    const { datatype, scalarsAddress, handle } = this;
    const valueAddress = this.storeScalar(1, value);
    const compareAddress = this.storeScalar(2, expected);
    const displacement = index * this.type.size;
    this.beginCall();
    this.endCall(
      "compareAndSwap",
      Compare_and_swap(valueAddress, compareAddress, scalarsAddress, datatype, target, displacement, handle),
      target,
    );
    return this.flushAndReadResult(target);
  }
}
