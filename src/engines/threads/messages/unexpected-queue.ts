// The unexpected queue: copies of the packets that arrived before a matching receive was posted, in order of arrival.
// It is a doubly linked list in the heap, shared by the rank's threads. A multithreaded rank must hold its receive
// lock.

import {
  CACHE_LINE_PAIR_BYTES,
  CACHE_LINE_PAIR_WORDS,
  PACKET_HEADER,
  RANK_FREE_QUEUE_ENTRIES,
  RANK_UNEXPECTED_COUNT,
  RANK_UNEXPECTED_HEAD,
  RANK_UNEXPECTED_SEQUENCE,
  RANK_UNEXPECTED_TAIL,
  UNEXPECTED_INLINE_PACKET,
  UNEXPECTED_MATCHED_COUNTER,
  UNEXPECTED_NEXT,
  UNEXPECTED_PACKET,
  UNEXPECTED_PREVIOUS,
  UNEXPECTED_SENDER,
  UNEXPECTED_SEQUENCE,
} from "../../../shm/heap-layout.ts";
import {
  allocateBlock,
  copyBytes,
  freeBlock,
  heap,
  heapFloat64,
  heapInt32,
  localRankBlock,
} from "../../../shm/thread-heap.ts";
import { getPacketWords } from "./channel.ts";
import {
  getWildcardMask,
  hashPacket,
  hashPattern,
  LazyIndex,
  MAX_SCAN_LENGTH,
  type MatchPattern,
  matchesPacket,
  WILDCARD_MASK_COUNT,
} from "./matching.ts";

const QUEUE_HEAD = localRankBlock + RANK_UNEXPECTED_HEAD;
const QUEUE_TAIL = localRankBlock + RANK_UNEXPECTED_TAIL;
const QUEUE_LENGTH = localRankBlock + RANK_UNEXPECTED_COUNT;
const LAST_SEQUENCE = (localRankBlock + RANK_UNEXPECTED_SEQUENCE) >> 1;
const FREE_LIST = localRankBlock + RANK_FREE_QUEUE_ENTRIES;
const ENTRIES_PER_ALLOCATION = 16;

function getSequence(entry: number): number {
  return heapFloat64[(entry + UNEXPECTED_SEQUENCE) >> 1];
}

/** One index per wildcard mask, local to this thread. */
const indexes = Array.from({ length: WILDCARD_MASK_COUNT }, () => new LazyIndex(getSequence));

export function hasUnexpected(): boolean {
  return heapInt32[QUEUE_HEAD] !== 0;
}

export function getLastUnexpectedSequence(): number {
  return heapFloat64[LAST_SEQUENCE];
}

export function getEntryPacket(entry: number): number {
  return heapInt32[entry + UNEXPECTED_PACKET];
}

/** Entries are never returned to the heap, so a stale index entry can always read the sequence number. */
function freeEntry(entry: number): void {
  heapFloat64[(entry + UNEXPECTED_SEQUENCE) >> 1] = 0;
  heapInt32[entry + UNEXPECTED_NEXT] = heapInt32[FREE_LIST];
  heapInt32[FREE_LIST] = entry;
}

/** `sender` is a world rank. `matchedCounter` is the word to which a match adds `packetWords`. */
export function enqueueUnexpected(sender: number, matchedCounter: number, packet: number, packetWords: number): void {
  if (heapInt32[FREE_LIST] === 0) {
    const entries = heap.allocate(ENTRIES_PER_ALLOCATION * CACHE_LINE_PAIR_BYTES);
    for (let index = 0; index < ENTRIES_PER_ALLOCATION; index++) freeEntry(entries + index * CACHE_LINE_PAIR_WORDS);
  }
  const entry = heapInt32[FREE_LIST];
  const copy =
    packetWords <= CACHE_LINE_PAIR_WORDS - UNEXPECTED_INLINE_PACKET
      ? entry + UNEXPECTED_INLINE_PACKET
      : allocateBlock(4 * packetWords);
  const last = heapInt32[QUEUE_TAIL];
  heapInt32[FREE_LIST] = heapInt32[entry + UNEXPECTED_NEXT];
  copyBytes(4 * copy, 4 * packet, 4 * packetWords);
  heapInt32[entry + UNEXPECTED_PACKET] = copy;
  heapInt32[entry + UNEXPECTED_SENDER] = sender;
  heapInt32[entry + UNEXPECTED_MATCHED_COUNTER] = matchedCounter;
  heapFloat64[(entry + UNEXPECTED_SEQUENCE) >> 1] = ++heapFloat64[LAST_SEQUENCE];
  heapInt32[entry + UNEXPECTED_NEXT] = 0;
  heapInt32[entry + UNEXPECTED_PREVIOUS] = last;
  heapInt32[last === 0 ? QUEUE_HEAD : last + UNEXPECTED_NEXT] = entry;
  heapInt32[QUEUE_TAIL] = entry;
  heapInt32[QUEUE_LENGTH]++;
}

export function removeUnexpected(entry: number): void {
  const packet = getEntryPacket(entry);
  const previous = heapInt32[entry + UNEXPECTED_PREVIOUS];
  const next = heapInt32[entry + UNEXPECTED_NEXT];
  heapInt32[previous === 0 ? QUEUE_HEAD : previous + UNEXPECTED_NEXT] = next;
  heapInt32[next === 0 ? QUEUE_TAIL : next + UNEXPECTED_PREVIOUS] = previous;
  if (packet !== entry + UNEXPECTED_INLINE_PACKET)
    freeBlock(packet, 4 * getPacketWords(packet, heapInt32[packet + PACKET_HEADER]));
  freeEntry(entry);
  if (--heapInt32[QUEUE_LENGTH] === 0) for (const index of indexes) index.prune(0);
}

/**
 * Visits the entries with a sequence number above `sequence`, oldest first. `visit` may remove the entry that it is
 * given.
 */
export function forEachUnexpectedSince(sequence: number, visit: (entry: number) => void): void {
  let entry = 0;
  for (
    let older = heapInt32[QUEUE_TAIL];
    older !== 0 && getSequence(older) > sequence;
    older = heapInt32[older + UNEXPECTED_PREVIOUS]
  )
    entry = older;
  while (entry !== 0) {
    const next = heapInt32[entry + UNEXPECTED_NEXT];
    visit(entry);
    entry = next;
  }
}

/** Returns the oldest entry that matches `pattern`, or 0. */
export function findUnexpected(pattern: MatchPattern): number {
  let entry = heapInt32[QUEUE_HEAD];
  for (
    let scanned = 0;
    entry !== 0 && !matchesPacket(pattern, getEntryPacket(entry));
    entry = heapInt32[entry + UNEXPECTED_NEXT]
  ) {
    if (++scanned === MAX_SCAN_LENGTH) return findInIndex(pattern);
  }
  return entry;
}

function findInIndex(pattern: MatchPattern): number {
  const wildcardMask = getWildcardMask(pattern);
  const index = indexes[wildcardMask];
  index.prune(heapInt32[QUEUE_LENGTH]);
  forEachUnexpectedSince(index.lastSequence, (entry) =>
    index.add(hashPacket(getEntryPacket(entry), wildcardMask), entry),
  );
  const key = hashPattern(pattern.transportId, pattern.source, pattern.tag);
  return index.findFirst(key, (entry) => matchesPacket(pattern, getEntryPacket(entry))) ?? 0;
}
