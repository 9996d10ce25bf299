// The public window class, with notified access and `free`. The RMA operations and synchronization calls are inherited.

import type { Numbers, Scalar } from "../../core/element-types.ts";
import { engine } from "../../core/engine.ts";
import { createErrorFromFailure, formatCount, formatValue, isCount, throwMpiError } from "../../core/errors.ts";
import type { Data, Layout } from "../../core/layout.ts";
import { type Condition, PolledOperation } from "../../core/operation.ts";
import type { RmaOpFor } from "../../core/ops.ts";
import { NotTransferableError, SERIALIZE } from "../../core/serialization.ts";
import { createOtherReason, type WaitReason } from "../../core/wait-reason.ts";
import type { Window, WindowDescriptor } from "../../core/window.ts";
import type { Group } from "../group.ts";
import { prepareToFree } from "../memory.ts";
import { trackHandle, untrackHandle } from "../open-handles.ts";
import { RequestImpl } from "../requests/request.ts";
import type { Request } from "../requests/types.ts";
import { type HandleDescriptor, SharedState, type SharedStateDescriptor } from "../shared-state.ts";
import { ExposedRanges } from "./exposed-ranges.ts";
import { RmaOperations } from "./rma-operations.ts";

const MAX_NOTIFICATION_COUNT = 0x7fff_ffff;
/** The key of a `mpi4ts/tools` object's own `describeOpenState`. Such an object may keep an epoch open. */
const TOOL_WINDOW = Symbol.for("mpi4ts.toolWindow");

/** @internal What another thread needs to construct its own object for a window. */
export interface WinArguments {
  readonly window: WindowDescriptor;
  readonly group: Group;
  readonly typeId: number;
  readonly isDynamic: boolean;
  readonly peerState: SharedStateDescriptor;
}

/** The reusable wait condition of `waitNotify`. It consumes the notifications when it becomes ready. */
class NotificationCondition implements Condition {
  counter = 0;
  count = 0;
  private readonly window: Window;

  constructor(window: Window) {
    this.window = window;
  }

  isReady(): boolean {
    return this.window.consumeNotifications(this.counter, this.count);
  }

  getWaitReason(): WaitReason {
    return createNotificationReason(this.counter, this.count);
  }
}

function createNotificationReason(counter: number, count: number): WaitReason {
  return createOtherReason(`${formatCount(count, "notification")} on counter ${counter}`);
}

/**
 * A window (`MPI_Win`): memory on each rank of a communicator that other ranks read and write with one-sided
 * operations.
 *
 * Notified access is an extension of MPI for passive target epochs. It increments a counter on the target after the
 * operation, and all earlier operations of this thread on that target and window, are complete there. `counter`
 * defaults to the caller's rank, so that the target can tell origins apart.
 */
export class Win<A extends Numbers> extends RmaOperations<A> implements Disposable {
  /**
   * This rank's window memory (`MPI_WIN_BASE`). If the window allocated it, its `buffer` contains exactly its bytes,
   * and `free` frees it too.
   */
  readonly local = this.window.local as A;
  /** @internal */
  readonly exposedRanges = new ExposedRanges(this.state);
  private readonly rank = this.group.rank as number;
  private readonly notificationCondition = new NotificationCondition(this.window);

  /** @internal */
  constructor(...args: ConstructorParameters<typeof RmaOperations<A>>) {
    super(...args);
    trackHandle(this);
  }

  /** @internal The epochs of a window that threads share may outlast an invocation, so only the rank reports them. */
  describeOpenState(isRankMain: boolean): string | undefined {
    if (!this.state.isAlive || (this.accessCache.isShared && !isRankMain)) return undefined;
    if (TOOL_WINDOW in this) return (this[TOOL_WINDOW] as () => string | undefined)();
    const opener = this.findEpochOpener();
    return opener && `an open epoch, from ${opener}, on a window of ${this.type.name}`;
  }

  /**
   * Returns a rank's memory in a window from `allocateSharedWindow` (`MPI_Win_shared_query`). Local; never blocks.
   * @param rank A rank in the window's communicator.
   * @returns An array for direct loads and stores, whose `buffer` contains the memory of all ranks in rank order.
   */
  shared(rank: number): A {
    if (!this.checkTarget("shared", rank)) throwMpiError("ERR_RANK", "shared: rank must not be PROC_NULL");
    const memory = this.window.getSharedView(rank) as A | undefined;
    return memory ?? throwMpiError("ERR_RMA_FLAVOR", "shared: the window was not created by allocateSharedWindow");
  }

