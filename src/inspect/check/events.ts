// The events that the threads of a job under `--check` log for the supervisor. All threads append to one log. A thread
// logs an action that other threads can observe before performing it, and logs what it observed afterwards, so the log
// order is consistent with the happens-before order.
//
// A `bufferId` identifies an ArrayBuffer, and an address is a byte offset in that buffer. Window, channel and collective
// keys come from interceptors/keys.ts. Each thread generates the ids of its own requests. Boolean arguments are 0 or 1.
// A channel is a stream of messages that match in order, and a site is the index of a source location.

// Access types. The analyzer compares them numerically, so their order matters.
// Local accesses by the program, which complete immediately:
export const LOAD = 0;
export const STORE = 1;
/** A read of a value that another rank may be changing: a load in a polling loop, or the result of an atomic. */
export const POLL = 2;
// Accesses of a pending operation to its local buffers:
export const BUFFER_READ = 3;
export const BUFFER_WRITE = 4;
// Accesses of a one-sided operation to the target's memory:
export const GET = 5;
export const PUT = 6;
export const ATOMIC_READ = 7;
export const ATOMIC_WRITE = 8;
/** Marks memory that has been freed and not allocated again. */
export const FREED = 9;

/** An `assertions` argument is a bit mask in which bit i stands for `ASSERTIONS[i]`, as in core/window.ts. */
export const ASSERTIONS = ["nocheck", "nostore", "noput", "noprecede", "nosucceed"] as const;

export function hasAssertion(assertions: number, assertion: (typeof ASSERTIONS)[number]): boolean {
  return (assertions & (1 << ASSERTIONS.indexOf(assertion))) !== 0;
}

/** A `target` or `origin` value that stands for every rank of the window. */
export const ALL_RANKS = -1;

/** Negative ids belong to non-shared buffers, which only one thread can access. */
export function isNonSharedBuffer(bufferId: number): boolean {
  return bufferId < 0;
}

export interface MemoryEvents {
  /** Adds a local access to the current batch. The order of the accesses within a batch is unknown. */
  recordAccess(accessType: number, bufferId: number, start: number, end: number): void;
  endAccessBatch(): void;
  /** One contiguous range of the access begun by the latest `beginBufferAccess`, `beginRma` or `beginOriginAccess`. */
  addAccessRange(start: number, end: number): void;
  allocate(bufferId: number, start: number, end: number): void;
  free(bufferId: number, start: number, end: number): void;
}

export interface RequestEvents {
  beginRequest(requestId: number): void;
  beginBufferAccess(requestId: number, accessType: number, bufferId: number): void;
  /** The thread has observed the request's completion. If `hasMultipleObservers` is set, other threads may observe it too. */
  endRequest(requestId: number, hasMultipleObservers: number): void;
  send(requestId: number, channel: number, isSynchronous: number, dest: number, tag: number): void;
  /** A deadlock has been detected while this thread is blocked in a send to `dest` with `tag`. */
  reportBlockedSend(dest: number, tag: number): void;
  matchReceive(requestId: number, channel: number): void;
  probe(channel: number): void;
  enterCollective(requestId: number, key: number, rank: number, size: number): void;
  /** This rank's result of the collective depends on the ranks in [firstRank, endRank). */
  addCollectiveDependency(requestId: number, firstRank: number, endRank: number): void;
  /** A `release` happens before every later `acquire` with the same key. */
  release(key: number): void;
  acquire(key: number): void;
}

export interface WindowEvents {
  createWindow(windowKey: number, rank: number, size: number, elementSize: number, ownsMemory: number): void;
  attach(windowKey: number, index: number, bufferId: number, start: number, end: number): void;
  detach(windowKey: number, bufferId: number, start: number): void;
  freeWindow(windowKey: number): void;
  /** Subsequent `addAccessRange` events are in elements, relative to `index`. `isBlocking`: the operation is complete on return. */
  beginRma(
    windowKey: number,
    target: number,
    accessType: number,
    index: number,
    count: number,
    isBlocking: number,
  ): void;
  /** Begins the access of the latest `beginRma` to one of its origin buffers. */
  beginOriginAccess(accessType: number, bufferId: number): void;
  /** Associates a request with the next `beginRma`. */
  setRmaRequest(requestId: number): void;
  lock(windowKey: number, target: number, isExclusive: number, assertions: number): void;
  unlock(windowKey: number, target: number): void;
  /** Takes effect immediately if `requestId` is 0, and otherwise when that request completes. */
  flush(windowKey: number, target: number, isRemote: number, requestId: number): void;
  sync(windowKey: number): void;
  fence(windowKey: number, assertions: number): void;
  /** `post`, `start`, `complete` and `wait` are logged with ALL_RANKS for the call itself, and then once per peer. */
  post(windowKey: number, origin: number, assertions: number): void;
  start(windowKey: number, target: number, assertions: number): void;
  complete(windowKey: number, target: number): void;
  wait(windowKey: number, origin: number): void;
  observePost(windowKey: number, target: number): void;
  notify(windowKey: number, target: number, counter: number): void;
  consumeNotifications(windowKey: number, counter: number, count: number): void;
}

export type Events = MemoryEvents & RequestEvents & WindowEvents;

// biome-ignore format: a table
export const EVENT_NAMES = [
  "recordAccess", "endAccessBatch", "addAccessRange", "allocate", "free",
  "beginRequest", "beginBufferAccess", "endRequest", "send", "reportBlockedSend", "matchReceive", "probe",
  "enterCollective", "addCollectiveDependency", "release", "acquire",
  "createWindow", "attach", "detach", "freeWindow", "beginRma", "beginOriginAccess", "setRmaRequest",
  "lock", "unlock", "flush", "sync", "fence",
  "post", "start", "complete", "wait", "observePost", "notify", "consumeNotifications",
] as const satisfies readonly (keyof Events)[];

/** The number of float64 values per event: its index in EVENT_NAMES, its site, and up to six arguments. */
export const EVENT_LENGTH = 8;

/** What the supervisor passes to each thread of a checked job. */
export interface CheckThreadData {
  readonly threadId: number;
  readonly log: SharedArrayBuffer;
  /** One int32 spinlock per rank, which makes the rank's threads send in the order in which they log. */
  readonly sendLocks: SharedArrayBuffer;
}
