// An MPI communicator handle, stored in words that all threads of the rank share. The communicator may be created
// asynchronously, by MPI_Comm_idup or by a delegated MPI_Comm_split.

import type { Context } from "../../core/context.ts";
import { type Condition, PolledOperation } from "../../core/operation.ts";
import { createArraySpinlocks, type Spinlocks } from "../../core/spinlock.ts";
import type { WaitReason } from "../../core/wait-reason.ts";
import { getAddress } from "./binding.ts";
import { adjustProgressCount, binding, checkReturnCode, MPI, mpi, notifyProgressThread } from "./native.ts";
import { wait } from "./progress.ts";
import { flag, flagAddress } from "./status.ts";

// Offsets in 32-bit words.
const STATE = 0;
/** A spinlock that lets one thread at a time test the MPI_Comm_idup request. */
const TEST_LOCK = 1;
const HANDLE = 2;
const REQUEST = 4;
/** The two words of `DelegatedCall.completion`, used instead of REQUEST for a delegated MPI_Comm_split. */
const COMPLETION = 6;
export const COMMUNICATOR_WORDS = 8;

// Values of the STATE word.
const ABSENT = 0;
const IDUP_PENDING = 1;
const SPLIT_PENDING = 2;
const CREATED = 3;

/** The number of this thread's pending `whenCreated` callbacks. It must reach 0 before MPI_Finalize. */
export const pendingCommunicators = { count: 0 };

export class Communicator implements Condition {
  /** The world rank of each member. */
  readonly members: readonly number[];
  private readonly spinlocks: Spinlocks;
  private cachedHandle: number | undefined = undefined;
  private readonly words: Int32Array;

  constructor(words: Int32Array, members: readonly number[]) {
    this.members = members;
    this.spinlocks = createArraySpinlocks(words);
    this.words = words;
  }

  get isAbsent(): boolean {
    return Atomics.load(this.words, STATE) === ABSENT;
  }

  /** Blocks until the communicator has been created. */
  get handle(): number {
    return this.cachedHandle ?? this.waitForHandle();
  }

  private waitForHandle(): number {
    if (!this.isReady()) wait(this);
    return this.cachedHandle as number;
  }

  adoptHandle(handle: number): void {
    binding.writeHandle(this.words, HANDLE, handle);
    Atomics.store(this.words, STATE, CREATED);
  }

  /** Starts MPI_Comm_idup of `parent`. Collective over `parent`, but non-blocking. */
  startDuplicate(parent: number): void {
    const address = getAddress(this.words);
    checkReturnCode("MPI_Comm_idup", mpi.Comm_idup(parent, address + 4 * HANDLE, address + 4 * REQUEST));
    Atomics.store(this.words, STATE, IDUP_PENDING);
    adjustProgressCount(1);
  }

  /**
   * Like `startDuplicate`, but a blocking-call worker calls MPI_Comm_split, after any earlier delegated split of
   * `parent`. It splits instead of duplicating because of `dupBlocksCommCreation`.
   */
  delegateDuplicate(parent: number): void {
    const { words } = this;
    const args = [parent, 0, 0, getAddress(words) + 4 * HANDLE];
    Atomics.store(words, STATE, SPLIT_PENDING);
    notifyProgressThread({
      type: "delegate",
      call: { name: "Comm_split", args, completion: words.subarray(COMPLETION), queueId: parent },
    });
  }

  /** Tests whether the communicator exists. Any thread of the rank may be the one that completes the creation. */
  isReady(): boolean {
    if (this.cachedHandle !== undefined) return true;
    const { words } = this;
    if (Atomics.load(words, STATE) === IDUP_PENDING && this.spinlocks.tryAcquire(TEST_LOCK)) {
      try {
        if (Atomics.load(words, STATE) === IDUP_PENDING) this.testDuplicate();
      } finally {
        this.spinlocks.release(TEST_LOCK);
      }
    }
    if (Atomics.load(words, STATE) === SPLIT_PENDING && Atomics.load(words, COMPLETION) !== 0) {
      checkReturnCode("MPI_Comm_split", words[COMPLETION + 1]);
      Atomics.store(words, STATE, CREATED);
    }
    if (Atomics.load(words, STATE) === CREATED) this.cachedHandle = binding.readHandle(words, HANDLE);
    return this.cachedHandle !== undefined;
  }

  private testDuplicate(): void {
    checkReturnCode("MPI_Comm_idup", mpi.Test(getAddress(this.words) + 4 * REQUEST, flagAddress, MPI.STATUS_IGNORE));
    if (flag[0] === 0) return;
    mpi.Comm_set_errhandler(binding.readHandle(this.words, HANDLE), MPI.ERRORS_RETURN);
    Atomics.store(this.words, STATE, CREATED);
    adjustProgressCount(-1);
  }

  getWaitReason(): WaitReason {
    return { type: "collective", collective: "MPI_Comm_idup", peers: [] };
  }

  /** Calls `callback` once the communicator exists: immediately, or from a later `progress`. */
  whenCreated(callback: () => void): void {
    pendingCommunicators.count++;
    const tryComplete = (): boolean => {
      if (!this.isReady()) return false;
      pendingCommunicators.count--;
      callback();
      return true;
    };
    new PolledOperation(tryComplete, this.getWaitReason());
  }

  free(): void {
    if (!this.isAbsent) binding.callWithHandlePointer("Comm_free", this.handle);
  }
}

/** A context as its transports and collectives use it. */
export interface ContextCommunicators extends Context {
  /** Carries the program's messages and native collectives. */
  readonly userComm: Communicator;
  /** A private duplicate of `userComm` that carries the messages of collective schedules. */
  readonly internalComm: Communicator;
  /** Starts creating `internalComm`. Collective. */
  createInternalComm(): void;
  /** The handle of `userComm`. Blocks until it is safe to start a non-blocking collective on it. */
  readonly collectiveHandle: number;
}
