// The base class for RMA calls on one MPI window. It serializes the calls of a rank's threads, because some libraries
// fail on concurrent calls, and requests progress from a target that responds slowly.

import { ALL_TARGETS } from "../../../core/window.ts";
import { threadState } from "../../../shm/doorbell.ts";
import { acquireSpinlock, releaseSpinlock } from "../../../shm/thread-heap.ts";
import { binding, mpi, processState } from "../native.ts";
import { RMA_CALL_COUNT } from "../process-info.ts";
import { CALL_LOCK } from "./shared-state.ts";

const { Win_flush, Win_flush_all, Win_flush_local, Win_flush_local_all, Win_sync } = mpi;

const SLOW_CALL_MS = 0.2;

export abstract class WindowCalls {
  private readonly callLock: number;
  private callStartTime = 0;
  protected readonly stateIndex: number;
  protected readonly handle: number;
  /** Whether an RMA call may need progress at the target in order to complete. */
  protected readonly needsTargetProgress: boolean;

  constructor(stateIndex: number, handle: number, needsTargetProgress: boolean) {
    this.stateIndex = stateIndex;
    this.handle = handle;
    this.needsTargetProgress = needsTargetProgress;
    this.callLock = stateIndex + CALL_LOCK;
  }

  /** Must precede each RMA call, whose return code is then passed to `endCall`. No code between the two may throw. */
  protected beginCall(): void {
    if (threadState.isMultithreaded) acquireSpinlock(this.callLock);
    if (!this.needsTargetProgress) return;
    this.callStartTime = performance.now();
    processState[RMA_CALL_COUNT]++;
  }

  protected endCall(call: string, code: number, target: number = ALL_TARGETS): void {
    if (threadState.isMultithreaded) releaseSpinlock(this.callLock);
    if (code !== 0) binding.checkReturnCode(call, code);
    if (this.needsTargetProgress && target !== ALL_TARGETS && performance.now() - this.callStartTime > SLOW_CALL_MS)
      this.requestProgress(target);
  }

  /**
   * Increments `target`'s progress-request counter, so that its progress thread busy-polls. Called after an RMA call
   * takes longer than SLOW_CALL_MS.
   */
  protected abstract requestProgress(target: number): void;

  flush(target: number): void {
    this.beginCall();
    this.endCall("flush", target === ALL_TARGETS ? Win_flush_all(this.handle) : Win_flush(target, this.handle), target);
  }

  flushLocal(target: number): void {
    const { handle } = this;
    this.beginCall();
    this.endCall(
      "flushLocal",
      target === ALL_TARGETS ? Win_flush_local_all(handle) : Win_flush_local(target, handle),
      target,
    );
  }

  /** Calls MPI_Win_sync, which orders this thread's loads and stores with the library's accesses. */
  syncMemory(): void {
    this.beginCall();
    this.endCall("sync", Win_sync(this.handle));
  }
}
