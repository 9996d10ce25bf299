// The synchronization calls of a window, and the epoch rules that they and the RMA operations must follow.

import { PROC_NULL } from "../../core/constants.ts";
import { engine } from "../../core/engine.ts";
import { createErrorFromFailure, formatValue, throwMpiError } from "../../core/errors.ts";
import { COMPLETED_OPERATION } from "../../core/operation.ts";
import { createRankArray } from "../../core/rank-array.ts";
import { ALL_TARGETS, MODE_NOSUCCEED, type Window } from "../../core/window.ts";
import { throwResizedBuffer } from "../buffers.ts";
import type { Group } from "../group.ts";
import { RequestImpl } from "../requests/request.ts";
import type { Request } from "../requests/types.ts";
import { GENERATION, SharedState } from "../shared-state.ts";
import { AccessCache } from "./access-cache.ts";
import { type Assertion, encodeAssertions, FENCE_ASSERTIONS, LOCK_ASSERTIONS, POST_ASSERTIONS } from "./assertions.ts";
import { OriginBuffers } from "./origin-buffers.ts";
import { RankList, type Ranks } from "./rank-list.ts";

// Indices into the window's shared state, which all threads of the rank use.
const MODE = 1;
/** The number of locks that the rank's threads hold. */
const LOCK_COUNT = 2;
/** 1 while an exposure epoch is open. */
const POSTED = 3;
export const EPOCH_WORD_COUNT = 4;

const POST_PENDING = -1;

// The values of `words[MODE]`. Locks on single targets are held in mode NONE. A fence opens an epoch only if an RMA
// operation follows it, which changes AFTER_FENCE to IN_FENCE.
const NONE = 0;
const AFTER_FENCE = 1;
const STARTED = 2;
/** In this mode and higher ones, every target is accessible. */
const IN_FENCE = 3;
const LOCKED_ALL = 4;
const EPOCH_OPENERS = ["lock", "lock", "start", "a fence followed by RMA operations", "lockAll"];

/** The result of `lock` and `lockAll`. Disposing of it unlocks, unless the program has already unlocked explicitly. */
class LockGuard implements Disposable {
  private readonly window: Epochs;
  private readonly target: number;
  private readonly serial: number;

  constructor(window: Epochs, target: number, serial: number) {
    this.window = window;
    this.target = target;
    this.serial = serial;
  }

  [Symbol.dispose](): void {
    this.window.unlockIfHeld(this.target, this.serial);
  }
}

/**
 * The synchronization calls of a window. Epochs belong to the rank, but only the thread that locked a target can unlock
 * it.
 */
export class Epochs {
  /** @internal */
  protected readonly words: Int32Array;
  /** @internal */
  protected readonly generation: number;
  /** @internal */
  protected readonly size: number;
  /** Indexed by target: the serial number of this thread's lock, which is odd if exclusive, or falsy if it holds none. */
  private readonly lockSerials: number[];
  /**
   * Indexed by target: the number of the rank's locks on it, where undefined means 0. In a `start` epoch: POST_PENDING
   * until the target's `post` has been observed, and then 1.
   */
  private targetStates: number[] | Int32Array;
  /**
   * @internal The target states and the two rank lists, once another thread has the window. They are not part of
   * `state`, because they take three words per rank.
   */
  protected peerState: SharedState | undefined = undefined;
  /** @internal */
  readonly accessCache: AccessCache;
  /** @internal */
  protected readonly originBuffers = new OriginBuffers();
  /** @internal Indexed by target: the limit to store in the access cache. */
  protected cacheableLengths: ArrayLike<number>;
  private serial = 0;
  private lockAllSerial = 0;
  private readonly origins = new RankList();
  private readonly targets = new RankList();
  /** @internal */
  protected readonly window: Window;
  /** @internal */
  protected readonly group: Group;
  /** @internal */
  readonly state: SharedState;

  /** @internal */
  constructor(window: Window, group: Group, state: SharedState) {
    this.window = window;
    this.group = group;
    this.state = state;
    this.words = state.words;
    this.generation = state.generation;
    this.size = group.size;
    this.accessCache = new AccessCache(this.size);
    this.cacheableLengths = window.lengths;
    this.lockSerials = createRankArray(this.size, 0);
    this.targetStates = createRankArray(this.size, 0);
  }

