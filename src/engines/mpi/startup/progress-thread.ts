// The progress thread. An MPI library serves other ranks only during one of its calls, so the process's supervisor
// thread polls the library every millisecond while a window or a pending request exists. That thread also dispatches
// delegated blocking calls to workers.

import { once } from "node:events";
import { parentPort, Worker } from "node:worker_threads";
import { getBundleUrl } from "#platform";
import { createArraySpinlocks, type Spinlocks } from "../../../core/spinlock.ts";
import { Binding, getKoffi, type Library } from "../binding.ts";
import { createLibraryPoller, pollWhileActive } from "../library-polling.ts";
import {
  LIBRARY_LOCK,
  PROGRESS_COUNT,
  PROGRESS_REQUESTS_SEEN,
  PROGRESS_THREAD_ASLEEP,
  PROGRESS_THREAD_READY,
  type ProcessInfo,
  RMA_CALL_COUNT,
} from "../process-info.ts";
import type { FunctionName } from "../signatures.ts";

const TICK_MS = 1;
/**
 * After a progress request, the thread busy-polls this long in each of the next BUSY_POLL_TICKS ticks, since one RMA
 * call may span several ticks.
 */
const BUSY_POLL_MS = 0.5;
const BUSY_POLL_TICKS = 4;
/**
 * A rank that makes this many RMA calls per tick drives progress itself, so busy-polling stops. Busy-polling would
 * compete for the rank's core and slow its calls, so that it would send progress requests too, and two ranks would keep
 * each other's progress threads spinning.
 */
const BUSY_RANK_CALL_COUNT = 8;
/** The thread sleeps only after this many idle ticks, because waking it costs the rank a system call. */
const MAX_IDLE_TICKS = 50;

/** A blocking MPI call that a worker makes on behalf of a thread of the rank; see ../blocking.ts. */
export interface DelegatedCall {
  readonly name: FunctionName;
  readonly args: readonly number[];
  /** The worker stores the return code in word 1, and then sets word 0 to 1. */
  readonly completion: Int32Array;
  /** Calls with the same `queueId` run sequentially, in order of submission. */
  readonly queueId?: number;
}

/**
 * The counter in a control window that other ranks increment to request progress. `address` is valid while the heap's
 * 64-bit word at `windowIdIndex` equals `windowId`.
 */
export interface ProgressRequestCounter {
  readonly address: number;
  readonly windowId: number;
  readonly windowIdIndex: number;
}

export type ProgressThreadRequest =
  | { readonly type: "registerCounter"; readonly counter: ProgressRequestCounter }
  | { readonly type: "delegate"; readonly call: DelegatedCall };

/** The main function of a blocking-call worker. */
export function serveDelegatedCalls(library: Library): void {
  const { functions } = new Binding(library);
  parentPort?.on("message", ({ name, args, completion }: DelegatedCall) => {
    completion[1] = functions[name](...args);
    Atomics.store(completion, 0, 1);
    parentPort?.postMessage(undefined);
  });
}

export class ProgressThread {
  /** Referenced only to prevent garbage collection of the buffer that `pollLibrary` writes to. */
  private readonly binding: Binding;
  private readonly pollLibrary: () => void;
  private readonly processState: Int32Array;
  private readonly locks: Spinlocks;
  /** The last value read from each counter. */
  private readonly counterValues = new Map<ProgressRequestCounter, number>();
  private readonly queues = new Map<number, Promise<void>>();
  private readonly idleWorkers: Worker[] = [];
  private timer: NodeJS.Timeout | undefined = undefined;
  private idleTicks = 0;
  private remainingBusyPollTicks = 0;
  private lastRmaCallCount = 0;
  private isStopped = false;
  readonly processInfo: ProcessInfo;
  private readonly heapFloat64: Float64Array;

  constructor(processInfo: ProcessInfo, heapFloat64: Float64Array) {
    this.processInfo = processInfo;
    this.heapFloat64 = heapFloat64;
    const { library, idleRequest, state: processState } = processInfo;
    this.binding = new Binding(library);
    this.pollLibrary = createLibraryPoller(this.binding, idleRequest);
    this.processState = processState;
    this.locks = createArraySpinlocks(processState);
    this.sleepUntilNeeded();
    Atomics.store(processState, PROGRESS_THREAD_READY, 1);
    Atomics.notify(processState, PROGRESS_THREAD_READY);
  }

