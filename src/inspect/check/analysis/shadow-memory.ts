// Shadow memory: the latest accesses to each byte of the job's memory. An access replaces the same thread's earlier
// access of the same type, because anything that conflicts with the earlier access also conflicts with the later one.
// The size therefore depends on the amount of memory accessed, and not on the running time.

import { ATOMIC_WRITE, BUFFER_READ, BUFFER_WRITE, FREED, GET, isNonSharedBuffer, POLL, STORE } from "../events.ts";
import { type Access, CONFLICT_MASKS, findSeparatingRelease, REMOTE_WRITE_MASK, WRITE_MASK } from "./access.ts";
import { IntervalMap } from "./interval-map.ts";

const PAGE_BYTES = 1 << 14;
/** The maximum number of one thread's pending operations on the same bytes that are tracked separately. */
const MAX_COMPLETION_GROUPS = 8;

export interface Conflict {
  readonly earlier: Access;
  readonly later: Access;
  readonly bufferId: number;
  readonly address: number;
}

type Page = IntervalMap[];

/** `startInPage` and `endInPage` are byte offsets from `pageAddress`. */
type PageVisitor = (page: Page, startInPage: number, endInPage: number, pageAddress: number) => void;

/** Each combination of thread, lock mode and access type has MAX_COMPLETION_GROUPS consecutive keys. */
function getFirstMapKey({ thread, accessType, criticalSections }: Access): number {
  const lockMode = criticalSections.length === 0 ? 0 : criticalSections.some(({ isExclusive }) => isExclusive) ? 2 : 1;
  return ((thread.id * 3 + lockMode) * (FREED + 1) + accessType) * MAX_COMPLETION_GROUPS;
}

/** Stores `access` in the first map where it does not replace a pending access of another completion group. */
function storeAccess(page: Page, start: number, end: number, access: Access): void {
  const { accessType, completionGroup, clock } = access;
  const firstKey = getFirstMapKey(access);
  for (let key = firstKey; ; key++) {
    let map = page.find((candidate) => candidate.key === key);
    if (map === undefined) {
      map = new IntervalMap(key, accessType);
      page.push(map);
    }
    const alwaysReplaces =
      accessType < BUFFER_READ || accessType === FREED || key === firstKey + MAX_COMPLETION_GROUPS - 1;
    if (
      alwaysReplaces ||
      !map.findAccess(
        start,
        end,
        (stored) => stored.completionGroup !== completionGroup && !stored.completesBefore(clock),
      )
    ) {
      map.assignRange(start, end, access);
      return;
    }
  }
}

/**
 * Whether both accesses belong to one operation, and both are at its origin or both at its target. Those may overlap, as
 * in an in-place operation or with a repeated index, but an origin buffer must not overlap the target range.
 */
function areSameSideOfOperation(earlier: Access, later: Access): boolean {
  return (
    earlier.sequenceNumber === later.sequenceNumber &&
    later.accessType >= BUFFER_READ &&
    earlier.accessType >= GET === later.accessType >= GET
  );
}

/** Adds a happens-before edge from `write` to `read`, if a lock or polling makes the read legal. */
function addReadsFromEdge(write: Access, read: Access): void {
  const { thread } = read;
  thread.joinClock(findSeparatingRelease(write, read));
  if (read.accessType !== POLL || ((1 << write.accessType) & REMOTE_WRITE_MASK) === 0) return;
  thread.joinClock(write.clock);
  if (write.isSingleElement && !write.completesBefore(thread.clock)) write.completions?.push([thread.clock]);
}

export class ShadowMemory {
  /** A later read in the same batch can still add the happens-before edge that rules out a candidate. */
  private candidateConflicts: Conflict[] = [];
  /** By buffer id, and then by page index. */
  private readonly buffers = new Map<number, Map<number, Page>>();
  private bufferCountAfterEviction = 0;

  private visitPages(bufferId: number, start: number, end: number, createsPages: boolean, visitor: PageVisitor): void {
    let pages = this.buffers.get(bufferId);
    if (pages === undefined) {
      if (!createsPages) return;
      if (this.buffers.size > 2 * this.bufferCountAfterEviction + 64) this.evictIdleBuffers();
      pages = new Map();
      this.buffers.set(bufferId, pages);
    }
    for (
      let index = Math.floor(start / PAGE_BYTES), address = index * PAGE_BYTES;
      address < end;
      index++, address += PAGE_BYTES
    ) {
      let page = pages.get(index);
      if (page === undefined && createsPages) {
        page = [];
        pages.set(index, page);
      }
      if (page) visitor(page, Math.max(0, start - address) | 0, Math.min(PAGE_BYTES, end - address) | 0, address);
    }
  }

