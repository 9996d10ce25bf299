// A thread's side of `--check`. It only records events; the supervisor analyzes them in ../analysis.

import type { CheckerSupport } from "../../../core/checker-support.ts";
import type { Engine, ThreadLifecycle } from "../../../core/engine.ts";
import type { WaitReason } from "../../../core/wait-reason.ts";
import type { InspectedThread, RuntimeObserver } from "../../../runtime/protocol.ts";
import { addCallObserver, addCompletionCallback } from "../../interceptors/calls.ts";
import { delegateThreads, delegateTransport } from "../../interceptors/delegates.ts";
import type { Interceptor } from "../../interceptors/engine.ts";
import { deriveKey } from "../../interceptors/keys.ts";
import type { CheckThreadData } from "../events.ts";
import { flushAccesses } from "./access-table.ts";
import {
  countIterations,
  invalidateAllSites,
  invalidateUntrackedSites,
  recordAccess,
  recordLoopAccesses,
  recordPoll,
  recordStoreAfterValue,
} from "./array-accesses.ts";
import { initBufferIds, wrapMemory } from "./buffers.ts";
import {
  getFixedLength,
  instrumentAtomics,
  instrumentIterable,
  instrumentMethods,
  recordArrayRead,
} from "./builtins.ts";
import { wrapCollective } from "./collectives.ts";
import { commitLog, log, openLog } from "./log.ts";
import { createMessageWrapper } from "./messages.ts";
import { partitionedObserver } from "./partitions.ts";
import { wrapWindow } from "./windows.ts";

/** The hooks that ../../instrument/accesses.ts inserts calls to. */
export const accessHooks = {
  recordAccess,
  countIterations,
  getFixedLength,
  recordLoopAccesses,
  recordStoreAfterValue,
  recordPoll,
  instrumentIterable,
  recordArrayRead,
  instrumentMethods,
  instrumentAtomics,
};

// The indices of the two release/acquire keys of a worker thread, which are derived from its control block.
const INVOCATION_START = 1;
const INVOCATION_END = 2;

function flushAndCommit(): void {
  flushAccesses();
  commitLog();
}

/** Logs the starting thread's end of the two happens-before edges of an invocation. */
function wrapThreads(inner: ThreadLifecycle): ThreadLifecycle {
  return {
    ...delegateThreads(inner),
    markBusy(descriptor) {
      log.release(deriveKey(descriptor.block, INVOCATION_START));
      commitLog();
      addCompletionCallback(() => {
        flushAccesses();
        log.acquire(deriveKey(descriptor.block, INVOCATION_END));
      });
      inner.markBusy(descriptor);
    },
  };
}

function logBlockedSends(reason: WaitReason): void {
  if (reason.type === "send") log.reportBlockedSend(reason.dest, reason.tag);
  else if (reason.type === "any") for (const alternative of reason.reasons) logBlockedSends(alternative);
}

function createRuntimeObserver({ descriptor }: InspectedThread): RuntimeObserver {
  return {
    onInvocationStart: () => log.acquire(deriveKey(descriptor.block, INVOCATION_START)),
    onInvocationEnd() {
      flushAccesses();
      log.release(deriveKey(descriptor.block, INVOCATION_END));
      commitLog();
    },
    // A race in the uncommitted events may be the cause of the deadlock or the failure.
    onBlocked(reason) {
      logBlockedSends(reason);
      flushAndCommit();
    },
    onFailure: flushAndCommit,
  };
}

/** `engine` must be the threads engine. */
export function createCheckInterceptor(engine: Engine, thread: InspectedThread, config: CheckThreadData): Interceptor {
  const support = thread.checkerSupport as CheckerSupport;
  openLog(config);
  initBufferIds(support, invalidateUntrackedSites, invalidateAllSites);
  addCallObserver({ onEnter: flushAccesses, onLeave: commitLog });
  thread.setObserver(createRuntimeObserver(thread));
  process.on("exit", flushAndCommit);
  support.synchronizeCollectives();
  return {
    wrapMemory,
    wrapThreads,
    wrapMessages: createMessageWrapper(engine, support, new Int32Array(config.sendLocks)),
    wrapPartitionTransport: (inner) => ({ ...delegateTransport(inner), isend: support.createSynchronousSend(inner) }),
    wrapCollective,
    wrapWindow,
    installApiHooks(internals) {
      internals.partitionedHooks.observer = partitionedObserver;
      // Two invocations on one worker thread are ordered, and that must not depend on how soon the first one finished.
      internals.deferWorkerReuse();
    },
  };
}
