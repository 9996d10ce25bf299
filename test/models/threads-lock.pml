/* The threads engine's lock. In each round, each rank takes a shared lock, an exclusive lock or lockAll. Mutual
   exclusion must hold, every rank must terminate, and the last rank to terminate must find every lock free.

   holds with RANKS=2 TARGETS=2 ROUNDS=2
   broken by FLAGS_IGNORED: assertion violated
   broken by NO_MODE_RECHECK: assertion violated
   broken by NO_WAITER_REGISTRATION: invalid end state */

#ifndef RANKS
#define RANKS 3
#define TARGETS 1
#define ROUNDS 1
#endif
#include "threads-lock.h"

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
    fi;
    chosen = 0
  }
  atomic {
    finishedCount++;
    for (index : 0 .. TARGETS - 1) {
      assert(finishedCount < RANKS ||
             readers[index] + waitingReaders[index] + writer[index] + writerQueued[index] + lockAllWaiters == 0)
    }
  }
}
