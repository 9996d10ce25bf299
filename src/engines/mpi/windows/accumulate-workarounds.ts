// Rewrites the accumulate operations that MPI forbids, or that the library executes incorrectly or slowly, as sequences
// of simpler ones; see ../workarounds.ts.

import type { Numbers, Value } from "../../../core/element-types.ts";
import { type Data, isRegion, type Layout } from "../../../core/layout.ts";
import { NOOP, OP_NAMES } from "../../../core/ops.ts";
import { copyElements } from "../../../shm/element-copy.ts";
import { forEachBlock, getLayoutProperties, MAX_BLOCK_LENGTH } from "../layout-blocks.ts";
import {
  accumulatesBlockByBlock,
  hasFetchAndOpBug,
  hasGetAccumulateBug,
  hasUnsignedMinMaxBug,
  MAX_GET_ACCUMULATE_BYTES,
} from "../workarounds.ts";
import { WindowAccess } from "./access.ts";

/** A non-contiguous accumulate of at most this many elements is not split for speed. */
const MAX_UNSPLIT_ELEMENTS = 8;

export abstract class AccumulateWorkarounds extends WindowAccess {
  private readonly isEmulatedOp = OP_NAMES.map((_, op) => hasUnsignedMinMaxBug(this.type, op));
  private readonly emulatesFetchAndOp = hasFetchAndOpBug(this.type);

  override fetchAndOp(value: Value, target: number, index: number, op: number): Value {
    if (this.emulatesFetchAndOp) {
      const [operand, old] = [new this.type.Array([value] as never), new this.type.Array(1)];
      super.accumulate(op === NOOP ? null : operand, old, 1, target, index, op, undefined);
      this.flush(target);
      return old[0];
    }
    if (!this.isEmulatedOp[op]) return super.fetchAndOp(value, target, index, op);
    let old = super.fetchAndOp(value, target, index, NOOP);
    while (OP_NAMES[op] === "min" ? value < old : value > old) {
      const observed = this.compareAndSwap(old, value, target, index);
      if (observed === old) break;
      old = observed;
    }
    return old;
  }

  override accumulateValue(value: Value, target: number, index: number, op: number): void {
    if (this.isEmulatedOp[op]) this.fetchAndOp(value, target, index, op);
    else super.accumulateValue(value, target, index, op);
  }

  /**
   * Splits the operation into contiguous blocks if necessary. That also handles a layout with duplicate indices: MPI
   * forbids overlap in a target datatype, but applies separate accumulates in order.
   */
  override accumulate(
    data: Data | null,
    into: Data | null,
    count: number,
    target: number,
    index: number,
    op: number,
    layout: Layout | undefined,
  ): void {
    const { type } = this;
    const maxBlockLength =
      hasGetAccumulateBug && into !== null ? MAX_GET_ACCUMULATE_BYTES / type.size : MAX_BLOCK_LENGTH;
    const isNoncontiguous =
      layout !== undefined || (into !== null && isRegion(into)) || (data !== null && isRegion(data));
    const wouldCorruptResult = hasGetAccumulateBug && into !== null && isNoncontiguous;
    // Separate calls can each request progress, whereas one long call would wait for a tick of the target's progress
    // thread at every block.
    const wouldStall =
      accumulatesBlockByBlock && this.needsTargetProgress && isNoncontiguous && count > MAX_UNSPLIT_ELEMENTS;
    if (
      count <= maxBlockLength &&
      !wouldCorruptResult &&
      !wouldStall &&
      !this.isEmulatedOp[op] &&
      !getLayoutProperties(layout).hasDuplicates
    ) {
      super.accumulate(data, into, count, target, index, op, layout);
      return;
    }
    const operands = new type.Array(count);
    const results = into && new type.Array(count);
    if (data) copyElements(type, operands, 0, data, 0, count);
    forEachBlock(layout, count, this.isEmulatedOp[op] ? 1 : maxBlockLength, (start, length, offset) => {
      const getBlock = (array: Numbers): Numbers => array.subarray(offset, offset + length);
      if (this.isEmulatedOp[op]) {
        const old = this.fetchAndOp(operands[offset], target, index + start, op);
        if (results) results[offset] = old;
      } else {
        super.accumulate(
          getBlock(operands),
          results && getBlock(results),
          length,
          target,
          index + start,
          op,
          undefined,
        );
      }
    });
    if (!results) return;
    this.flushLocal(target);
    copyElements(type, into, 0, results, 0, count);
  }
}
