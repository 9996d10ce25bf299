// Assembles the API of one thread of a rank over an engine.

import { runAfterExitListeners } from "#platform";
import { type Engine, setEngine } from "../core/engine.ts";
import { pendingError } from "../core/pending-error.ts";
import { type InvocationContext, type RuntimeServices, setRuntimeServices } from "../core/runtime-services.ts";
import type { SerializedValue } from "../core/serialization.ts";
import { mappingState } from "../core/shared-memory.ts";
import { threadWaitState } from "../core/wait-reason.ts";
import { Comm } from "./comm/comm.ts";
import { COLLECTIVE_COUNTER } from "./comm/comm-base.ts";
import { internals } from "./internals.ts";
import { alloc, free, prepareToUnmap } from "./memory.ts";
import { bundle, startAll } from "./requests/bundle.ts";
import { cancelKeepAlive, installEventLoopHooks, keepAliveForWakeSources, onIdle } from "./requests/event-loop.ts";
import { testAll, waitAll, waitAny, waitSome } from "./requests/wait.ts";
import { HANDLE_FACTORIES } from "./threads/handle-factories.ts";
import { deserializeArgument, deserializeWithHandles, serializeResult, setHandleFactories } from "./threads/handles.ts";
import {
  findUnreportedError,
  finishPendingWork,
  inheritedCommunicators,
  startThread,
} from "./threads/worker-threads.ts";

function thread(module: unknown, arg?: unknown): unknown {
  return startThread("thread", module, arg);
}

/** The public functions that are not methods. */
const calls = { alloc, free, startAll, waitAll, waitAny, waitSome, testAll, bundle, thread };

export interface RankApi extends InvocationContext {
  readonly world: Comm;
  readonly commSelf: Comm;
  readonly calls: typeof calls;
  readonly internals: typeof internals;
  /** Registers a callback for when the event loop is empty and no request is awaited. */
  onIdle(callback: () => void): void;
  /** Undoes `keepAliveForWakeSources`. */
  cancelKeepAlive(): void;
  /** Returns the sequence number of the next collective call on `world`. */
  getWorldSequenceNumber(): number;
}

/** `process.exit` skips `finishPendingWork`. Running threads are not waited for: they finish their own sends. */
function finishSendsAtExit(engine: Engine, services: RuntimeServices): void {
  threadWaitState.isFinishing = true;
  try {
    engine.finishSends();
  } catch (error) {
    services.failJob(error, 1);
  }
}

/**
 * Called once per thread. `inherited` holds `world` and `commSelf` on a worker thread, and is undefined on a rank's
 * main thread.
 */
export function createRankApi(
  engine: Engine,
  services: RuntimeServices,
  inherited: SerializedValue | undefined,
): RankApi {
  setEngine(engine);
  setRuntimeServices(services);
  setHandleFactories(HANDLE_FACTORIES);
  mappingState.prepareToUnmap = prepareToUnmap;
  installEventLoopHooks();
  onIdle(finishPendingWork);
  if (!inherited) runAfterExitListeners((exitCode) => exitCode === 0 && finishSendsAtExit(engine, services));
  pendingError.findThreadError = findUnreportedError;
  const comms = inherited
    ? (deserializeWithHandles(inherited) as Pick<RankApi, "world" | "commSelf">)
    : { world: new Comm(engine.world, {}), commSelf: new Comm(engine.self, {}) };
  Object.assign(inheritedCommunicators, comms);
  return {
    ...comms,
    engine,
    calls,
    internals,
    onIdle,
    keepAliveForWakeSources,
    cancelKeepAlive,
    getWorldSequenceNumber: () => comms.world.advanceCounter(COLLECTIVE_COUNTER, 0),
    finishPendingWork,
    serializeWithHandles: serializeResult,
    deserializeWithHandles: deserializeArgument,
  };
}
