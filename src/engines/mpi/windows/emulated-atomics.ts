// Emulates the atomic operations that the library lacks, as a get and a put under an exclusive lock on the target:
// - compare-and-swap where the library's is broken (see `hasCompareAndSwapBug`). Every other atomic operation on the
//   window then takes that lock in shared mode;
// - every atomic operation on a Float16Array window.

import { type ElementType, FLOAT16, type Value } from "../../../core/element-types.ts";
import { hasCompareAndSwapBug } from "../workarounds.ts";
import { AccumulateWorkarounds } from "./accumulate-workarounds.ts";
import { emulateFloat16Accumulate } from "./float16-accumulate.ts";
import type { ReaderWriterLocks } from "./locks.ts";

export function needsAtomicsLock(type: ElementType, isLibraryAllocated: boolean): boolean {
  return type === FLOAT16 || hasCompareAndSwapBug(type, isLibraryAllocated);
}

type AccumulateArguments = Parameters<AccumulateWorkarounds["accumulate"]>;

export abstract class EmulatedAtomics extends AccumulateWorkarounds {
  /** Defined if `needsAtomicsLock` is true for the window. */
  protected atomicsLock: ReaderWriterLocks | undefined = undefined;

  /** Runs `operation` and completes its RMA calls while holding the lock on `target`. */
  private withLock<T>(atomicsLock: ReaderWriterLocks, target: number, isExclusive: boolean, operation: () => T): T {
    if (isExclusive) atomicsLock.lockExclusive(target);
    else atomicsLock.lockShared(target);
    try {
      const result = operation();
      this.flush(target);
      return result;
    } finally {
      if (isExclusive) atomicsLock.unlockExclusive(target);
      else atomicsLock.unlockShared(target);
    }
  }

  override accumulate(...args: AccumulateArguments): void {
    if (this.atomicsLock === undefined) super.accumulate(...args);
    else if (this.type !== FLOAT16) this.withLock(this.atomicsLock, args[3], false, () => super.accumulate(...args));
    else if (args[2] !== 0)
      this.withLock(this.atomicsLock, args[3], true, () => emulateFloat16Accumulate(this, ...args));
  }

  override accumulateValue(value: Value, target: number, index: number, op: number): void {
    if (this.atomicsLock === undefined) super.accumulateValue(value, target, index, op);
    else if (this.type === FLOAT16) this.fetchAndOp(value, target, index, op);
    else this.withLock(this.atomicsLock, target, false, () => super.accumulateValue(value, target, index, op));
  }

  override fetchAndOp(value: Value, target: number, index: number, op: number): Value {
    if (this.atomicsLock === undefined) return super.fetchAndOp(value, target, index, op);
    if (this.type !== FLOAT16)
      return this.withLock(this.atomicsLock, target, false, () => super.fetchAndOp(value, target, index, op));
    const oldValues = new Float16Array(1);
    this.accumulate(Float16Array.of(value as number), oldValues, 1, target, index, op, undefined);
    return oldValues[0];
  }

  override compareAndSwap(expected: Value, value: Value, target: number, index: number): Value {
    if (this.atomicsLock === undefined) return super.compareAndSwap(expected, value, target, index);
    const oldValues = new this.type.Array(1);
    return this.withLock(this.atomicsLock, target, true, () => {
      this.get(oldValues, 1, target, index, undefined);
      this.flush(target);
      if (oldValues[0] === expected) this.putValue(value, target, index);
      return oldValues[0];
    });
  }
}
