/* The safety property of both reader-writer locks: a writer never holds a target's lock together with another rank.
   A rank records +1 after it acquires a lock and -1 before it releases the lock. */

byte activeReaders[TARGETS], activeWriters[TARGETS];

inline recordReader(target, change) {
  d_step { assert(activeWriters[target] == 0); activeReaders[target] = activeReaders[target] + change }
}

inline recordWriter(target, change) {
  d_step {
    activeWriters[target] = activeWriters[target] + change;
    assert(activeReaders[target] == 0 && activeWriters[target] <= 1)
  }
}
