// Typed loaders for the bundles that only some threads need.

import { loadBundle } from "#platform";
import { threadIdentity } from "../core/thread-identity.ts";
import type * as EngineMpi from "./engine-mpi.ts";
import type * as EngineThreads from "./engine-threads.ts";
import type * as MpiSession from "./mpi-session.ts";

export function loadMpiSession(): typeof MpiSession {
  return loadBundle("mpi-session");
}

export function loadThreadsEngine(): typeof EngineThreads {
  return loadBundle("engine-threads");
}

/** Loads the engine of this thread's job. On a thread that no supervisor started, that reserves a heap. */
export function loadEngine(): typeof EngineMpi {
  return threadIdentity.processInfo ? loadBundle("engine-mpi") : loadThreadsEngine();
}
