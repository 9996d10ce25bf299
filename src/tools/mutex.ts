// A queue lock. The holder and the waiting ranks form a linked list in rank 0's window, which is modified under that
// window's exclusive lock. A waiting rank blocks until its predecessor sends a notification, so waiting causes no
// traffic. A node ID is a rank plus one, so that the zeroed window is an empty list.

import type { Comm, Win } from "mpi4ts";
import { checkComm, throwMpiError } from "./checks.ts";
import { WindowTool } from "./window-tool.ts";

const NO_NODE = 0;
/** The window index of the last node's ID. The ID of node n's successor is at index n. */
const TAIL_INDEX = 0;
/** The notification counter that signals a rank that it now holds the mutex. */
const GRANT_COUNTER = 0;

/** A mutual-exclusion lock between ranks, granted in FIFO order. It is not reentrant. */
export class Mutex extends WindowTool<Int32Array> {
  /** @internal */
  private readonly nodeId: number;
  /** @internal The result of `lock` while this rank holds the mutex, and otherwise `undefined`. */
  private guard: Disposable | undefined;

  /**
   * Creates an unlocked mutex. Collective. Built on `MPI_Win_allocate`.
   * @param comm The ranks that share the mutex.
   */
  constructor(comm: Comm) {
    checkComm("Mutex", comm);
    super("Mutex", comm.allocateWindow(Int32Array, comm.rank === 0 ? comm.size + 1 : 0, { counters: 1 }));
    this.nodeId = comm.rank + 1;
  }

  /**
   * Blocks until this rank holds the mutex. Not collective. Built on `MPI_Win_lock`, `MPI_Fetch_and_op` and
   * `Win.waitNotify`.
   * @returns A guard that unlocks the mutex when it is disposed: `using _ = mutex.lock()`.
   */
  lock(): Disposable {
    const win = this.getWindow("lock");
    if (this.guard) throwMpiError("ERR_RMA_SYNC", "Mutex.lock: this rank already holds the mutex");
    win.lock(0);
    const predecessor = win.fetchAndOp(this.nodeId, 0, TAIL_INDEX, "replace");
    if (predecessor !== NO_NODE) win.accumulate(this.nodeId, 0, predecessor, "replace");
    win.unlock(0);
    if (predecessor !== NO_NODE) win.waitNotify(GRANT_COUNTER);
    const guard: Disposable = {
      [Symbol.dispose]: () => {
        if (this.guard === guard) this.unlock();
      },
    };
    this.guard = guard;
    return guard;
  }

  /**
   * Releases the mutex to the rank that has waited longest. First complete any RMA operations on the data that the
   * mutex protects. Not collective. Built on `MPI_Win_lock`, `MPI_Fetch_and_op` and `Win.notify`.
   */
  unlock(): void {
    const win = this.getWindow("unlock");
    if (!this.guard) throwMpiError("ERR_RMA_SYNC", "Mutex.unlock: this rank does not hold the mutex");
    this.guard = undefined;
    win.lock(0);
    const successor = win.fetchAndOp(NO_NODE, 0, this.nodeId, "replace");
    if (successor === NO_NODE) win.accumulate(NO_NODE, 0, TAIL_INDEX, "replace");
    win.unlock(0);
    if (successor === NO_NODE) return;
    const successorRank = successor - 1;
    win.lock(successorRank, "shared");
    win.notify(successorRank, GRANT_COUNTER);
    win.unlock(successorRank);
  }

  /** @internal */
  protected override describeOpenState(): string | undefined {
    return this.guard && "a locked Mutex";
  }

  /** @internal A mutex keeps no epoch open between calls. */
  protected override prepareFree(_win: Win<Int32Array>): void {
    if (this.guard) throwMpiError("ERR_RMA_SYNC", "Mutex.free: this rank holds the mutex; unlock it first");
  }
}
