// The windows and persistent requests of a pool's thread. A job may keep them, but not with an open epoch or active.

export interface TrackedHandle {
  /** Describes the handle's open epoch or activation, if it has one. */
  describeOpenState(isRankMain: boolean): string | undefined;
}

/** The handles created since the last search. Undefined outside a pool. */
let newHandles: Set<TrackedHandle> | undefined;
const keptHandles = new Set<WeakRef<TrackedHandle>>();

export function enableHandleTracking(): void {
  newHandles = new Set();
}

export function trackHandle(handle: TrackedHandle): void {
  newHandles?.add(handle);
}

/** Called when `handle` is freed, so that a long job does not accumulate handles. */
export function untrackHandle(handle: TrackedHandle): void {
  newHandles?.delete(handle);
}

/** Describes an open epoch or an active persistent request of this thread, if there is one. */
export function findOpenHandle(isRankMain: boolean): string | undefined {
  if (newHandles?.size) {
    for (const handle of newHandles) keptHandles.add(new WeakRef(handle));
    newHandles.clear();
  }
  for (const reference of keptHandles) {
    const handle = reference.deref();
    if (handle === undefined) keptHandles.delete(reference);
    const description = handle?.describeOpenState(isRankMain);
    if (description !== undefined) return description;
  }
  return undefined;
}