  /**
   * Stops the timer until `adjustProgressCount` wakes this thread. This thread sets PROGRESS_THREAD_ASLEEP and then
   * reads PROGRESS_COUNT; the rank writes PROGRESS_COUNT and then reads the flag. At least one sees the other's write,
   * so no wakeup is lost.
   */
  private sleepUntilNeeded(): void {
    clearInterval(this.timer);
    Atomics.store(this.processState, PROGRESS_THREAD_ASLEEP, 1);
    if (Atomics.load(this.processState, PROGRESS_COUNT) !== 0)
      Atomics.store(this.processState, PROGRESS_THREAD_ASLEEP, 0);
    void Promise.resolve(Atomics.waitAsync(this.processState, PROGRESS_THREAD_ASLEEP, 1).value).then(() => {
      this.idleTicks = 0;
      if (!this.isStopped) this.timer = setInterval(() => this.onTick(), TICK_MS).unref();
    });
  }

  private onTick(): void {
    if (Atomics.load(this.processState, PROGRESS_COUNT) === 0) {
      if (++this.idleTicks === MAX_IDLE_TICKS) this.sleepUntilNeeded();
    } else if (this.locks.tryAcquire(LIBRARY_LOCK)) {
      this.idleTicks = 0;
      pollWhileActive(this.pollLibrary);
      if (this.pollProgressCounters())
        this.remainingBusyPollTicks = this.processInfo.isOversubscribed ? 1 : BUSY_POLL_TICKS;
      else if (this.remainingBusyPollTicks > 0) this.remainingBusyPollTicks--;
      if (this.isRankBusy()) this.remainingBusyPollTicks = 0;
      if (this.remainingBusyPollTicks > 0) {
        for (const end = performance.now() + BUSY_POLL_MS; performance.now() < end;) this.pollLibrary();
      }
      this.locks.release(LIBRARY_LOCK);
    }
  }

  private isRankBusy(): boolean {
    const previous = this.lastRmaCallCount;
    this.lastRmaCallCount = this.processState[RMA_CALL_COUNT];
    return (this.lastRmaCallCount - previous) >>> 0 >= BUSY_RANK_CALL_COUNT;
  }

  handleMessage(request: ProgressThreadRequest): void {
    if (request.type === "registerCounter") this.counterValues.set(request.counter, 0);
    else this.dispatchCall(request.call);
  }

  /** Returns whether any counter has changed since the last call, and drops the counters of freed windows. */
  private pollProgressCounters(): boolean {
    let hasNewRequest = false;
    for (const [counter, previous] of this.counterValues) {
      if (this.heapFloat64[counter.windowIdIndex] !== counter.windowId) {
        this.counterValues.delete(counter);
        continue;
      }
      const value = getKoffi().decode.int(BigInt(counter.address));
      this.counterValues.set(counter, value);
      hasNewRequest ||= value !== previous;
    }
    if (hasNewRequest) Atomics.add(this.processState, PROGRESS_REQUESTS_SEEN, 1);
    return hasNewRequest;
  }

  /**
   * Blocking calls do not use libuv's thread pool: the program also needs its four threads, and the running calls could
   * be waiting for one that is still queued.
   */
  private spawnWorker(): Worker {
    return new Worker(getBundleUrl("blocking-call-worker"), { workerData: this.processInfo.library, execArgv: [] });
  }

  private dispatchCall(delegatedCall: DelegatedCall): void {
    const { queueId } = delegatedCall;
    const runOnWorker = async (): Promise<void> => {
      const worker = this.idleWorkers.pop() ?? this.spawnWorker();
      worker.postMessage(delegatedCall);
      await once(worker, "message");
      worker.unref();
      this.idleWorkers.push(worker);
    };
    if (queueId === undefined) void runOnWorker();
    else this.queues.set(queueId, (this.queues.get(queueId) ?? Promise.resolve()).then(runOnWorker));
  }

  stop(): void {
    this.isStopped = true;
    clearInterval(this.timer);
  }
}