  /**
   * @internal Moves the per-rank epoch state to shared memory, unless it is there, and returns that memory. A thread
   * that receives the window passes the sender's result as `received`.
   */
  protected shareEpochs(received?: SharedState): SharedState {
    if (this.peerState !== undefined) return this.peerState;
    const listWords = RankList.getWordCount(this.size);
    const peerState = received ?? SharedState.create(GENERATION + 1 + this.size + 2 * listWords);
    const words = peerState.words.subarray(GENERATION + 1);
    for (const [target, state] of Object.entries(this.targetStates)) if (state !== 0) words[Number(target)] = state;
    this.targetStates = words.subarray(0, this.size);
    this.origins.share(words.subarray(this.size, this.size + listWords));
    this.targets.share(words.subarray(this.size + listWords));
    this.accessCache.clear();
    this.accessCache.isShared = true;
    this.originBuffers.disable();
    this.peerState = peerState;
    return peerState;
  }

  /** @internal */
  protected checkAlive(call: string): void {
    if (this.words[GENERATION] !== this.generation) throwMpiError("ERR_WIN", `${call}: the window has been freed`);
  }

  /** @internal Validates the window and `target`. Returns false if `target` is PROC_NULL. */
  protected checkTarget(call: string, target: number): boolean {
    this.checkAlive(call);
    if (Number.isInteger(target) && target >= 0 && target < this.size) return true;
    return (
      target !== PROC_NULL &&
      throwMpiError(
        "ERR_RANK",
        `${call}: target must be an integer from 0 to ${this.size - 1}, but is ${formatValue(target)}`,
      )
    );
  }

  /** @internal Throws unless a passive target epoch is open on `target`. Returns false if `target` is PROC_NULL. */
  protected checkPassive(call: string, target: number): boolean {
    const { accessCache } = this;
    return (
      (typeof target === "number" && accessCache.limits[target] >= 0 && accessCache.isPassive) ||
      this.checkPassiveSlowPath(call, target)
    );
  }

  /** @internal Adds `target`, which must be accessible in the current epoch, to the access cache. */
  protected cacheTarget(target: number): void {
    const mode = this.words[MODE];
    if (mode !== NONE) this.accessCache.add(target, this.cacheableLengths[target], mode === LOCKED_ALL);
  }

  private checkPassiveSlowPath(call: string, target: number): boolean {
    if (!this.checkTarget(call, target)) return false;
    const mode = this.words[MODE];
    if (mode === NONE ? this.targetStates[target] > 0 : mode === LOCKED_ALL) {
      this.cacheTarget(target);
      return true;
    }
    throwMpiError(
      "ERR_RMA_SYNC",
      `${call}: no passive target epoch is open on target rank ${target}; call lock(${target}) or lockAll first`,
    );
  }

  /** @internal */
  protected ensureOpen(call: string, target: number): void {
    if (!(this.targetStates[target] > 0) && this.words[MODE] < IN_FENCE) this.openTarget(call, target);
  }

  /** Called on the first access to `target`: opens the fence epoch, waits for the target's `post`, or throws. */
  private openTarget(call: string, target: number): void {
    const { words } = this;
    if (words[MODE] === AFTER_FENCE) {
      words[MODE] = IN_FENCE;
    } else if (this.targetStates[target] === POST_PENDING) {
      this.window.waitForPost(target);
      this.targetStates[target] = 1;
    } else if (words[MODE] === IN_FENCE || this.targetStates[target] > 0) {
      // Another thread of this rank made the target accessible after the caller's check.
    } else if (words[MODE] === STARTED) {
      throwMpiError(
        "ERR_RMA_SYNC",
        `${call}: target rank ${target} is not among the targets of start, ${formatValue(this.targets.ranks)}`,
      );
    } else {
      throwMpiError(
        "ERR_RMA_SYNC",
        `${call}: no access epoch is open on target rank ${target}; call lock, lockAll, fence or start first`,
      );
    }
  }

  private throwEpochOpen(call: string, opener = EPOCH_OPENERS[this.words[MODE]]): never {
    throwMpiError("ERR_RMA_SYNC", `${call}: the epoch opened by ${opener} is still open; end it first`);
  }

  /** @internal */
  protected checkNoAccessEpoch(call: string): void {
    this.checkAlive(call);
    if (this.words[MODE] > AFTER_FENCE || this.words[LOCK_COUNT] !== 0) this.throwEpochOpen(call);
  }

  /** @internal */
  protected checkNoExposureEpoch(call: string): void {
    if (this.words[POSTED] !== 0) this.throwEpochOpen(call, "post");
  }

