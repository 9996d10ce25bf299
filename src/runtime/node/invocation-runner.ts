// Runs modules on request, on an additional thread of a rank or on a rank of `launch` or `pool`.

import { yieldCore } from "#platform";
import { formatValue, throwMpiError } from "../../core/errors.ts";
import type { Invocation, InvocationContext, InvocationReply } from "../../core/runtime-services.ts";
import {
  NotTransferableError,
  SERIALIZE,
  type SerializedValue,
  serialize,
  serializeError,
} from "../../core/serialization.ts";
import {
  HAS_LEFTOVER,
  IDLE_DOORBELL_VALUE,
  IS_AWAITING,
  MAY_RUN_CALLBACKS,
  threadActivity,
  WORLD_SEQUENCE_NUMBER,
} from "../../core/thread-activity.ts";
import { threadWaitState } from "../../core/wait-reason.ts";
import type { WorkerCommand } from "../protocol.ts";
import { bindHandlesToLatestJob, jobContext } from "./job-context.ts";
import { supervisorClient } from "./supervisor-client.ts";
import type { SyncMessagePort } from "./sync-message-port.ts";

/** How long the thread polls for the next invocation before it returns to its event loop, which wakes slowly. */
const POLL_DURATION_MS = 0.3;
/** How often an idle thread that awaits a request checks whether its event loop is empty. */
const IDLE_CHECK_INTERVAL_MS = 50;

/** Serializes a rank's result for the host. The result must not refer to the job's heap, which is reused. */
function serializeRankResult(result: unknown): SerializedValue {
  return serialize("the job", "result", result, (value) => {
    if (SERIALIZE in value) throw new NotTransferableError("a handle of this job");
    return undefined;
  });
}

type ModuleImporter = (url: string) => Promise<Record<string, unknown>>;

/** The `find` functions describe something that would affect the next job of a pool, or return undefined. */
export interface LeftoverFinder {
  findOpenState(): string | undefined;
  findUnreceivedMessage(): string | undefined;
  getWorldSequenceNumber(): number;
}

/** The notification precedes the flag, and the flag the thread's reply, so a host that has all replies sees both. */
function reportLeftover(description: string | undefined): void {
  if (description !== undefined) supervisorClient.notify({ type: "leftover", description });
  Atomics.store(threadActivity, HAS_LEFTOVER, description === undefined ? 0 : 1);
}

export class InvocationRunner {
  isRunning = false;
  private readonly importModule: ModuleImporter;
  private readonly modules = new Map<string, Record<string, unknown>>();
  private readonly channel: SyncMessagePort<InvocationReply, WorkerCommand>;
  private readonly runtime: InvocationContext;
  private readonly isRankMain: boolean;
  private readonly leftoverFinder: LeftoverFinder | undefined;

  constructor(
    channel: SyncMessagePort<InvocationReply, WorkerCommand>,
    runtime: InvocationContext,
    isRankMain: boolean,
    importModule: ModuleImporter,
    leftoverFinder: LeftoverFinder | undefined,
  ) {
    this.leftoverFinder = leftoverFinder;
    this.importModule = importModule;
    this.channel = channel;
    this.runtime = runtime;
    this.isRankMain = isRankMain;
    // The first call loads koffi, which must finish before the process can exit; see termination-guard.ts.
    yieldCore();
    channel.listen((command) => void this.serveCommands(command));
  }

  /** Called when the event loop is empty between two invocations. */
  handleEmptyEventLoop(): void {
    if (this.runtime.keepAliveForWakeSources()) return;
    if (threadActivity[IS_AWAITING] !== 0) {
      // The thread cannot block in the engine, where it would miss the next command.
      Atomics.store(threadActivity, IDLE_DOORBELL_VALUE, threadWaitState.awaitedDoorbellValue);
      setTimeout(() => {}, IDLE_CHECK_INTERVAL_MS);
      return;
    }
    Atomics.store(threadActivity, MAY_RUN_CALLBACKS, 0);
    this.channel.port.ref();
  }

