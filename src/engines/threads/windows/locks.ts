// The passive-target locks of one window, as one thread uses them. Each target has a reader-writer lock in the heap,
// which origins acquire without the target's participation. test/models/threads-lock.pml models the protocol.
//
// Writers queue by ticket. When a writer unlocks, all waiting readers acquire the lock at once, so neither readers nor
// writers starve. The first queued writer blocks new readers, but not indefinitely, since a current holder may be
// waiting for one of those readers; see writer-preference.ts.
//
// `lockAll` has three modes, which a window cycles through:
// - MODE_FLAGS: `lockAll` only sets a flag in the caller's own block. No exclusive lock can be held.
// - MODE_DRAINING: a writer is waiting for all flags to be cleared, and `lockAll` acquires each target's lock.
// - MODE_LOCKS: exclusive locks are allowed. After UNCONTENDED_THRESHOLD consecutive uncontended calls of `lockAll`, a
//   rank restores MODE_FLAGS while it holds every lock.

import type { Condition } from "../../../core/operation.ts";
import { createOtherReason, type LockMode, type WaitReason } from "../../../core/wait-reason.ts";
import { getRemainingPreferenceMs, getTimestampMs } from "../../../core/writer-preference.ts";
import { wakeRank } from "../../../shm/doorbell.ts";
import {
  LOCK_NEXT_TICKET,
  LOCK_SERVING,
  LOCK_STATE,
  LOCK_WAITERS,
  LOCK_WRITER_SINCE,
  WINDOW_LOCK_ALL_FLAG,
  WINDOW_LOCK_ALL_MODE,
  WINDOW_LOCK_ALL_SINCE,
  WINDOW_LOCK_ALL_WAITERS,
} from "../../../shm/heap-layout.ts";
import {
  addWord,
  compareExchangeWord,
  exchangeWord,
  heapInt32,
  loadWord,
  orWord,
  storeThenLoad,
  storeWord,
} from "../../../shm/thread-heap.ts";
import { wait } from "../progress.ts";

// The fields of LOCK_STATE: the counts of holding and of waiting readers, and three flags.
const READER = 1;
const READERS_MASK = 0x3fff;
const WAITING_SHIFT = 14;
const WAITING_READER = 1 << WAITING_SHIFT;
const WAITING_READERS_MASK = READERS_MASK << WAITING_SHIFT;
const WRITER = 1 << 28;
const WRITER_QUEUED = 1 << 29;
/** Toggled by the `unlockExclusive` that converts the waiting readers into holders. */
const READER_PHASE = 1 << 30;

// The mode is in the low two bits of WINDOW_LOCK_ALL_MODE. The other bits count cycles, which prevents ABA errors.
const MODE_COUNT = 4;
const MODE_FLAGS = 0;
const MODE_DRAINING = 1;
const MODE_LOCKS = 2;
const UNCONTENDED_THRESHOLD = 64;

const getLockAllMode = (modeState: number): number => modeState & (MODE_COUNT - 1);

export class WindowLocks {
  /** The number of consecutive `lockAll` calls that acquired every lock without waiting. */
  private uncontendedCount = 0;
  /** Rank 0's control block, which holds the window's `lockAll` state. */
  private readonly rootBlock: number;
  private readonly blocks: ArrayLike<number>;
  private readonly members: readonly number[];
  private readonly rank: number;
  private readonly getHolders: (target: number) => readonly number[];

  constructor(
    blocks: ArrayLike<number>,
    members: readonly number[],
    rank: number,
    getHolders: (target: number) => readonly number[],
  ) {
    this.blocks = blocks;
    this.members = members;
    this.rank = rank;
    this.getHolders = getHolders;
    this.rootBlock = blocks[0];
  }

  lockShared(target: number): void {
    if (!this.tryLockShared(target, WRITER | WRITER_QUEUED)) this.waitForSharedLock(target);
  }

  private tryLockShared(target: number, blockingFlags: number): boolean {
    const lock = this.blocks[target] + LOCK_STATE;
    // The non-atomic read may be stale; the compare-and-swap validates it.
    for (let state = heapInt32[lock]; (state & blockingFlags) === 0;) {
      const observed = compareExchangeWord(lock, state, state + READER);
      if (observed === state) return true;
      state = observed;
    }
    return false;
  }

  private waitForSharedLock(target: number): void {
    const block = this.blocks[target];
    const lock = block + LOCK_STATE;
    const readerPhase = addWord(lock, WAITING_READER) & READER_PHASE;
    let remainingPreferenceMs = Infinity;
    const tryAcquire = (): boolean => {
      for (;;) {
        const state = loadWord(lock);
        if ((state & READER_PHASE) !== readerPhase) return true;
        const isWriterQueued = (state & WRITER_QUEUED) !== 0;
        remainingPreferenceMs =
          (state & WRITER) !== 0
            ? Infinity
            : isWriterQueued
              ? getRemainingPreferenceMs(loadWord(block + LOCK_WRITER_SINCE))
              : 0;
        if (remainingPreferenceMs > 0) return false;
        if (compareExchangeWord(lock, state, state - WAITING_READER + READER) === state) return true;
      }
    };
    this.waitUntil(
      target,
      () => this.getLockReason("shared", target),
      tryAcquire,
      () => remainingPreferenceMs / 1000,
    );
  }