  /**
   * Must be the last step of a call that completes the operations on `target`, so that the epoch ends even if this
   * throws.
   */
  private finishOperations(call: string, target: number): void {
    this.originBuffers.complete(target);
    if (this.window.takeLostResult?.()) throwResizedBuffer(call);
  }

  /** @internal Returns the call that opened an epoch which is still open, if there is one. */
  protected findEpochOpener(): string | undefined {
    const { words } = this;
    if (words[LOCK_COUNT] !== 0) return "lock";
    if (words[MODE] > AFTER_FENCE) return EPOCH_OPENERS[words[MODE]];
    return words[POSTED] !== 0 ? "post" : undefined;
  }

  private allocateSerial(): number {
    this.serial = (this.serial & 0xfff_ffff) + 2;
    return this.serial;
  }

  /**
   * Opens a passive target epoch on one rank (`MPI_Win_lock`). The same thread must unlock it. Not collective; blocks
   * until the lock is acquired, without requiring a call by the target.
   * @param target The target rank, or `PROC_NULL`.
   * @param mode "exclusive" (the default) or "shared".
   * @param assertions Optionally "nocheck".
   * @returns An object that unlocks when disposed, as in `using _ = win.lock(0)`.
   */
  lock(target: number, mode: "exclusive" | "shared" = "exclusive", ...assertions: Assertion[]): Disposable {
    const { words } = this;
    const isExclusive = mode === "exclusive";
    const serial = this.allocateSerial() + (isExclusive ? 1 : 0);
    const isFastPath =
      (isExclusive || mode === "shared") &&
      this.getLockSerial(target) === 0 &&
      words[GENERATION] === this.generation &&
      words[MODE] === NONE;
    const assertionBits = assertions.length === 0 ? 0 : encodeAssertions("lock", assertions, LOCK_ASSERTIONS);
    if (isFastPath || this.checkLock(target, mode)) {
      this.window.lock(target, isExclusive, assertionBits);
      this.lockSerials[target] = serial;
      this.adjustLockCount(target, 1);
      this.accessCache.addLocked(target, this.cacheableLengths[target]);
    }
    return new LockGuard(this, target, serial);
  }

  /** Returns undefined if `target` is not a rank of the window, and may do so if it has never been locked. */
  private getLockSerial(target: number): number | undefined {
    return typeof target === "number" ? this.lockSerials[target] : undefined;
  }

  /** The slow path of `lock`. Returns false if `target` is PROC_NULL. */
  private checkLock(target: number, mode: string): boolean {
    if (mode !== "exclusive" && mode !== "shared")
      throwMpiError("ERR_LOCKTYPE", `lock: mode must be "exclusive" or "shared", but is ${formatValue(mode)}`);

    if (!this.checkTarget("lock", target)) return false;
    if (this.words[MODE] > AFTER_FENCE) this.throwEpochOpen("lock");
    if (this.lockSerials[target])
      throwMpiError("ERR_RMA_SYNC", `lock: this thread has already locked target rank ${target}`);
    this.words[MODE] = NONE;
    return true;
  }

  private adjustLockCount(target: number, change: number): void {
    const { words } = this;
    if (this.accessCache.isShared) {
      Atomics.add(words, LOCK_COUNT, change);
      Atomics.add(this.targetStates as Int32Array, target, change);
    } else {
      words[LOCK_COUNT] += change;
      this.targetStates[target] = (this.targetStates[target] | 0) + change;
    }
  }

  /**
   * Ends the epoch of this thread's `lock` (`MPI_Win_unlock`). Not collective; blocks until this thread's operations on
   * `target` are complete at the origin and the target.
   * @param target The locked rank, or `PROC_NULL`.
   */
  unlock(target: number): void {
    const serial = this.getLockSerial(target);
    if (!serial) {
      this.checkUnlock(target);
      return;
    }
    this.lockSerials[target] = 0;
    this.accessCache.remove(target);
    this.adjustLockCount(target, -1);
    this.window.unlock(target, (serial & 1) !== 0);
    this.finishOperations("unlock", target);
  }

  private checkUnlock(target: number): void {
    if (this.checkTarget("unlock", target))
      throwMpiError("ERR_RMA_SYNC", `unlock: this thread has not locked target rank ${target}`);
  }

