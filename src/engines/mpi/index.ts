// The mpi engine: one rank per process, on the site's MPI library. Each process also has a private heap, which provides
// `alloc` arrays, the reduction kernels, and the state that the process's threads share.

import { runAfterExitListeners } from "#platform";
import type { Context } from "../../core/context.ts";
import type { Engine } from "../../core/engine.ts";
import { throwMpiError } from "../../core/errors.ts";
import { heapMemory } from "../../shm/arrays.ts";
import { threadState } from "../../shm/doorbell.ts";
import { getThreadDescriptor } from "../../shm/thread-descriptor.ts";
import { markBusy, markIdle, wakeThreads } from "../../shm/thread-lifecycle.ts";
import { pendingCommunicators } from "./communicator.ts";
import { CONTEXT_STATE_WORDS, MpiContext, type MpiContextDescriptor } from "./context.ts";
import { evictLayoutDatatypes, freeLargeCountDatatypes } from "./datatypes.ts";
import { cancelReceives, finalizeThreads, finishSends, onThreadIdle, onThreadResume } from "./finalize.ts";
import { maxTag } from "./messages/internal-transport.ts";
import { MPI, processInfo, processState } from "./native.ts";
import { SELF_STATE, WORLD_STATE } from "./process-info.ts";
import { onWakeup, progress, wait, waitUntil, yieldIfOversubscribed } from "./progress.ts";
import { deserializeWindow, setLocalEngine } from "./windows/create.ts";
import { freeWindow } from "./windows/free.ts";
import { completeRma } from "./windows/memory.ts";
import { getLiveWindows } from "./windows/shared-state.ts";

const allRanks = Array.from({ length: processInfo.size }, (_, rank) => rank);
const world = new MpiContext(processState.subarray(WORLD_STATE, WORLD_STATE + CONTEXT_STATE_WORDS), allRanks, "world");
const self = new MpiContext(
  processState.subarray(SELF_STATE, SELF_STATE + CONTEXT_STATE_WORDS),
  [processInfo.rank],
  "self",
);

function deserializeContext({ sharedState, members }: MpiContextDescriptor): Context {
  if (typeof sharedState === "string") return sharedState === "world" ? world : self;
  return new MpiContext(heapMemory.deserializeArray(sharedState) as Int32Array, members);
}

/**
 * Runs before MPI_Finalize. Other ranks may still be accessing this rank's windows, and the library must hold no
 * pointer to this thread's memory once the thread exits.
 */
function prepareForFinalize(): void {
  finishSends();
  waitUntil(() => pendingCommunicators.count === 0, { type: "collective", collective: "MPI_Comm_idup", peers: [] });
  // A window survives `freeWindow` if another rank is in the program's `free`, and has a thread that maps its memory.
  for (let windows = getLiveWindows(); windows.length !== 0; windows = getLiveWindows())
    for (const stateIndex of windows) freeWindow(stateIndex, /* isUnmapped */ true);
  cancelReceives();
  finalizeThreads();
  evictLayoutDatatypes(0);
  freeLargeCountDatatypes();
}

/** `localEngine` runs on this process's heap alone. It implements the windows that have a single rank. */
export function createMpiEngine(localEngine: Engine): Engine {
  setLocalEngine(localEngine);
  if (getThreadDescriptor().isRankMain) {
    world.adoptHandle(MPI.COMM_WORLD, processInfo.isSingleProgram);
    self.adoptHandle(MPI.COMM_SELF);
    runAfterExitListeners((exitCode) => exitCode === 0 && prepareForFinalize());
  }
  return {
    name: "mpi",
    world,
    self,
    maxTag,
    memory: { ...heapMemory, completeRma },
    threads: {
      state: threadState,
      registerThread() {
        if (processInfo.isSerialized) {
          const problem = "thread and icall require MPI_THREAD_MULTIPLE, but the thread level is MPI_THREAD_SERIALIZED";
          const remedy = 'unset MPI4TS_SERIALIZED, and with Open MPI 4 enable "ucx" in OMPI_MCA_osc';
          throwMpiError("ERR_OTHER", `${problem}; ${remedy}`);
        }
        return localEngine.threads.registerThread();
      },
      markBusy,
      onThreadResume,
      onThreadIdle,
      markIdle() {
        evictLayoutDatatypes(0);
        markIdle();
      },
    },
    progress,
    yieldIfOversubscribed,
    wait,
    onWakeup,
    wakeThreads,
    finishSends,
    deserializeContext,
    deserializeWindow,
  };
}
