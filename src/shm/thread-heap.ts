// This thread's views of the heap and its instance of the kernels. They are constants so that the optimizer can embed
// them: an atomic load then costs half of what `Atomics.load` does.

import { backOff } from "#platform";
import { createSpinlocks } from "../core/spinlock.ts";
import { getSizeClass, Heap } from "./heap.ts";
import {
  CACHE_LINE_PAIR_BYTES,
  computeRankBlock,
  JOB_SIZE,
  MAX_SMALL_JOB_RANKS,
  STACK_LINK,
  THREAD_FENCE,
} from "./heap-layout.ts";
import { getThreadDescriptor } from "./thread-descriptor.ts";

/** The exports of kernels/index.ts, which documents them. */
interface Kernels {
  loadWord(word: number): number;
  storeWord(word: number, value: number): void;
  addWord(word: number, value: number): number;
  orWord(word: number, bits: number): number;
  exchangeWord(word: number, value: number): number;
  compareExchangeWord(word: number, expected: number, value: number): number;
  storeThenLoad(stored: number, value: number, loaded: number): number;
  spinWhileEqual(word: number, old: number, polls: number): number;
  copyBytes(to: number, from: number, bytes: number): void;
  clearBytes(to: number, bytes: number): void;
  copyByteRows(to: number, toStride: number, from: number, fromStride: number, bytes: number, rows: number): void;
  widenFloat16(to: number, from: number, count: number): void;
  narrowToFloat16(to: number, from: number, count: number): void;
  combineBytes(type: number, op: number, out: number, left: number, right: number, bytes: number): void;
  updateBytes(
    type: number,
    op: number,
    lock: number,
    target: number,
    operand: number,
    old: number,
    bytes: number,
  ): void;
  updateIndexed(
    type: number,
    op: number,
    size: number,
    target: number,
    indices: number,
    operand: number,
    old: number,
    count: number,
  ): void;
  updateNumber(type: number, op: number, lock: number, target: number, value: number, expected: number): number;
}

/** Backs off long enough for the holder of a stripe lock to make several updates before its cache lines move again. */
function backOffFromStripe(attempts: number): void {
  for (let iteration = 0; iteration < 6; iteration++) backOff(attempts);
}

const descriptor = getThreadDescriptor();
export const heap = new Heap(descriptor.heap);
export const { int32: heapInt32, float64: heapFloat64 } = heap;
export const {
  loadWord,
  storeWord,
  addWord,
  orWord,
  exchangeWord,
  compareExchangeWord,
  storeThenLoad,
  spinWhileEqual,
  copyBytes,
  clearBytes,
  copyByteRows,
  widenFloat16,
  narrowToFloat16,
  combineBytes,
  updateBytes,
  updateIndexed,
  updateNumber,
} = new WebAssembly.Instance(descriptor.heap.kernels, {
  env: { memory: descriptor.heap.memory },
  index: { backOff: backOffFromStripe },
}).exports as unknown as Kernels;

export const { acquire: acquireSpinlock, release: releaseSpinlock } = createSpinlocks(exchangeWord, storeWord);

export const worldRank = descriptor.rank;
export const worldSize = heapInt32[JOB_SIZE];
export const isLargeJob = worldSize > MAX_SMALL_JOB_RANKS;
export const threadBlock = descriptor.block;
export const localRankBlock = computeRankBlock(worldRank, worldSize);
const firstRankBlock = computeRankBlock(0, worldSize);
const rankBlockWords = computeRankBlock(1, worldSize) - firstRankBlock;

export function getRankBlock(rank: number): number {
  return firstRankBlock + rank * rankBlockWords;
}

export const fenceWord = threadBlock + THREAD_FENCE;

/** A full barrier: neither the processor nor the compiler moves a load or store across it. */
export function memoryFence(): void {
  storeThenLoad(fenceWord, 0, fenceWord);
}

/** Pushes onto a lock-free stack. Any thread may push; the consumer removes all items at once with `exchangeWord`. */
export function pushToStack(stack: number, item: number): void {
  for (;;) {
    const top = loadWord(stack);
    heapInt32[item + STACK_LINK] = top;
    if (compareExchangeWord(stack, top, item) === top) return;
  }
}

// This thread's cache of free control blocks, by size class, so that most allocations take no lock.
const freeLists: number[][] = Array.from({ length: 32 }, () => []);
/** No other thread can use a cached block, so the ranks of a large job divide a fixed amount. */
const MAX_CACHED_BYTES_PER_CLASS = isLargeJob ? Math.floor((8 << 20) / worldSize) : 1 << 20;
const MAX_CACHED_BLOCKS_PER_CLASS = 256;

export function allocateBlock(bytes: number): number {
  return freeLists[getSizeClass(bytes)].pop() ?? heap.allocate(bytes);
}

export function freeBlock(block: number, bytes: number): void {
  const sizeClass = getSizeClass(bytes);
  const freeList = freeLists[sizeClass];
  const isFull =
    freeList.length === MAX_CACHED_BLOCKS_PER_CLASS ||
    freeList.length * CACHE_LINE_PAIR_BYTES >= MAX_CACHED_BYTES_PER_CLASS >> sizeClass;
  if (isFull || bytes > MAX_CACHED_BYTES_PER_CLASS) heap.free(block, bytes);
  else freeList.push(block);
}