  /** @internal */
  unlockIfHeld(target: number, serial: number): void {
    if (target !== ALL_TARGETS) {
      if (this.lockSerials[target] === serial) this.unlock(target);
    } else if (this.lockAllSerial === serial && this.state.isAlive && this.words[MODE] === LOCKED_ALL) {
      this.unlockAll();
    }
  }

  /**
   * Opens a passive target epoch with a shared lock on every rank, for all threads of the calling rank
   * (`MPI_Win_lock_all`). Not collective; may block while an exclusive lock is held.
   * @param assertions Optionally "nocheck".
   * @returns An object that unlocks when disposed, as in `using _ = win.lockAll()`.
   */
  lockAll(...assertions: Assertion[]): Disposable {
    this.checkNoAccessEpoch("lockAll");
    const assertionBits = encodeAssertions("lockAll", assertions, LOCK_ASSERTIONS);
    // The mode is set atomically before locking, so that only one of two concurrent callers succeeds.
    const mode = this.words[MODE];
    if (mode > AFTER_FENCE || Atomics.compareExchange(this.words, MODE, mode, LOCKED_ALL) !== mode)
      this.throwEpochOpen("lockAll");
    this.window.lockAll(assertionBits);
    this.lockAllSerial = this.allocateSerial();
    return new LockGuard(this, ALL_TARGETS, this.lockAllSerial);
  }

  /**
   * Ends the epoch of `lockAll` (`MPI_Win_unlock_all`). Not collective; blocks until the epoch's operations are
   * complete at the origin and their targets.
   */
  unlockAll(): void {
    this.checkAlive("unlockAll");
    if (this.words[MODE] !== LOCKED_ALL) throwMpiError("ERR_RMA_SYNC", "unlockAll: no epoch opened by lockAll is open");
    this.window.unlockAll();
    this.accessCache.clear();
    this.words[MODE] = NONE;
    this.finishOperations("unlockAll", ALL_TARGETS);
  }

  /** Throws outside a passive target epoch. Returns false if `target` is PROC_NULL. */
  private checkFlush(call: string, target: number | undefined): boolean {
    return target === undefined ? this.checkFlushAll(call) : this.checkPassive(call, target);
  }

  private checkFlushAll(call: string): boolean {
    this.checkAlive(call);
    if (this.words[MODE] === LOCKED_ALL || this.words[LOCK_COUNT] !== 0) return true;
    throwMpiError("ERR_RMA_SYNC", `${call}: no passive target epoch is open; call lock or lockAll first`);
  }

  /**
   * Completes the operations issued so far at the origin and the target (`MPI_Win_flush`, `MPI_Win_flush_all`).
   * Requires a passive target epoch. Not collective; blocks.
   * @param target The target rank, or `PROC_NULL`. Default: all targets.
   */
  flush(target?: number): void {
    if (!this.checkFlush("flush", target)) return;
    this.window.flush(target ?? ALL_TARGETS);
    this.finishOperations("flush", target ?? ALL_TARGETS);
  }

  /**
   * Completes the operations issued so far at the origin only, so that their buffers may be reused or read
   * (`MPI_Win_flush_local`, `MPI_Win_flush_local_all`). Requires a passive target epoch. Not collective; blocks.
   * @param target The target rank, or `PROC_NULL`. Default: all targets.
   */
  flushLocal(target?: number): void {
    if (!this.checkFlush("flushLocal", target)) return;
    this.window.flushLocal(target ?? ALL_TARGETS);
    this.finishOperations("flushLocal", target ?? ALL_TARGETS);
  }

  /**
   * Starts a `flush`. MPI has no nonblocking `MPI_Win_flush`. Requires a passive target epoch. Not collective; does not
   * wait for the target's program.
   * @param target The target rank, or `PROC_NULL`. Default: all targets.
   * @returns A request that completes when the operations issued so far are complete at the origin and the target.
   */
  iflush(target?: number): Request {
    const operation = this.checkFlush("iflush", target)
      ? this.window.iflush(target ?? ALL_TARGETS)
      : COMPLETED_OPERATION;
    return new RequestImpl("iflush", operation, () => this.finishOperations("iflush", target ?? ALL_TARGETS));
  }

  /**
   * Orders direct loads and stores of the window's memory (`MPI_Win_sync`). Call it in any loop that polls `local`.
   * Local; never blocks.
   */
  sync(): void {
    this.checkAlive("sync");
    this.window.sync();
  }