  unlockShared(target: number): void {
    const previousState = addWord(this.blocks[target] + LOCK_STATE, -READER);
    if ((previousState & (READERS_MASK | WRITER_QUEUED)) === (READER | WRITER_QUEUED)) this.wakeWaiters(target);
  }

  lockExclusive(target: number): void {
    const { rootBlock } = this;
    const lock = this.blocks[target] + LOCK_STATE;
    for (;;) {
      if (
        getLockAllMode(heapInt32[rootBlock + WINDOW_LOCK_ALL_MODE]) !== MODE_LOCKS ||
        heapInt32[rootBlock + WINDOW_LOCK_ALL_WAITERS] !== 0
      )
        this.yieldToLockAll();
      const unlockedState = heapInt32[lock] & READER_PHASE;
      if (compareExchangeWord(lock, unlockedState, unlockedState | WRITER) !== unlockedState)
        this.waitForExclusiveLock(target);
      // MODE_FLAGS is restored only by a rank that holds every lock, so a mode loaded after acquiring this lock is
      // stable.
      if (getLockAllMode(loadWord(rootBlock + WINDOW_LOCK_ALL_MODE)) === MODE_LOCKS) return;
      this.unlockExclusive(target);
    }
  }

  private waitForExclusiveLock(target: number): void {
    const block = this.blocks[target];
    const lock = block + LOCK_STATE;
    const getWaitReason = (): WaitReason => this.getLockReason("exclusive", target);
    const ticket = addWord(block + LOCK_NEXT_TICKET, 1);
    this.waitUntil(target, getWaitReason, () => loadWord(block + LOCK_SERVING) === ticket);
    // The timestamp is stored first, so a reader that sees WRITER_QUEUED also sees this writer's timestamp.
    storeWord(block + LOCK_WRITER_SINCE, getTimestampMs());
    orWord(lock, WRITER_QUEUED);
    this.waitUntil(target, getWaitReason, () => {
      for (;;) {
        const state = loadWord(lock);
        if ((state & (READERS_MASK | WRITER)) !== 0) return false;
        if (compareExchangeWord(lock, state, state - WRITER_QUEUED + WRITER) === state) return true;
      }
    });
    const next = (ticket + 1) | 0;
    // LOCK_SERVING is stored before LOCK_NEXT_TICKET is loaded, and a writer takes its ticket before it loads
    // LOCK_SERVING. Either that writer sees that it is being served, or this thread sees its ticket and wakes it.
    if (storeThenLoad(block + LOCK_SERVING, next, block + LOCK_NEXT_TICKET) !== next) this.wakeWaiters(target);
  }

  unlockExclusive(target: number): void {
    const lock = this.blocks[target] + LOCK_STATE;
    let state = heapInt32[lock];
    for (;;) {
      const waitingCount = (state & WAITING_READERS_MASK) >> WAITING_SHIFT;
      const flags = state & (WRITER_QUEUED | READER_PHASE);
      const observed = compareExchangeWord(
        lock,
        state,
        waitingCount === 0 ? flags : (flags ^ READER_PHASE) + waitingCount * READER,
      );
      if (observed === state) break;
      state = observed;
    }
    if ((state & (WAITING_READERS_MASK | WRITER_QUEUED)) !== 0) this.wakeWaiters(target);
  }

  lockAll(): void {
    const modeWord = this.rootBlock + WINDOW_LOCK_ALL_MODE;
    if (getLockAllMode(heapInt32[modeWord]) === MODE_FLAGS) {
      // The flag is stored before the mode is loaded; `disableFlagMode` does the reverse.
      if (getLockAllMode(storeThenLoad(this.blocks[this.rank] + WINDOW_LOCK_ALL_FLAG, 1, modeWord)) === MODE_FLAGS)
        return;
      this.clearLockAllFlag();
    }
    let busyTarget = this.tryLockAll(-1, WRITER | WRITER_QUEUED);
    const modeState = loadWord(modeWord);
    this.uncontendedCount =
      busyTarget < 0 && getLockAllMode(modeState) === MODE_LOCKS
        ? (this.uncontendedCount + 1) % (UNCONTENDED_THRESHOLD + 1)
        : 0;
    if (this.uncontendedCount === UNCONTENDED_THRESHOLD)
      compareExchangeWord(modeWord, modeState, modeState - MODE_LOCKS + MODE_COUNT);
    if (busyTarget < 0) return;
    // To avoid deadlock, hold no lock while waiting for one. New writers defer to this rank in `yieldToLockAll`.
    if (addWord(this.rootBlock + WINDOW_LOCK_ALL_WAITERS, 1) === 0)
      storeWord(this.rootBlock + WINDOW_LOCK_ALL_SINCE, getTimestampMs());
    while (busyTarget >= 0) {
      this.lockShared(busyTarget);
      busyTarget = this.tryLockAll(busyTarget, WRITER);
    }
    addWord(this.rootBlock + WINDOW_LOCK_ALL_WAITERS, -1);
    this.wakeWaiters(0);
  }

