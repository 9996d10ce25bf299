// A lock-free, insert-only hash table of counters in a window block. test/models/counter-table.pml models it.
//
// A table is a list of levels of increasing size, so an entry never moves. A key is in the first level in which one of
// its MAX_PROBES positions was unused. Keys are never removed, so all threads that insert a key claim the same entry.

import {
  ENTRY_KEY,
  ENTRY_WORDS,
  LEVEL_ENTRIES,
  LEVEL_NEXT,
  SPARSE_WINDOW_BLOCK_WORDS,
  WINDOW_COUNTER_TABLE,
} from "../../../shm/heap-layout.ts";
import { compareExchangeWord, heap, loadWord } from "../../../shm/thread-heap.ts";

const FIRST_LEVEL_WORDS = SPARSE_WINDOW_BLOCK_WORDS - WINDOW_COUNTER_TABLE;
const MAX_PROBES = 8;

/** Returns the largest power of two up to 4 * `levelWords`, because the pool rounds sizes up to powers of two. */
function getNextLevelWords(levelWords: number): number {
  return 4 << (31 - Math.clz32(levelWords));
}

function appendLevel(level: number, nextLevelWords: number): number {
  const created = heap.allocateZeroed(4 * nextLevelWords);
  const existing = compareExchangeWord(level + LEVEL_NEXT, 0, created);
  if (existing === 0) return created;
  heap.free(created, 4 * nextLevelWords);
  return existing;
}

/**
 * Returns the word index of the entry for the nonzero `key` in the table of the window block `block`. If there is none,
 * inserts one with counts of 0 if `inserts` is true, and otherwise returns 0. An insertion may throw ERR_NO_MEM.
 */
export function findEntry(block: number, key: number, inserts: boolean): number {
  const hash = Math.imul(key, 0x9e37_79b1) >>> 8;
  let level = block + WINDOW_COUNTER_TABLE;
  for (let levelWords = FIRST_LEVEL_WORDS; level !== 0;) {
    const capacity = ((levelWords - LEVEL_ENTRIES) / ENTRY_WORDS) | 0;
    for (let probe = 0; probe < MAX_PROBES; probe++) {
      const entry = level + LEVEL_ENTRIES + ((hash + probe) % capacity) * ENTRY_WORDS;
      let entryKey = loadWord(entry + ENTRY_KEY);
      if (entryKey === 0 && !inserts) return 0;
      entryKey ||= compareExchangeWord(entry + ENTRY_KEY, 0, key) || key;
      if (entryKey === key) return entry;
    }
    levelWords = getNextLevelWords(levelWords);
    level = loadWord(level + LEVEL_NEXT) || (inserts ? appendLevel(level, levelWords) : 0);
  }
  return 0;
}

/** Frees the levels that were appended to the table of `block`. No other thread may be using the table. */
export function freeAppendedLevels(block: number): void {
  let levelWords = FIRST_LEVEL_WORDS;
  for (let level = loadWord(block + WINDOW_COUNTER_TABLE + LEVEL_NEXT); level !== 0;) {
    const next = loadWord(level + LEVEL_NEXT);
    levelWords = getNextLevelWords(levelWords);
    heap.free(level, 4 * levelWords);
    level = next;
  }
}
