// A reader-writer lock on one 64-bit word per target, updated with MPI_Fetch_and_op. An uncontended acquisition costs
// one round trip. MPI_Win_lock is not used: its locks belong to a process instead of a thread, may be acquired as late
// as the first flush, block the thread's other operations, and either starve writers or delay readers indefinitely.
//
// Writers queue by ticket. The writer whose ticket is being served holds the lock once it observes a reader count of 0,
// and sets WRITER_WAITING until then. A new reader defers to that one writer, but only for a limited time,
// because the current readers may be waiting for the new one. It then stays in the reader count, which blocks the next
// writer, and acquires the lock as soon as no writer holds it. The periods of deferral grow, as core/writer-preference.ts
// describes, so readers whose critical sections overlap cannot starve the writer.

import type { LockMode } from "../../../core/wait-reason.ts";
import { getRemainingPreferenceMs, getTimestampMs } from "../../../core/writer-preference.ts";
import { waitUntil } from "../progress.ts";
import type { ControlWindow } from "./control-window.ts";

// Fields of the lock word, from the lowest bit: reader count (21 bits), WRITER_WAITING (1), ticket being served (21),
// next ticket (21).
const READER = 1n;
const READER_MASK = 0x1f_ffffn;
const WRITER_WAITING = 1n << 21n;
const SERVING_SHIFT = 22n;
const NEXT_SHIFT = 43n;
const MAX_TICKET = 0x1f_ffffn;

const getServingTicket = (word: bigint): bigint => (word >> SERVING_SHIFT) & MAX_TICKET;
const getNextTicket = (word: bigint): bigint => (word >> NEXT_SHIFT) & MAX_TICKET;
const hasWriter = (word: bigint): boolean => getServingTicket(word) !== getNextTicket(word);
const isHeldByWriter = (word: bigint): boolean => hasWriter(word) && (word & WRITER_WAITING) === 0n;

export class ReaderWriterLocks {
  private readonly members: readonly number[];
  private readonly allRanks: readonly number[];
  /** This thread's ticket for each target. */
  private readonly tickets: bigint[] = [];
  /** For each target, the writer that this thread last deferred to, and when it first did. */
  private readonly deferrals: { readonly ticket: bigint; readonly sinceMs: number }[] = [];
  private readonly control: ControlWindow;
  private readonly displacement: number;

  constructor(control: ControlWindow, displacement: number, members: readonly number[]) {
    this.control = control;
    this.displacement = displacement;
    this.members = members;
    this.allRanks = [...members.keys()];
  }

  private fetchAdd(target: number, addend: bigint): bigint {
    this.control.fetchAdd([target], this.displacement, addend);
    return this.control.getFetchedValue(target);
  }

  private waitForWord(mode: LockMode, target: number, predicate: (word: bigint) => boolean): void {
    waitUntil(() => predicate(this.fetchAdd(target, 0n)), {
      type: "lock",
      mode,
      target: this.members[target],
      holders: [],
    });
  }

  lockExclusive(target: number): void {
    let word = this.fetchAdd(target, 1n << NEXT_SHIFT);
    const ticket = getNextTicket(word);
    this.tickets[target] = ticket;
    if (getServingTicket(word) !== ticket) {
      this.waitForWord("exclusive", target, (current) => {
        word = current;
        return getServingTicket(current) === ticket;
      });
    }
    while ((word & READER_MASK) !== 0n) {
      this.fetchAdd(target, WRITER_WAITING);
      this.waitForWord("exclusive", target, (current) => (current & READER_MASK) === 0n);
      word = this.fetchAdd(target, -WRITER_WAITING);
    }
  }

  unlockExclusive(target: number): void {
    // The serving field must wrap to 0 without carrying into the next-ticket field.
    this.fetchAdd(target, (this.tickets[target] === MAX_TICKET ? -MAX_TICKET : 1n) << SERVING_SHIFT);
  }

  lockShared(target: number): void {
    const initialWord = this.fetchAdd(target, READER);
    if (!hasWriter(initialWord)) return;
    this.fetchAdd(target, -READER);
    const ticket = getServingTicket(initialWord);
    if (this.deferrals[target]?.ticket !== ticket) this.deferrals[target] = { ticket, sinceMs: getTimestampMs() };
    const deadline = performance.now() + getRemainingPreferenceMs(this.deferrals[target].sinceMs);
    this.waitForWord("shared", target, (word) => getServingTicket(word) !== ticket || performance.now() > deadline);
    if (isHeldByWriter(this.fetchAdd(target, READER)))
      this.waitForWord("shared", target, (word) => !isHeldByWriter(word));
  }

  unlockShared(target: number): void {
    this.fetchAdd(target, -READER);
  }

  /**
   * Acquires a shared lock on every target. To avoid deadlock, it releases all locks before it waits for a contended
   * one.
   */
  lockAll(): void {
    const { control, allRanks } = this;
    for (let lockedTarget = -1; ;) {
      const others = allRanks.filter((target) => target !== lockedTarget);
      const isContended = lockedTarget < 0 ? hasWriter : isHeldByWriter;
      control.fetchAdd(others, this.displacement, READER);
      const contendedTarget = others.find((target) => isContended(control.getFetchedValue(target)));
      if (contendedTarget === undefined) return;
      this.unlockAll();
      this.lockShared(contendedTarget);
      lockedTarget = contendedTarget;
    }
  }

  unlockAll(): void {
    this.control.fetchAdd(this.allRanks, this.displacement, -READER);
  }
}