  /**
   * Acquires a shared lock on every target but `heldTarget`, and returns -1. If a lock has one of `blockingFlags` set,
   * releases all locks, including `heldTarget`, and returns that lock's target.
   */
  private tryLockAll(heldTarget: number, blockingFlags: number): number {
    for (let target = 0; target < this.blocks.length; target++) {
      if (target === heldTarget || this.tryLockShared(target, blockingFlags)) continue;
      for (let acquired = 0; acquired < target; acquired++) this.unlockShared(acquired);
      if (heldTarget > target) this.unlockShared(heldTarget);
      return target;
    }
    return -1;
  }

  unlockAll(): void {
    if (heapInt32[this.blocks[this.rank] + WINDOW_LOCK_ALL_FLAG] !== 0) this.clearLockAllFlag();
    else for (let target = 0; target < this.blocks.length; target++) this.unlockShared(target);
  }

  private clearLockAllFlag(): void {
    storeWord(this.blocks[this.rank] + WINDOW_LOCK_ALL_FLAG, 0);
    this.wakeWaiters(this.rank);
  }

  /**
   * Advances the window to MODE_LOCKS. MODE_DRAINING is stored before the flags are loaded, and `lockAll` stores its
   * flag before it loads the mode. Either this thread sees the flag and waits, or that rank sees the new mode and
   * acquires each lock instead.
   */
  private disableFlagMode(): void {
    const modeWord = this.rootBlock + WINDOW_LOCK_ALL_MODE;
    for (let modeState = loadWord(modeWord); getLockAllMode(modeState) !== MODE_LOCKS; modeState = loadWord(modeWord)) {
      const holderCount = getLockAllMode(modeState) === MODE_DRAINING ? this.blocks.length : 0;
      for (let holder = 0; holder < holderCount; holder++) {
        const block = this.blocks[holder];
        const getWaitReason = (): WaitReason => ({
          type: "peerCall",
          ranks: [this.members[holder]],
          call: "unlockAll",
        });
        this.waitUntil(
          holder,
          getWaitReason,
          () => loadWord(block + WINDOW_LOCK_ALL_FLAG) === 0 || loadWord(modeWord) !== modeState,
        );
      }
      compareExchangeWord(modeWord, modeState, modeState + 1);
    }
  }

  /**
   * Prepares for an exclusive lock: disables MODE_FLAGS, and gives preference to ranks that are waiting in `lockAll`.
   */
  private yieldToLockAll(): void {
    const { rootBlock } = this;
    this.disableFlagMode();
    let remainingPreferenceMs = 0;
    const mayProceed = (): boolean => {
      remainingPreferenceMs =
        loadWord(rootBlock + WINDOW_LOCK_ALL_WAITERS) === 0
          ? 0
          : getRemainingPreferenceMs(loadWord(rootBlock + WINDOW_LOCK_ALL_SINCE));
      return remainingPreferenceMs === 0;
    };
    this.waitUntil(
      0,
      () => createOtherReason("another rank's lockAll"),
      mayProceed,
      () => remainingPreferenceMs / 1000,
    );
  }

  private getLockReason(mode: LockMode, target: number): WaitReason {
    return { type: "lock", mode, target: this.members[target], holders: this.getHolders(target) };
  }

  /**
   * Blocks until `attempt` returns true. The rank sets its bit in the LOCK_WAITERS of `target` before each attempt, and
   * an unlocker changes the lock before it reads those bits. Either the attempt sees the change, or the rank is woken.
   */
  private waitUntil(
    target: number,
    getWaitReason: () => WaitReason,
    attempt: () => boolean,
    getPollInterval?: () => number,
  ): void {
    if (attempt()) return;
    const waiters = this.blocks[target] + LOCK_WAITERS + (this.rank >> 5);
    const bit = 1 << (this.rank & 31);
    const condition: Condition = {
      isReady: () => {
        if ((loadWord(waiters) & bit) === 0) orWord(waiters, bit);
        return attempt();
      },
      getWaitReason,
      getPollInterval,
    };
    wait(condition);
  }

  private wakeWaiters(target: number): void {
    const waiters = this.blocks[target] + LOCK_WAITERS;
    for (let base = 0; base < this.members.length; base += 32) {
      const word = waiters + (base >> 5);
      for (let bits = loadWord(word) === 0 ? 0 : exchangeWord(word, 0); bits !== 0; bits &= bits - 1) {
        wakeRank(this.members[base + 31 - Math.clz32(bits & -bits)]);
      }
    }
  }
}
