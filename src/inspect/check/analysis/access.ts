// A memory access, and the rules that decide whether two accesses to the same bytes conflict.

import {
  ALL_RANKS,
  ATOMIC_READ,
  ATOMIC_WRITE,
  BUFFER_READ,
  BUFFER_WRITE,
  FREED,
  GET,
  LOAD,
  POLL,
  PUT,
  STORE,
} from "../events.ts";
import {
  type CriticalSection,
  happensAfter,
  type SourceEvent,
  type ThreadState,
  type VectorClock,
} from "./happens-before.ts";
import type { Completion } from "./pending-operations.ts";

const NO_SECTIONS: readonly CriticalSection[] = [];

export class Access implements SourceEvent {
  readonly thread: ThreadState;
  readonly accessType: number;
  /** The position in the log. All accesses of one operation have the same number. */
  readonly sequenceNumber: number;
  /** Any one of these completes the access. Undefined if the access completes immediately. */
  readonly completions: Completion[] | undefined;
  /** Accesses with the same `completionGroup` complete in the order in which they were issued. */
  readonly completionGroup: object | undefined;
  readonly site: number;
  readonly clock: VectorClock;
  /** The locks that protect the access. */
  readonly criticalSections: readonly CriticalSection[];
  /** If set, a thread that reads the written value has thereby observed the completion of the whole access. */
  isSingleElement = false;

  constructor(
    thread: ThreadState,
    accessType: number,
    sequenceNumber: number,
    completions?: Completion[],
    completionGroup?: object,
  ) {
    const { heldLocks } = thread;
    this.thread = thread;
    this.accessType = accessType;
    this.sequenceNumber = sequenceNumber;
    this.completions = completions;
    this.completionGroup = completionGroup;
    this.site = thread.currentSite;
    this.clock = thread.clock;
    this.criticalSections =
      heldLocks.length === 0
        ? NO_SECTIONS
        : heldLocks.filter(({ acquisition }) => thread.hasObserved(acquisition.clock));
  }

  completesBefore(laterClock: VectorClock): boolean {
    const { clock, completions } = this;
    if (completions === undefined) return happensAfter(laterClock, clock);
    for (const completion of completions)
      for (const completionClock of completion)
        if (happensAfter(laterClock, completionClock) && happensAfter(completionClock, clock)) return true;
    return false;
  }
}

const createTypeMask = (...accessTypes: number[]): number =>
  accessTypes.reduce((mask, accessType) => mask | (1 << accessType), 0);
const LOCAL_MASK = createTypeMask(LOAD, STORE);
const ATOMIC_MASK = createTypeMask(ATOMIC_READ, ATOMIC_WRITE);
const READ_MASK = createTypeMask(LOAD, BUFFER_READ, GET, ATOMIC_READ);
export const WRITE_MASK = createTypeMask(STORE, BUFFER_WRITE, PUT, ATOMIC_WRITE);
export const REMOTE_WRITE_MASK = createTypeMask(PUT, ATOMIC_WRITE);

/**
 * By access type: the mask of the types that conflict with it unless the two accesses are ordered. Two atomics never
 * conflict, and a race between two local loads or stores is outside MPI's rules and is not reported.
 */
export const CONFLICT_MASKS = Array.from({ length: FREED }, (_, accessType) => {
  if (accessType === POLL) return createTypeMask(BUFFER_WRITE, FREED);
  const typeBit = createTypeMask(accessType);
  const conflictingTypes = typeBit & WRITE_MASK ? READ_MASK | WRITE_MASK : WRITE_MASK;
  const exemptTypes = typeBit & LOCAL_MASK ? LOCAL_MASK : typeBit & ATOMIC_MASK ? ATOMIC_MASK : 0;
  return (conflictingTypes & ~exemptTypes) | createTypeMask(FREED);
});

export function areMutuallyExclusive(a: CriticalSection, b: CriticalSection): boolean {
  const isSameLock =
    a.windowKey === b.windowKey && (a.target === b.target || a.target === ALL_RANKS || b.target === ALL_RANKS);
  return isSameLock && a !== b && (a.isExclusive || b.isExclusive);
}

/**
 * If the two accesses were made under mutually exclusive locks, they cannot overlap in either acquisition order. In that
 * case, returns the clock at which the lock of `earlier` was released.
 */
export function findSeparatingRelease(earlier: Access, later: Access): VectorClock | undefined {
  for (const section of earlier.criticalSections) {
    const { releaseClock } = section;
    if (
      releaseClock &&
      later.criticalSections.some((laterSection) => areMutuallyExclusive(section, laterSection)) &&
      earlier.completesBefore(releaseClock)
    )
      return releaseClock;
  }
  return undefined;
}