  private checkCounter(call: string, rank: number, counter: number): void {
    const counterCount = this.window.counterCounts[rank];
    if (Number.isInteger(counter) && counter >= 0 && counter < counterCount) return;
    throwMpiError(
      "ERR_ARG",
      `${call}: counter must be a non-negative integer less than ${counterCount}, the number of counters on rank ${rank}, but is ${formatValue(counter)}`,
    );
  }

  /** Validates the epoch, `target` and `counter`. Returns false if `target` is PROC_NULL. */
  private checkNotify(call: string, target: number, counter: number): boolean {
    const hasTarget = this.checkPassive(call, target);
    if (hasTarget) this.checkCounter(call, target, counter);
    return hasTarget;
  }

  /**
   * Performs a `put`, and increments a counter on the target once the data is there. MPI has no counterpart. Requires a
   * passive target epoch; `data` may be modified after a flush. Not collective; does not wait for the target's program.
   * @param data The array, region or single value to write, of the window's element type.
   * @param target The target rank, or `PROC_NULL`.
   * @param index The index of the first element in the target's window.
   * @param counter The index of the target's notification counter. Default: the caller's rank.
   * @param layout Selects the target's elements, relative to `index`. Default: contiguous.
   */
  putNotify(
    data: Data<A> | Scalar<A>,
    target: number,
    index: number,
    counter: number = this.rank,
    layout?: Layout,
  ): void {
    const hasTarget = this.checkNotify("putNotify", target, counter);
    this.issuePut("putNotify", data, target, index, layout);
    if (hasTarget) this.window.notify(target, counter);
  }

  /**
   * Performs a `get`, and increments a counter on the target once the target may modify the elements. MPI has no
   * counterpart. Requires a passive target epoch; `into` is valid after a flush. Not collective; does not wait for the
   * target's program.
   * @param into The array or region to read into, of the window's element type.
   * @param target The target rank, or `PROC_NULL`.
   * @param index The index of the first element in the target's window.
   * @param counter The index of the target's notification counter. Default: the caller's rank.
   * @param layout Selects the target's elements, relative to `index`. Default: contiguous.
   */
  getNotify(into: Data<A>, target: number, index: number, counter: number = this.rank, layout?: Layout): void {
    const hasTarget = this.checkNotify("getNotify", target, counter);
    this.issueGet("getNotify", into, target, index, layout);
    if (hasTarget) this.window.notify(target, counter);
  }

  /**
   * Performs an `accumulate`, and increments a counter on the target once the update is applied. MPI has no
   * counterpart. Requires a passive target epoch; `data` may be modified after a flush. Not collective; does not wait
   * for the target's program.
   * @param data The operands: an array, region or single value of the window's element type.
   * @param target The target rank, or `PROC_NULL`.
   * @param index The index of the first element in the target's window.
   * @param op A built-in op such as "sum", or "replace" or "noop".
   * @param counter The index of the target's notification counter. Default: the caller's rank.
   * @param layout Selects the target's elements, relative to `index`. Default: contiguous.
   */
  accumulateNotify(
    data: Data<A> | Scalar<A>,
    target: number,
    index: number,
    op: RmaOpFor<A>,
    counter: number = this.rank,
    layout?: Layout,
  ): void {
    const hasTarget = this.checkNotify("accumulateNotify", target, counter);
    this.issueAccumulate("accumulateNotify", data, target, index, op, layout);
    if (hasTarget) this.window.notify(target, counter);
  }

  /**
   * Increments a counter on the target once this thread's earlier operations on that target and window are complete
   * there. MPI has no counterpart. Requires a passive target epoch. Not collective; does not wait for the target's
   * program.
   * @param target The target rank, or `PROC_NULL`.
   * @param counter The index of the target's notification counter. Default: the caller's rank.
   */
  notify(target: number, counter: number = this.rank): void {
    if (this.checkNotify("notify", target, counter)) this.window.notify(target, counter);
  }

