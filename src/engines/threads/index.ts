// The threads engine: ranks are worker threads over one shared heap.

import type { Context } from "../../core/context.ts";
import type { Engine } from "../../core/engine.ts";
import { heapMemory } from "../../shm/arrays.ts";
import { threadState } from "../../shm/doorbell.ts";
import { WORLD_CONTEXT_ENTRY } from "../../shm/heap-layout.ts";
import { worldRank, worldSize } from "../../shm/thread-heap.ts";
import { markBusy, markIdle, registerThread, wakeThreads } from "../../shm/thread-lifecycle.ts";
import { ThreadContext, type ThreadContextDescriptor } from "./context.ts";
import { SELF_ID, WORLD_ID } from "./context-table.ts";
import { stopPollingChannels } from "./messages/receive-progress.ts";
import { finishSends } from "./pending-operations.ts";
import { onWakeup, progress, wait, yieldIfOversubscribed } from "./progress.ts";
import { createWindowFromMetadata } from "./windows/open.ts";
import type { ThreadWindowDescriptor } from "./windows/window.ts";

const world = new ThreadContext(
  WORLD_ID,
  WORLD_CONTEXT_ENTRY,
  Array.from({ length: worldSize }, (_, rank) => rank),
);
// A single rank needs no collective slots, and therefore no entry in the context table.
const self = new ThreadContext(SELF_ID, 0, [worldRank]);

function deserializeContext({ id, contextEntry, members }: ThreadContextDescriptor): Context {
  if (id === WORLD_ID) return world;
  return id === SELF_ID ? self : new ThreadContext(id, contextEntry, members);
}

export const threadsEngine: Engine = {
  name: "threads",
  world,
  self,
  maxTag: 0x7fff_ffff,
  memory: { ...heapMemory },
  threads: {
    state: threadState,
    registerThread() {
      stopPollingChannels();
      return registerThread();
    },
    markBusy,
    markIdle,
    // The pending requests of an idle thread need no finalization here.
    onThreadResume() {},
    onThreadIdle() {},
  },

  progress,
  yieldIfOversubscribed,
  wait,
  onWakeup,
  wakeThreads,
  finishSends,

  deserializeContext,
  deserializeWindow: ({ context, metadata, local }: ThreadWindowDescriptor) =>
    createWindowFromMetadata(
      deserializeContext(context as ThreadContextDescriptor),
      metadata,
      heapMemory.deserializeArray(local),
    ),
};