  private async serveCommands(firstCommand: WorkerCommand): Promise<void> {
    const { channel, runtime, leftoverFinder } = this;
    // The port stays unref'd until `handleEmptyEventLoop`. Otherwise the event loop would never be empty, which is how
    // the thread detects an `await` that never settles, and the end of the callbacks that an invocation left pending.
    channel.port.unref();
    for (let command: WorkerCommand | undefined = firstCommand; command; command = this.pollNextCommand()) {
      Atomics.store(threadActivity, MAY_RUN_CALLBACKS, 0);
      Atomics.store(threadActivity, IDLE_DOORBELL_VALUE, 0);
      let reply: InvocationReply = { result: { value: undefined, descriptors: undefined } };
      if (command === "findUnreceivedMessage") {
        reportLeftover(leftoverFinder?.findUnreceivedMessage());
      } else {
        const invocation = command;
        this.isRunning = true;
        if (jobContext.latestJobNumber === undefined && command.jobNumber !== undefined) {
          bindHandlesToLatestJob();
          supervisorClient.rejectLateExits();
        }
        jobContext.latestJobNumber = command.jobNumber ?? jobContext.latestJobNumber;
        jobContext.runningJobNumber = command.jobNumber;
        try {
          reply = { result: await jobContext.jobNumbers.run(command.jobNumber, () => this.runInvocation(invocation)) };
        } catch (error) {
          reply = { error: serializeError(error) };
        }
        jobContext.runningJobNumber = undefined;
        this.isRunning = false;
        if (leftoverFinder) {
          reportLeftover(leftoverFinder.findOpenState());
          Atomics.store(threadActivity, WORLD_SEQUENCE_NUMBER, leftoverFinder.getWorldSequenceNumber());
        }
      }
      try {
        channel.send(reply);
      } catch (error) {
        channel.send({ error: serializeError(error) });
      }
      runtime.engine.wakeThreads();
      Atomics.store(threadActivity, MAY_RUN_CALLBACKS, 1);
      runtime.engine.threads.markIdle();
    }
  }

  private pollNextCommand(): WorkerCommand | undefined {
    for (const deadline = performance.now() + POLL_DURATION_MS; ;) {
      const command = this.channel.tryReceive();
      if (command || !yieldCore() || performance.now() > deadline) return command;
    }
  }

  private async runInvocation({ url, arg, comm }: Invocation): Promise<SerializedValue> {
    const { runtime, isRankMain } = this;
    supervisorClient.observer?.onInvocationStart();
    runtime.engine.threads.onThreadResume();
    const duplicateComm = comm && (runtime.deserializeWithHandles(comm) as Disposable);
    try {
      // What the module's top level starts serves every job, so it belongs to none.
      const module = this.modules.get(url) ?? (await jobContext.jobNumbers.run(undefined, this.importModule, url));
      this.modules.set(url, module);
      const main = module.default as ((...args: unknown[]) => unknown) | undefined;
      if (typeof main !== "function" && (main !== undefined || !isRankMain)) {
        throwMpiError("ERR_ARG", `the default export of ${url} must be a function, not ${formatValue(main)}`);
      }
      const value = runtime.deserializeWithHandles(arg);
      const result = await (duplicateComm ? main?.(duplicateComm, value) : main?.(value));
      const serializedResult = isRankMain
        ? serializeRankResult(result)
        : runtime.serializeWithHandles("thread", "result", result);
      runtime.finishPendingWork();
      // Node reports an unhandled rejection only in the next event loop iteration, and it belongs to this invocation.
      await new Promise(setImmediate);
      return serializedResult;
    } finally {
      duplicateComm?.[Symbol.dispose]();
      runtime.engine.threads.onThreadIdle();
      supervisorClient.observer?.onInvocationEnd();
    }
  }
}