  /** Compares `access` with the stored accesses, and stores it if a later access could conflict with it. */
  addAccess(access: Access, bufferId: number, start: number, end: number): void {
    const { accessType, thread } = access;
    const isStored = accessType !== POLL && (accessType >= BUFFER_READ || !isNonSharedBuffer(bufferId));
    const isSynchronizingRead =
      accessType === POLL ||
      (access.criticalSections.length !== 0 && (accessType === ATOMIC_WRITE || ((1 << accessType) & WRITE_MASK) === 0));
    const conflictMask = CONFLICT_MASKS[accessType];
    const relevantMask = conflictMask | (isSynchronizingRead ? WRITE_MASK : 0);
    this.visitPages(bufferId, start, end, isStored, (page, startInPage, endInPage, pageAddress) => {
      for (const map of page) {
        const typeBit = 1 << map.accessType;
        if ((typeBit & relevantMask) === 0) continue;
        for (let i = map.findFirstIndex(startInPage); i < map.starts.length && map.starts[i] < endInPage; i++) {
          const earlier = map.accesses[i];
          if (isSynchronizingRead && (typeBit & WRITE_MASK) !== 0) addReadsFromEdge(earlier, access);
          if ((typeBit & conflictMask) === 0 || areSameSideOfOperation(earlier, access)) continue;
          if (
            map.accessType !== FREED &&
            (earlier.completesBefore(thread.clock) || findSeparatingRelease(earlier, access))
          )
            continue;
          const address = pageAddress + Math.max(startInPage, map.starts[i]);
          this.candidateConflicts.push({ earlier, later: access, bufferId, address });
        }
      }
      if (isStored) storeAccess(page, startInPage, endInPage, access);
    });
  }

  /** Returns a conflict that involves an access added since the previous call, and discards the candidates. */
  findConflict(): Conflict | undefined {
    const { candidateConflicts } = this;
    if (candidateConflicts.length === 0) return undefined;
    this.candidateConflicts = [];
    return candidateConflicts.find(
      ({ earlier, later }) => earlier.accessType === FREED || !earlier.completesBefore(later.thread.clock),
    );
  }

  /** Removes all accesses to [start, end), and then marks the range as freed if `deallocation` is given. */
  resetRange(bufferId: number, start: number, end: number, deallocation?: Access): void {
    this.visitPages(bufferId, start, end, deallocation !== undefined, (page, startInPage, endInPage) => {
      for (const map of page) map.assignRange(startInPage, endInPage, undefined);
      page.splice(0, Infinity, ...page.filter(({ starts }) => starts.length !== 0));
      if (deallocation) storeAccess(page, startInPage, endInPage, deallocation);
    });
  }

  /** Returns a local write by `rank` to [start, end) that was logged after `sequenceNumber`. */
  findLocalWrite(
    rank: number,
    sequenceNumber: number,
    bufferId: number,
    start: number,
    end: number,
  ): Access | undefined {
    let write: Access | undefined;
    const isMatch = (access: Access): boolean => access.sequenceNumber > sequenceNumber && access.thread.rank === rank;
    this.visitPages(bufferId, start, end, false, (page, startInPage, endInPage) => {
      for (const map of page)
        if (map.accessType === STORE || map.accessType === BUFFER_WRITE)
          write ??= map.findAccess(startInPage, endInPage, isMatch);
    });
    return write;
  }

  /** A non-shared buffer needs shadow memory only while an operation on it is pending. */
  private evictIdleBuffers(): void {
    const isIdle = ({ accesses }: IntervalMap): boolean =>
      accesses.every((access) => access.completesBefore(access.thread.clock));
    for (const [bufferId, pages] of this.buffers)
      if (isNonSharedBuffer(bufferId) && [...pages.values()].every((page) => page.every(isIdle)))
        this.buffers.delete(bufferId);
    this.bufferCountAfterEviction = this.buffers.size;
  }
}
