// Reserves a job's shared heap, and allocates control blocks in it. heap-layout.ts describes the contents.

import { compileKernels, getUsableCoreCount, getUsableMemory, zeroMemory } from "#platform";
import { throwMpiError } from "../core/errors.ts";
import { computeHeapBytes } from "../core/memory-budget.ts";
import { createArraySpinlocks, type Spinlocks } from "../core/spinlock.ts";
import type { HeapHandle } from "../core/thread-identity.ts";
import {
  ARENA_TOP,
  CACHE_LINE_PAIR_BYTES,
  CACHE_LINE_PAIR_WORDS,
  computeRankBlock,
  JOB_CORES,
  JOB_SIZE,
  POOL_FREE,
  POOL_LOCK,
  POOL_TOP,
} from "./heap-layout.ts";

const PAGE_BYTES = 64 << 10;
/** One page short of 4 GiB, so that the end of any block is a 32-bit address. */
const MAX_PAGES = 65535;

/** Returns the size class of a control block. Class `n` holds blocks of `CACHE_LINE_PAIR_BYTES << n` bytes. */
export function getSizeClass(bytes: number): number {
  return bytes <= CACHE_LINE_PAIR_BYTES ? 0 : 25 - Math.clz32(bytes - 1);
}

/** A job's shared memory and its pool of control blocks. The supervisor uses it too; nothing here is a hot path. */
export class Heap {
  readonly buffer: SharedArrayBuffer;
  readonly int32: Int32Array;
  readonly float64: Float64Array;
  /** The byte offset at which the control-block pool ends and the arena begins. */
  readonly arenaStart: number;
  private readonly spinlocks: Spinlocks;
  readonly handle: HeapHandle;

  constructor(handle: HeapHandle) {
    this.handle = handle;
    this.buffer = handle.memory.buffer as unknown as SharedArrayBuffer;
    this.int32 = new Int32Array(this.buffer);
    this.spinlocks = createArraySpinlocks(this.int32);
    this.float64 = new Float64Array(this.buffer);
    this.arenaStart = Math.floor(this.buffer.byteLength / 4 / PAGE_BYTES) * PAGE_BYTES;
  }

  /**
   * Reserves a heap for `ranks` ranks that leaves room for `workerCount` new workers. The memory never grows, so views
   * of it are constants. Pages cost nothing until they are touched.
   */
  static reserve(ranks = 1, workerCount = 0): Heap {
    const maxBytes = Math.min(MAX_PAGES * PAGE_BYTES, getUsableMemory() / 2);
    const pages = Math.floor(computeHeapBytes(ranks, workerCount, maxBytes) / PAGE_BYTES);
    const kernels = compileKernels();
    try {
      return new Heap({ memory: new WebAssembly.Memory({ initial: pages, maximum: pages, shared: true }), kernels });
    } catch (error) {
      const hint =
        "it needs up to 4 GiB of address space, which also counts as data, so check `ulimit -v` and `ulimit -d`";
      throwMpiError("ERR_NO_MEM", `the job's shared heap could not be reserved (${(error as Error).message}): ${hint}`);
    }
  }

  /** Prepares a zeroed heap for a job of `size` ranks. */
  initialize(size: number): void {
    this.int32[JOB_SIZE] = size;
    this.int32[JOB_CORES] = getUsableCoreCount();
    this.int32[POOL_TOP] = computeRankBlock(size, size);
  }

  /** Zeroes the used parts of the heap for another job. No thread may be using it. */
  reset(): void {
    const arenaEnd = this.int32[ARENA_TOP] * CACHE_LINE_PAIR_BYTES;
    if (arenaEnd !== 0) zeroMemory(this.buffer, this.arenaStart, arenaEnd - this.arenaStart);
    zeroMemory(this.buffer, 0, this.int32[POOL_TOP] * 4);
  }

  /** Runs `criticalSection` under the spinlock at the word index `lock`. */
  withLock<T>(lock: number, criticalSection: () => T): T {
    return this.spinlocks.withLock(lock, criticalSection);
  }

  /**
   * Allocates an uninitialized control block, and returns its word index. Throws ERR_NO_MEM if the pool is exhausted.
   */
  allocate(bytes: number): number {
    const { int32 } = this;
    const sizeClass = getSizeClass(Math.min(bytes, this.arenaStart));
    return this.withLock(POOL_LOCK, () => {
      const freeBlock = int32[POOL_FREE + sizeClass];
      if (freeBlock !== 0) {
        int32[POOL_FREE + sizeClass] = int32[freeBlock];
        return freeBlock;
      }
      const newBlock = int32[POOL_TOP];
      if ((newBlock + (CACHE_LINE_PAIR_WORDS << sizeClass)) * 4 > this.arenaStart) {
        const contents = "pending messages and requests, communicators and windows";
        throwMpiError(
          "ERR_NO_MEM",
          `cannot allocate ${bytes} bytes: the job's ${this.arenaStart >> 20} MiB for ${contents} are exhausted`,
        );
      }
      int32[POOL_TOP] = newBlock + (CACHE_LINE_PAIR_WORDS << sizeClass);
      return newBlock;
    });
  }

  allocateZeroed(bytes: number): number {
    const block = this.allocate(bytes);
    this.int32.fill(0, block, block + Math.ceil(bytes / 4));
    return block;
  }

  /** Frees a control block. `bytes` is the size that it was allocated with. */
  free(block: number, bytes: number): void {
    const freeListHead = POOL_FREE + getSizeClass(bytes);
    this.withLock(POOL_LOCK, () => {
      this.int32[block] = this.int32[freeListHead];
      this.int32[freeListHead] = block;
    });
  }
}
