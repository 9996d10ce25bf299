// A distributed hash table with linear probing, built on passive-target RMA atomics.
import type { Comm, Win } from "mpi4ts";

const EMPTY = 0n;
/** 2^64 divided by the golden ratio, for Fibonacci hashing. */
const HASH_MULTIPLIER = 0x9e37_79b9_7f4a_7c15n;

/** Counts occurrences of keys below 2^63. Each rank stores a block of slots, and takes no part in others' updates. */
export class CountTable implements Disposable {
  private readonly comm: Comm;
  /** Two elements per slot: the key plus one, so that 0 means `EMPTY`, and the count. */
  private readonly win: Win<BigUint64Array>;
  private readonly slotsPerRank: number;
  private readonly slotCount: number;

  /** Collective. */
  constructor(comm: Comm, maxKeyCount: number) {
    this.comm = comm;
    this.slotsPerRank = Math.ceil((1.5 * maxKeyCount + 1) / comm.size);
    this.slotCount = this.slotsPerRank * comm.size;
    this.win = comm.allocateWindow(BigUint64Array, 2 * this.slotsPerRank);
    this.win.lockAll();
  }

  /** Increments the count of `key`. Not collective. */
  add(key: bigint): void {
    const { win, slotCount, slotsPerRank } = this;
    const storedKey = key + 1n;
    // The top 53 bits of the product fit in a number exactly.
    const hash = Number(BigInt.asUintN(64, storedKey * HASH_MULTIPLIER) >> 11n);
    for (let slot = hash % slotCount; ; slot = (slot + 1) % slotCount) {
      const owner = Math.floor(slot / slotsPerRank);
      const index = 2 * (slot % slotsPerRank);
      const previous = win.compareAndSwap(EMPTY, storedKey, owner, index);
      if (previous !== EMPTY && previous !== storedKey) continue;
      win.accumulate(1n, owner, index + 1, "sum");
      return;
    }
  }

  /** Collective. Completes all ranks' updates, and then calls `callback` for each key that is stored on this rank. */
  forEachLocal(callback: (key: bigint, count: number) => void): void {
    const { win } = this;
    win.flush();
    this.comm.barrier();
    win.sync();
    for (let index = 0; index < win.local.length; index += 2) {
      if (win.local[index] !== EMPTY) callback(win.local[index] - 1n, Number(win.local[index + 1]));
    }
  }

  /** Collective. */
  [Symbol.dispose](): void {
    this.win.unlockAll();
    this.win.free();
  }
}
