// The supervisor's side of `--check`: reads the event log while the job runs, and dispatches each event to its handler.

import { ByteRing } from "../../../core/byte-ring.ts";
import { createJobError, MpiError } from "../../../core/errors.ts";
import type { JobFailure } from "../../../runtime/protocol.ts";
import type { Site } from "../../instrument/sites.ts";
import { type CheckThreadData, EVENT_LENGTH, EVENT_NAMES, type Events } from "../events.ts";
import { WindowAnalyzer } from "./active-target.ts";
import { createDiagnostic, Diagnostic } from "./diagnostic.ts";
import { type CriticalSection, ThreadState } from "./happens-before.ts";
import { MemoryAnalyzer } from "./memory.ts";
import { RequestAnalyzer } from "./requests.ts";

/** The log is polled, because waking the supervisor on each call would cost the ranks far more. */
const POLL_INTERVAL_MS = 2;
/** If one poll reads more than this, the next poll is immediate. */
const IMMEDIATE_POLL_BYTES = 1 << 18;
/** The events before this index in EVENT_NAMES create no happens-before edge, so they do not advance the clock. */
const FIRST_CLOCK_ADVANCING_EVENT = EVENT_NAMES.indexOf("allocate");

type EventHandler = (...args: number[]) => void;

export class Analyzer {
  private readonly ring = new ByteRing();
  private readonly sites: readonly Site[];
  private readonly failJob: (failure: JobFailure) => void;
  private readonly sendLocks: SharedArrayBuffer;
  private readonly threads: ThreadState[] = [];
  private readonly heldLocksByRank: CriticalSection[][];
  private readonly memory = new MemoryAnalyzer();
  private readonly requests = new RequestAnalyzer(this.memory);
  private readonly windows = new WindowAnalyzer(this.memory, this.requests);
  private readonly handlers = EVENT_NAMES.map((name) => {
    const owner = [this.memory, this.requests, this.windows].find((analyzer) => name in analyzer) as unknown as Events;
    return (owner[name] as EventHandler).bind(owner);
  });
  private firstError: JobFailure | undefined = undefined;
  private isClosed = false;

  constructor(rankCount: number, sites: readonly Site[], failJob: (failure: JobFailure) => void) {
    this.sites = sites;
    this.failJob = failJob;
    this.sendLocks = new SharedArrayBuffer(4 * rankCount);
    this.heldLocksByRank = Array.from({ length: rankCount }, () => []);
    this.pollLog();
  }

  registerThread(rank: number): CheckThreadData {
    const threadId = this.threads.length;
    this.threads.push(new ThreadState(threadId, rank, this.heldLocksByRank[rank]));
    return { threadId, log: this.ring.buffer, sendLocks: this.sendLocks };
  }

  private readonly pollLog = (): void => {
    if (this.isClosed) return;
    const byteCount = this.readLog();
    if (this.firstError) this.failJob(this.firstError);
    else if (byteCount > IMMEDIATE_POLL_BYTES) setImmediate(this.pollLog);
    else setTimeout(this.pollLog, POLL_INTERVAL_MS).unref();
  };

  /** Analyzes the events logged since the previous call, and returns their size in bytes. */
  private readLog(): number {
    const batches: [ThreadState, Float64Array][] = [];
    let byteCount = 0;
    this.ring.read((threadId, { buffer, byteOffset, length }) => {
      batches.push([this.threads[threadId], new Float64Array(buffer, byteOffset, length / 8)]);
      byteCount += length;
    });
    try {
      if (!this.firstError) for (const [thread, events] of batches) this.dispatchEvents(thread, events);
    } catch (error) {
      this.firstError =
        error instanceof Diagnostic ? this.createFailure(error) : { error, rank: undefined, exitCode: 1 };
    }
    return byteCount;
  }

  private dispatchEvents(thread: ThreadState, events: Float64Array): void {
    const { memory, handlers } = this;
    memory.currentThread = thread;
    for (let i = 0; i < events.length; i += EVENT_LENGTH) {
      thread.currentSite = events[i + 1] | 0;
      memory.sequenceNumber++;
      handlers[events[i]](events[i + 2], events[i + 3], events[i + 4], events[i + 5], events[i + 6], events[i + 7]);
      if (events[i] >= FIRST_CLOCK_ADVANCING_EVENT) thread.advanceClock();
    }
  }

  private createFailure(diagnostic: Diagnostic, messageSuffix = ""): JobFailure {
    const { code, rank } = diagnostic;
    return {
      error: createJobError(code, rank, diagnostic.formatMessage(this.sites) + messageSuffix),
      rank,
      exitCode: 1,
    };
  }

  /**
   * Analyzes the rest of the log after every thread has stopped, and returns the job's failure. A diagnostic takes
   * precedence over `failure`, because the diagnosed error may have caused it.
   */
  close(failure: JobFailure | undefined): JobFailure | undefined {
    this.isClosed = true;
    this.readLog();
    if (this.firstError) return this.firstError;
    if (failure) {
      const { error } = failure;
      if (!(error instanceof MpiError) || error.code !== "ERR_DEADLOCK") return failure;
      const unsafeSend = this.requests.findSendRequiringBuffering();
      return unsafeSend ? this.createFailure(unsafeSend, `; ${error.message}`) : failure;
    }
    const [heldLock] = this.heldLocksByRank.flat();
    const diagnostic = heldLock
      ? createDiagnostic("ERR_RMA_SYNC")`${heldLock.acquisition} has no matching unlock`
      : (this.windows.findOpenEpoch() ?? this.requests.findIncompleteOperation());
    return diagnostic && this.createFailure(diagnostic);
  }
}
