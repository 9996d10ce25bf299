// Groups a thread's incomplete one-sided operations into batches, so that one flush completes a batch in constant time.

import { happensAfter, type ThreadState, type VectorClock } from "./happens-before.ts";

/**
 * The clocks at which threads observed the completion of a batch of operations. A clock completes only those operations
 * of the batch that happen before it.
 */
export type Completion = VectorClock[];

/** How many batches completed by other threads of the rank are retained for a later flush by the issuing thread. */
const MAX_RETAINED_BATCHES = 4;

/** The operations of one thread that one type of synchronization call completes together. */
export class PendingOperations {
  private openBatches: Completion[] = [];
  private currentBatch: Completion | undefined = undefined;
  private lastIssueClock: VectorClock | undefined = undefined;

  /** Adds an operation issued at `issueClock`, and returns its batch. */
  addOperation(issueClock: VectorClock): Completion {
    if (this.currentBatch === undefined) {
      this.currentBatch = [];
      this.openBatches.push(this.currentBatch);
    }
    this.lastIssueClock = issueClock;
    return this.currentBatch;
  }

  /** Makes later operations start a new batch, and returns all open batches. */
  sealBatches(): readonly Completion[] {
    this.currentBatch = undefined;
    return [...this.openBatches];
  }

  /** Removes and returns all open batches. The caller becomes responsible for completing them. */
  removeBatches(): readonly Completion[] {
    const batches = this.sealBatches();
    this.openBatches = [];
    return batches;
  }

  /** Records that a thread, which need not be the issuing one, observes the completion of `batches`. */
  completeBatches({ clock }: ThreadState, batches: readonly Completion[] = this.openBatches): void {
    const { lastIssueClock } = this;
    if (lastIssueClock === undefined || batches.length === 0) return;
    const issuerId = lastIssueClock.threadId;
    const isIssuer = clock.threadId === issuerId;
    const isEquivalent = (recorded: VectorClock): boolean =>
      recorded.threadId === clock.threadId && recorded.observedTimes[issuerId] === clock.observedTimes[issuerId];
    for (const batch of batches) if (isIssuer || !batch.some(isEquivalent)) batch.push(clock);
    if (batches === this.openBatches && happensAfter(clock, lastIssueClock)) this.currentBatch = undefined;
    if (isIssuer) this.openBatches = this.openBatches.filter((batch) => !batches.includes(batch));
    else if (this.currentBatch === undefined) this.openBatches = this.openBatches.slice(-MAX_RETAINED_BATCHES);
  }
}