  private checkConsumeArguments(call: string, counter: number, count: number): void {
    this.checkAlive(call);
    this.checkCounter(call, this.rank, counter);
    if (!isCount(count) || count > MAX_NOTIFICATION_COUNT)
      throwMpiError(
        "ERR_ARG",
        `${call}: count must be an integer from 0 to ${MAX_NOTIFICATION_COUNT}, but is ${formatValue(count)}`,
      );
  }

  /**
   * Waits until a counter is at least `count`, and subtracts `count`. The notified writes are then visible in `local`.
   * MPI has no counterpart. Requires no epoch. Not collective; blocks.
   * @param counter The index of one of this rank's counters. By default, an origin notifies the counter with its own
   *   rank as index.
   * @param count The number of notifications to consume. Default: 1.
   */
  waitNotify(counter: number, count = 1): void {
    this.checkConsumeArguments("waitNotify", counter, count);
    const { notificationCondition } = this;
    notificationCondition.counter = counter;
    notificationCondition.count = count;
    if (!notificationCondition.isReady()) engine.wait(notificationCondition);
  }

  /**
   * Subtracts `count` from a counter if it is at least `count`. The notified writes are then visible in `local`. MPI
   * has no counterpart. Requires no epoch. Local; never blocks.
   * @param counter The index of one of this rank's counters. By default, an origin notifies the counter with its own
   *   rank as index.
   * @param count The number of notifications to consume. Default: 1.
   * @returns Whether the notifications were consumed. If false, the counter is unchanged.
   */
  testNotify(counter: number, count = 1): boolean {
    this.checkConsumeArguments("testNotify", counter, count);
    engine.progress();
    const wasConsumed = this.window.consumeNotifications(counter, count);
    if (!wasConsumed) engine.yieldIfOversubscribed();
    return wasConsumed;
  }

  /**
   * Starts waiting until a counter is at least `count`, to subtract `count`. MPI has no counterpart. Requires no epoch.
   * Local; never blocks.
   * @param counter The index of one of this rank's counters. By default, an origin notifies the counter with its own
   *   rank as index.
   * @param count The number of notifications to consume. Default: 1.
   * @returns A request. Once it is complete, the notified writes are visible in `local`.
   */
  iwaitNotify(counter: number, count = 1): Request {
    this.checkConsumeArguments("iwaitNotify", counter, count);
    let wasConsumed = false;
    const tryConsume = (): boolean => {
      wasConsumed = this.state.isAlive && this.window.consumeNotifications(counter, count);
      return wasConsumed || !this.state.isAlive;
    };
    return new RequestImpl(
      "iwaitNotify",
      new PolledOperation(tryConsume, createNotificationReason(counter, count)),
      () => {
        if (!wasConsumed) this.checkAlive("iwaitNotify");
      },
    );
  }

  /**
   * Frees this window, and its memory if the window allocated it (`MPI_Win_free`). This thread's views of that memory
   * become empty; if a pending operation or another window uses it, the call throws ERR_BUFFER and changes nothing. No
   * epoch may be open. Collective; blocks until all ranks have called it.
   */
  free(): void {
    this.checkNoAccessEpoch("free");
    this.checkNoExposureEpoch("free");
    if (this.window.ownsMemory) prepareToFree("the window's memory", this.local);
    const failure = this.window.free();
    if (failure !== undefined) throw createErrorFromFailure("free", failure);
    this.state.free();
    this.peerState?.free();
    this.exposedRanges.clear();
    this.originBuffers.disable();
    untrackHandle(this);
  }

  /** Calls `free` (`MPI_Win_free`) unless this window has been freed. Collective; blocks. */
  [Symbol.dispose](): void {
    if (this.state.isAlive) this.free();
  }

  /** @internal Called on a thread that receives this window, with the sender's `WinArguments.peerState`. */
  markShared(peerState: SharedStateDescriptor): this {
    this.shareEpochs(SharedState.deserialize(peerState));
    return this;
  }

  /** @internal */
  protected get isDynamic(): boolean {
    return false;
  }

  /** @internal */
  [SERIALIZE](): HandleDescriptor {
    if (!this.state.isAlive) throw new NotTransferableError("a freed window");
    const peerState = this.shareEpochs().serialize();
    const { group, isDynamic } = this;
    const winArguments: WinArguments = {
      window: this.window.serialize(),
      group,
      typeId: this.type.id,
      isDynamic,
      peerState,
    };
    return { handleType: "window", state: this.state.serialize(), factoryArgument: winArguments };
  }
}
