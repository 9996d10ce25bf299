// The control window: a small MPI window that accompanies each data window. On each rank it holds the lock words, the
// progress-request counter, the synchronization counters that other ranks increment and, for a dynamic window, the
// table of attached memory.

import { ALL_TARGETS } from "../../../core/window.ts";
import { getAddress, getKoffi, pinAndGetAddress } from "../binding.ts";
import { MPI, mpi } from "../native.ts";
import { hasDirectWindowAccess } from "../workarounds.ts";
import { WindowCalls } from "./calls.ts";

// Displacements in bytes.
export const LOCK_WORD = 0;
/** The lock word of `EmulatedAtomics`. */
export const ATOMICS_LOCK_WORD = 8;
/** Incremented by an origin whose RMA call had to wait for this rank's progress thread. */
export const PROGRESS_REQUEST_COUNTER = 32;
export const TABLE_VERSION = 64;
const SYNC_COUNTERS = 128;

export function getControlBytes(syncCounterCount: number): number {
  return Math.ceil((SYNC_COUNTERS + 4 * syncCounterCount) / 64) * 64;
}

const oneAddress = pinAndGetAddress(Int32Array.of(1));

export class ControlWindow extends WindowCalls {
  private readonly syncCounters: Int32Array;
  /** Element 0 is the operand of `fetchAdd`, and element `rank + 1` is the value fetched from `rank`. */
  private readonly fetchAddBuffer: BigInt64Array;
  private readonly fetchAddAddress: number;

  constructor(stateIndex: number, handle: number, address: number, syncCounterCount: number, size: number) {
    super(stateIndex, handle, !hasDirectWindowAccess);
    this.syncCounters = new Int32Array(
      getKoffi().view(BigInt(address), getControlBytes(syncCounterCount)),
      SYNC_COUNTERS,
    );
    this.fetchAddBuffer = new BigInt64Array(size + 1);
    this.fetchAddAddress = getAddress(this.fetchAddBuffer);
  }

  /**
   * Atomically adds `addend` to the 64-bit word at `displacement` on each target. `getFetchedValue` returns the old
   * values.
   */
  fetchAdd(targets: readonly number[], displacement: number, addend: bigint): void {
    const { fetchAddAddress, handle } = this;
    this.fetchAddBuffer[0] = addend;
    for (const target of targets) {
      const resultAddress = fetchAddAddress + 8 * (target + 1);
      this.beginCall();
      this.endCall(
        "lock",
        mpi.Fetch_and_op(fetchAddAddress, resultAddress, MPI.INT64_T, target, displacement, MPI.SUM, handle),
        target,
      );
    }
    this.flushTargets(targets);
  }

  getFetchedValue(target: number): bigint {
    return this.fetchAddBuffer[target + 1];
  }

  /** Increments the synchronization counter `counterIndex` on `target`. A flush must follow. */
  incrementCounter(target: number, counterIndex: number): void {
    this.incrementWord(target, SYNC_COUNTERS + 4 * counterIndex, target);
  }

  /** Atomically loads this rank's synchronization counter `counterIndex`. */
  loadCounter(counterIndex: number): number {
    return Atomics.load(this.syncCounters, counterIndex);
  }

  /** `progressTarget` receives a progress request if the call is slow; ALL_TARGETS disables that. */
  private incrementWord(target: number, displacement: number, progressTarget: number): void {
    const { INT32_T } = MPI;
    this.beginCall();
    this.endCall(
      "notify",
      mpi.Accumulate(oneAddress, 1, INT32_T, target, displacement, 1, INT32_T, MPI.SUM, this.handle),
      progressTarget,
    );
  }

  readTable(into: Float64Array, target: number, displacement: number): void {
    this.beginCall();
    this.endCall(
      "get",
      mpi.Get(into, into.length, MPI.DOUBLE, target, displacement, into.length, MPI.DOUBLE, this.handle),
    );
    this.flush(target);
  }

  requestProgress(target: number): void {
    this.incrementWord(target, PROGRESS_REQUEST_COUNTER, ALL_TARGETS);
  }

  flushTargets(targets: readonly number[]): void {
    if (targets.length !== 0) this.flush(targets.length === 1 ? targets[0] : ALL_TARGETS);
  }
}
