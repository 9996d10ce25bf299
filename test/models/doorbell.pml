/* Two threads of rank 0 share one doorbell. Each waits twice for a counter that a different rank increments.

   broken by ARM_AFTER_CHECK: invalid end state
   broken by WAKE_BEFORE_STORE: invalid end state */

#define RANKS 3
#define THREADS 4
#define RANK_OF(thread) ((thread) < 2 -> 0 : (thread) - 1)
#include "doorbell.h"

byte count[2];

active [2] proctype sleeper() {
  wait(count[_pid] >= 1);
  wait(count[_pid] >= 2)
}

active [2] proctype waker() {
  byte round;
  for (round : 1 .. 2) {
#ifdef WAKE_BEFORE_STORE
    wakeRank(0);
    count[_pid - 2] = round
#else
    count[_pid - 2] = round;
    wakeRank(0)
#endif
  }
}
