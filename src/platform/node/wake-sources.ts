// Finds wake sources: whatever can still run a callback on this thread although it does not keep the event loop alive.
//
// Node has no list of them. `getActiveResourcesInfo` omits what is unref'd. The diagnostic report takes milliseconds,
// and cannot tell the program's ports and timers from V8's tasks or from cleared timers. So an async hook records the
// resources as they are created, and their state is read when the event loop is empty.

import { createHook } from "node:async_hooks";
import { getEventListeners } from "node:events";
import { isMainThread, MessagePort } from "node:worker_threads";
import { getThreadSingleton } from "./thread-state.ts";

/** A timer, an immediate, a worker or a libuv handle. Only the first two have `_destroyed`. */
interface Resource {
  readonly _destroyed?: boolean;
  hasRef(): boolean;
  ref(): unknown;
  unref(): unknown;
}

const MIN_PRUNE_THRESHOLD = 16;

const tracking = getThreadSingleton("wakeSourceTracking", () => ({ isEnabled: true }));
const resources = new Set<Resource>();
let pruneThreshold = MIN_PRUNE_THRESHOLD;
/** Immediates run in order of creation, so only the latest is kept. */
let latestImmediate: Resource | undefined;
let asyncWaitCount = 0;

function isOpen(resource: Resource): boolean {
  if (resource._destroyed !== undefined) return !resource._destroyed;
  if (resource.hasRef()) return true;
  // `ref` has no effect on a closed handle or on a worker that has exited.
  resource.ref();
  const isRefable = resource.hasRef();
  resource.unref();
  return isRefable;
}

function pruneResources(): void {
  for (const resource of resources) if (!isOpen(resource)) resources.delete(resource);
  pruneThreshold = Math.max(MIN_PRUNE_THRESHOLD, 2 * resources.size);
}

function trackResource(_asyncId: number, type: string, _triggerAsyncId: number, resource: object): void {
  if (type === "Immediate") {
    latestImmediate = resource as Resource;
  } else if (tracking.isEnabled && "hasRef" in resource && type !== "SIGNALWRAP") {
    // `resource` is still under construction, so pruning must precede adding it.
    if (resources.size >= pruneThreshold) pruneResources();
    resources.add(resource as Resource);
  }
}

/** `resource` is open. A ref'd handle is inactive, or else the event loop would not be empty. */
function canRunCallback(resource: Resource): boolean {
  if (resource.hasRef()) return false;
  if (!(resource instanceof MessagePort)) return true;
  return ["message", "close"].some((event) => getEventListeners(resource, event).length !== 0);
}

/** Node itself listens for SIGWINCH if standard output is a terminal. */
function hasSignalListener(): boolean {
  return isMainThread && process.eventNames().some((event) => /^SIG(?!WINCH)/.test(String(event)));
}

/** Must be called while the event loop is empty. */
export function hasWakeSource(): boolean {
  if (asyncWaitCount !== 0 || latestImmediate?._destroyed === false) return true;
  for (const resource of resources) {
    if (!isOpen(resource)) resources.delete(resource);
    else if (canRunCallback(resource)) return true;
  }
  return hasSignalListener();
}

/** Ignores the resources that `action` creates. The library's own resources cannot make the program continue. */
export function withoutWakeSourceTracking<T>(action: () => T): T {
  const { isEnabled } = tracking;
  tracking.isEnabled = false;
  try {
    return action();
  } finally {
    tracking.isEnabled = isEnabled;
  }
}

/** Starts tracking the wake sources that this thread creates. */
export function trackWakeSources(): void {
  createHook({ init: trackResource, trackPromises: false }).enable();
  // `Atomics.waitAsync` belongs to V8, and creates no async resource.
  Atomics.waitAsync = new Proxy(Atomics.waitAsync, {
    apply(waitAsync, receiver, args) {
      const result: ReturnType<typeof Atomics.waitAsync> = Reflect.apply(waitAsync, receiver, args);
      if (result.async && tracking.isEnabled) {
        asyncWaitCount++;
        void result.value.then(() => asyncWaitCount--);
      }
      return result;
    },
  });
}