  /**
   * Completes all ranks' operations since the previous fence, and opens the next epoch (`MPI_Win_fence`). Collective;
   * blocks.
   * @param assertions Any of "nostore", "noput", "noprecede" and "nosucceed".
   */
  fence(...assertions: Assertion[]): void {
    const { words } = this;
    if (words[GENERATION] !== this.generation || words[MODE] !== IN_FENCE) this.checkNoAccessEpoch("fence");
    this.checkNoExposureEpoch("fence");
    const assertionBits = assertions.length === 0 ? 0 : encodeAssertions("fence", assertions, FENCE_ASSERTIONS);
    this.accessCache.clear();
    const failure = this.window.fence(assertionBits);
    if (failure !== undefined) throw createErrorFromFailure("fence", failure);
    words[MODE] = (assertionBits & MODE_NOSUCCEED) !== 0 ? NONE : AFTER_FENCE;
    this.finishOperations("fence", ALL_TARGETS);
  }

  /**
   * Opens an exposure epoch, which `wait` or `test` ends (`MPI_Win_post`). Local; never blocks.
   * @param origins The ranks that may access this rank's memory: a group, or ranks in the window's communicator.
   * @param assertions Any of "nocheck", "nostore" and "noput".
   */
  post(origins: Ranks, ...assertions: Assertion[]): void {
    const { words } = this;
    this.checkAlive("post");
    this.checkNoExposureEpoch("post");
    if (words[MODE] === IN_FENCE) this.throwEpochOpen("post");
    const assertionBits = assertions.length === 0 ? 0 : encodeAssertions("post", assertions, POST_ASSERTIONS);
    this.window.post(this.origins.assign("post", origins, this.group), assertionBits);
    if (words[MODE] === AFTER_FENCE) words[MODE] = NONE;
    words[POSTED] = 1;
  }

  /**
   * Opens an access epoch, which `complete` ends (`MPI_Win_start`). Not collective; either this call or the first
   * operation on a target blocks until that target has called `post`.
   * @param targets The ranks that may be accessed: a group, or ranks in the window's communicator.
   * @param assertions Optionally "nocheck".
   */
  start(targets: Ranks, ...assertions: Assertion[]): void {
    this.checkNoAccessEpoch("start");
    const assertionBits = assertions.length === 0 ? 0 : encodeAssertions("start", assertions, LOCK_ASSERTIONS);
    const ranks = this.targets.assign("start", targets, this.group);
    this.window.start(ranks, assertionBits);
    this.setMode(STARTED, ranks, POST_PENDING);
  }

  /**
   * Ends the access epoch of `start` (`MPI_Win_complete`). Not collective; blocks until the epoch's operations are
   * complete at the origin, so that their buffers may be reused or read.
   */
  complete(): void {
    this.checkAlive("complete");
    if (this.words[MODE] !== STARTED)
      throwMpiError("ERR_RMA_SYNC", "complete: no access epoch opened by start is open");
    const { ranks } = this.targets;
    this.window.complete(ranks);
    this.accessCache.clear();
    this.setMode(NONE, ranks, 0);
    this.finishOperations("complete", ALL_TARGETS);
  }

  private setMode(mode: number, targets: readonly number[], targetState: number): void {
    this.words[MODE] = mode;
    for (let index = 0; index < targets.length; index++) this.targetStates[targets[index]] = targetState;
  }

  private getPostedOrigins(call: string): readonly number[] {
    this.checkAlive(call);
    return this.words[POSTED] !== 0
      ? this.origins.ranks
      : throwMpiError("ERR_RMA_SYNC", `${call}: no exposure epoch opened by post is open`);
  }

  /**
   * Ends the exposure epoch of `post` (`MPI_Win_wait`). Not collective; blocks until every origin has called
   * `complete`. Their writes are then visible in `local`.
   */
  wait(): void {
    this.window.waitExposure(this.getPostedOrigins("wait"));
    this.words[POSTED] = 0;
  }

  /**
   * Ends the exposure epoch of `post` if every origin has called `complete` (`MPI_Win_test`). Local; never blocks.
   * @returns Whether the epoch has ended. If so, the origins' writes are visible in `local`.
   */
  test(): boolean {
    const origins = this.getPostedOrigins("test");
    engine.progress();
    const hasEnded = this.window.testExposure(origins);
    if (hasEnded) this.words[POSTED] = 0;
    else engine.yieldIfOversubscribed();
    return hasEnded;
  }
}
