/* The mpi engine's lock. In each round, each rank takes a shared lock, an exclusive lock, lockAll, or, with two
   targets, both exclusive locks in descending order. Mutual exclusion must hold, every rank must terminate, and the
   last rank to terminate must find every lock free.

   holds with RANKS=2 TARGETS=2 ROUNDS=2
   holds with RANKS=3 TARGETS=2 ROUNDS=1
   broken by NO_READER_RECHECK: assertion violated
   broken by NO_WRITER_RECHECK: assertion violated
   broken by WAITING_IGNORED: invalid end state
   broken by SERVING_CARRIES: assertion violated
   broken by RANKS=2 TARGETS=2 ROUNDS=1 LOCK_ALL_HOLDS_WHILE_WAITING: invalid end state */

#ifndef RANKS
#define RANKS 3
#define TARGETS 1
#define ROUNDS 2
#endif
#include "mpi-lock.h"

byte finishedCount;

active [RANKS] proctype origin() {
  LOCALS;
  byte round, chosen;
  for (round : 1 .. ROUNDS) {
    if
    :: select (chosen : 0 .. TARGETS - 1);
       if
       :: true -> lockShared(chosen); recordReader(chosen, 1); recordReader(chosen, -1); unlockShared(chosen)
       :: true -> lockExclusive(chosen); recordWriter(chosen, 1); recordWriter(chosen, -1); unlockExclusive(chosen)
       fi
    :: true -> lockAll();
       atomic { for (chosen : 0 .. TARGETS - 1) { recordReader(chosen, 1) } }
       atomic { for (chosen : 0 .. TARGETS - 1) { recordReader(chosen, -1) } }
       unlockAll()
#if TARGETS == 2
    :: true -> lockExclusive(1); recordWriter(1, 1);
       lockExclusive(0); recordWriter(0, 1);
       d_step { recordWriter(0, -1); recordWriter(1, -1) }
       unlockExclusive(0); unlockExclusive(1)
#endif
    fi;
    chosen = 0
  }
  atomic {
    finishedCount++;
    for (index : 0 .. TARGETS - 1) {
      assert(finishedCount < RANKS ||
             (lockWord[index] & (READER_MASK | WAITING)) == 0 && !HAS_WRITER(lockWord[index]))
    }
  }
}
