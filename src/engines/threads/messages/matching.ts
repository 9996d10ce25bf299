// Message matching, shared by the posted queue and the unexpected queue. Both are searched linearly from the front,
// which nearly always succeeds at once. Only a search that scans MAX_SCAN_LENGTH items builds a hash index, which
// keeps the total matching time linear for any order of arrival.

import { ANY_SOURCE, ANY_TAG } from "../../../core/constants.ts";
import { PACKET_HEADER, PACKET_TAG, PACKET_TRANSPORT_ID } from "../../../shm/heap-layout.ts";
import { heapFloat64, heapInt32 } from "../../../shm/thread-heap.ts";
import { getSourceRank } from "./channel.ts";

export const MAX_SCAN_LENGTH = 16;

/** `source` may be ANY_SOURCE, and `tag` ANY_TAG. */
export interface MatchPattern {
  readonly transportId: number;
  readonly source: number;
  readonly tag: number;
}

export function matchesPacket({ transportId, source, tag }: MatchPattern, packet: number): boolean {
  return (
    (tag === heapInt32[packet + PACKET_TAG] || tag === ANY_TAG) &&
    transportId === heapFloat64[(packet + PACKET_TRANSPORT_ID) >> 1] &&
    (source === getSourceRank(heapInt32[packet + PACKET_HEADER]) || source === ANY_SOURCE)
  );
}

/** In a wildcard mask, bit 0 stands for ANY_SOURCE and bit 1 for ANY_TAG. */
export const WILDCARD_MASK_COUNT = 4;

export function getWildcardMask({ source, tag }: MatchPattern): number {
  return (source === ANY_SOURCE ? 1 : 0) | (tag === ANY_TAG ? 2 : 0);
}

export function hashPattern(transportId: number, source: number, tag: number): number {
  return (Math.imul(transportId, 0x2545_f491) + Math.imul(source, 0x3c6e_f372 + 1) + tag) & 0x3fff_ffff;
}

/** Returns the hash of the one pattern with `wildcardMask` that matches `packet`. */
export function hashPacket(packet: number, wildcardMask: number): number {
  const source = (wildcardMask & 1) === 0 ? getSourceRank(heapInt32[packet + PACKET_HEADER]) : ANY_SOURCE;
  return hashPattern(
    heapFloat64[(packet + PACKET_TRANSPORT_ID) >> 1],
    source,
    (wildcardMask & 2) === 0 ? heapInt32[packet + PACKET_TAG] : ANY_TAG,
  );
}

interface IndexEntry<T> {
  readonly item: T;
  readonly sequence: number;
  next: IndexEntry<T> | undefined;
}

/**
 * A hash index of a queue's items, oldest first within each key. Deletion is lazy: an entry is stale once its item's
 * sequence number differs from the one that the item had when it was added.
 */
export class LazyIndex<T> {
  /** The sequence number of the newest indexed item. The queue must add all later items before a lookup. */
  lastSequence = 0;
  private readonly queues = new Map<number, { first: IndexEntry<T> | undefined; last: IndexEntry<T> }>();
  private entryCount = 0;
  private readonly getSequence: (item: T) => number;

  constructor(getSequence: (item: T) => number) {
    this.getSequence = getSequence;
  }

  add(key: number, item: T): void {
    this.lastSequence = this.getSequence(item);
    const entry = { item, sequence: this.lastSequence, next: undefined };
    const queue = this.queues.get(key);
    this.entryCount++;
    if (queue === undefined) {
      this.queues.set(key, { first: entry, last: entry });
    } else {
      queue.last.next = entry;
      queue.last = entry;
    }
  }

  /** Returns the oldest live item under `key` that satisfies `predicate`, which must reject hash collisions. */
  findFirst(key: number, predicate: (item: T) => boolean): T | undefined {
    const queue = this.queues.get(key);
    if (queue === undefined) return undefined;
    for (let entry = queue.first; entry !== undefined; entry = entry.next) {
      if (this.getSequence(entry.item) === entry.sequence) {
        if (predicate(entry.item)) return entry.item;
      } else if (entry === queue.first) {
        queue.first = entry.next;
        this.entryCount--;
      }
    }
    if (queue.first === undefined) this.queues.delete(key);
    return undefined;
  }

  /** Clears the index if the queue is empty, or if the index has more than twice `liveCount` entries. */
  prune(liveCount: number): void {
    if (this.entryCount <= 2 * liveCount && (liveCount !== 0 || this.lastSequence === 0)) return;
    this.queues.clear();
    this.entryCount = 0;
    this.lastSequence = 0;
  }
}
