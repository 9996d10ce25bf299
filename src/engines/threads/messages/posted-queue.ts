// The posted queue: one thread's unmatched receives, as an intrusive doubly linked list in the order of posting.

import {
  hashPacket,
  hashPattern,
  LazyIndex,
  MAX_SCAN_LENGTH,
  type MatchPattern,
  matchesPacket,
  WILDCARD_MASK_COUNT,
} from "./matching.ts";

export interface PostedEntry<T> extends MatchPattern {
  /** Increases in the order of posting; 0 while the item is not in the queue. */
  sequence: number;
  previous: T | undefined;
  next: T | undefined;
}

export class PostedQueue<T extends PostedEntry<T>> {
  count = 0;
  first: T | undefined = undefined;
  private last: T | undefined = undefined;
  private lastSequence = 0;
  private readonly index = new LazyIndex<T>((item) => item.sequence);

  enqueue(item: T): void {
    const { last } = this;
    item.sequence = ++this.lastSequence;
    item.previous = last;
    item.next = undefined;
    if (last === undefined) this.first = item;
    else last.next = item;
    this.last = item;
    this.count++;
  }

  remove(item: T): void {
    const { previous, next } = item;
    if (previous === undefined) this.first = next;
    else previous.next = next;
    if (next === undefined) this.last = previous;
    else next.previous = previous;
    item.sequence = 0;
    if (--this.count !== 0) return;
    this.lastSequence = 0;
    this.index.prune(0);
  }

  toArray(): T[] {
    const items: T[] = [];
    for (let item = this.first; item !== undefined; item = item.next) items.push(item);
    return items;
  }

  /** Returns the oldest item that matches `packet`, without removing it. */
  findMatch(packet: number): T | undefined {
    let item = this.first;
    for (let scanned = 0; item !== undefined && !matchesPacket(item, packet); item = item.next) {
      if (++scanned === MAX_SCAN_LENGTH) return this.findInIndex(packet);
    }
    return item;
  }

  private findInIndex(packet: number): T | undefined {
    const { index } = this;
    index.prune(this.count);
    let unindexed: T | undefined;
    for (let older = this.last; older !== undefined && older.sequence > index.lastSequence; older = older.previous)
      unindexed = older;
    for (; unindexed !== undefined; unindexed = unindexed.next)
      index.add(hashPattern(unindexed.transportId, unindexed.source, unindexed.tag), unindexed);
    let oldest: T | undefined;
    for (let wildcardMask = 0; wildcardMask < WILDCARD_MASK_COUNT; wildcardMask++) {
      const item = index.findFirst(hashPacket(packet, wildcardMask), (candidate) => matchesPacket(candidate, packet));
      if (item !== undefined && (oldest === undefined || item.sequence < oldest.sequence)) oldest = item;
    }
    return oldest;
  }
}
