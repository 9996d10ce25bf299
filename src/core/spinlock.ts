// The spinlock, for critical sections that are short and never block. A lock is one shared word, 0 while it is free.

import { backOff } from "#platform";

export interface Spinlocks {
  tryAcquire(index: number): boolean;
  acquire(index: number): void;
  release(index: number): void;
  withLock<T>(index: number, criticalSection: () => T): T;
}

/** Returns the lock operations for the words that the two sequentially consistent primitives address. */
export function createSpinlocks(
  exchangeWord: (index: number, value: number) => number,
  storeWord: (index: number, value: number) => unknown,
): Spinlocks {
  const tryAcquire = (index: number): boolean => exchangeWord(index, 1) === 0;
  const acquire = (index: number): void => {
    for (let attempts = 0; !tryAcquire(index); attempts++) backOff(attempts);
  };
  const release = (index: number): void => {
    storeWord(index, 0);
  };
  const withLock = <T>(index: number, criticalSection: () => T): T => {
    acquire(index);
    try {
      return criticalSection();
    } finally {
      release(index);
    }
  };
  return { tryAcquire, acquire, release, withLock };
}

/** Returns the lock operations for the elements of `words`. */
export function createArraySpinlocks(words: Int32Array): Spinlocks {
  return createSpinlocks(
    (index, value) => Atomics.exchange(words, index, value),
    (index, value) => Atomics.store(words, index, value),
  );
}
