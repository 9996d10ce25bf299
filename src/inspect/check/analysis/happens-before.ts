// The happens-before order of the logged events, tracked with vector clocks.

/** A point in one thread's execution. Immutable, so that events can share it. */
export interface VectorClock {
  readonly threadId: number;
  /** The thread's own logical time. It is separate from `observedTimes` so that advancing it copies no array. */
  readonly time: number;
  /** By thread id: the latest logical time of that thread that happens before this point. */
  readonly observedTimes: readonly number[];
}

/** Also true if the two clocks are equal. */
export function happensAfter(later: VectorClock, earlier: VectorClock): boolean {
  const observedTime = later.threadId === earlier.threadId ? later.time : (later.observedTimes[earlier.threadId] ?? 0);
  return observedTime >= earlier.time;
}

/** Sets `times` to the element-wise maximum of `times` and `clock`. */
function mergeTimes(times: number[], { threadId, time, observedTimes }: VectorClock): void {
  while (times.length < observedTimes.length || times.length <= threadId) times.push(0);
  for (let id = 0; id < observedTimes.length; id++) times[id] = Math.max(times[id], observedTimes[id]);
  if (threadId >= 0) times[threadId] = Math.max(times[threadId], time);
}

/** Returns a clock that belongs to no thread and happens after all of `clocks`. */
export function joinClocks(clocks: readonly (VectorClock | undefined)[]): VectorClock {
  const observedTimes: number[] = [];
  for (const clock of clocks) if (clock) mergeTimes(observedTimes, clock);
  return { threadId: -1, time: Infinity, observedTimes };
}

/** A window lock, from its acquisition to its release. */
export interface CriticalSection {
  readonly windowKey: number;
  readonly target: number;
  readonly isExclusive: boolean;
  readonly assertsNocheck: boolean;
  readonly acquisition: SourceEvent;
  /** Undefined while the lock is held. */
  releaseClock: VectorClock | undefined;
}

/** One execution of a call or an access in the user's source. */
export interface SourceEvent {
  readonly thread: ThreadState;
  readonly site: number;
  readonly clock: VectorClock;
}

/** The analyzer's state for one thread of the job. */
export class ThreadState {
  readonly id: number;
  readonly rank: number;
  /** The locks held by any thread of this rank. All threads of a rank share this array. */
  readonly heldLocks: CriticalSection[];
  clock: VectorClock;
  /** The site of the event being analyzed. */
  currentSite = 0;

  constructor(id: number, rank: number, heldLocks: CriticalSection[]) {
    this.id = id;
    this.rank = rank;
    this.heldLocks = heldLocks;
    this.clock = { threadId: id, time: 1, observedTimes: [] };
  }

  advanceClock(): void {
    this.clock = { threadId: this.id, time: this.clock.time + 1, observedTimes: this.clock.observedTimes };
  }

  hasObserved(clock: VectorClock): boolean {
    return happensAfter(this.clock, clock);
  }

  /** Adds a happens-before edge from `clock` to this thread's current point. */
  joinClock(clock: VectorClock | undefined): void {
    if (clock === undefined || this.hasObserved(clock)) return;
    const observedTimes = this.clock.observedTimes.slice();
    mergeTimes(observedTimes, clock);
    this.clock = { threadId: this.id, time: this.clock.time, observedTimes };
  }

  createEvent(): SourceEvent {
    return { thread: this, site: this.currentSite, clock: this.clock };
  }
}
