// The part of `ThreadLifecycle` that both engines share: registering threads in the heap, and counting their work.

import type { ThreadDescriptor } from "../core/thread-identity.ts";
import { threadState, wakeRank } from "./doorbell.ts";
import { JOB_WAIT_STATE_REQUEST } from "./heap-layout.ts";
import { adjustWorkCount, createThreadDescriptor } from "./thread-descriptor.ts";
import { heap, heapInt32, loadWord, threadBlock, worldRank } from "./thread-heap.ts";

export function registerThread(): ThreadDescriptor {
  threadState.isMultithreaded = true;
  return createThreadDescriptor(heap, worldRank, false);
}

export function markBusy({ block }: ThreadDescriptor): void {
  adjustWorkCount(heapInt32, block, 1);
}

export function markIdle(): void {
  adjustWorkCount(heapInt32, threadBlock, -1);
}

/** Makes the blocked threads of this rank check their conditions again. */
export function wakeThreads(): void {
  wakeRank(worldRank);
}

let lastWaitStateRequest = 0;

/** Returns true once for each request of the supervisor that blocked threads report their wait states. */
export function consumeWaitStateRequest(): boolean {
  const previous = lastWaitStateRequest;
  lastWaitStateRequest = loadWord(JOB_WAIT_STATE_REQUEST);
  return lastWaitStateRequest !== previous;
}
