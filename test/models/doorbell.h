/* The threads engine's doorbell and its sleep loop, with which the other models of that engine wait. Spinning is
   omitted, because it only checks the condition more often. A sleeping thread resumes only when it is notified, so a
   lost wakeup is an invalid end state.

   In the code, a doorbell is a counter that is odd while armed. The model keeps only what the code uses: the parity, in
   `isArmed`, and whether the counter has changed since each thread read it, in `doorbellChanged`. */

#ifndef RANK_OF
#define RANK_OF(thread) (thread)
#endif

bit isArmed[RANKS];
bit doorbellChanged[THREADS] = 1; /* since the thread armed its rank's doorbell */
byte pendingWakeup[THREADS]; /* 1 + the rank whose doorbell the thread saw armed; 0 once that doorbell changes */
bit asleep[THREADS];
hidden byte threadIndex;

inline armDoorbell() {
#ifdef ATOMIC_WAKEUP
  doorbellChanged[_pid] = 0
#else
  d_step { isArmed[RANK_OF(_pid)] = 1; doorbellChanged[_pid] = 0 }
#endif
}

inline wakeRank(rank) {
#ifdef ATOMIC_WAKEUP
  /* Reduces the state space: one step, with the effect that doorbell.pml verifies for the full protocol. */
  atomic { doorbellChanged[rank] = 1; asleep[rank] = 0 }
#else
  if
  :: atomic { isArmed[rank] -> pendingWakeup[_pid] = rank + 1 };
     if
     :: d_step {
          pendingWakeup[_pid] != 0 ->
          isArmed[rank] = 0;
          for (threadIndex : 0 .. THREADS - 1) {
            doorbellChanged[threadIndex] = doorbellChanged[threadIndex] || RANK_OF(threadIndex) == rank;
            pendingWakeup[threadIndex] = (pendingWakeup[threadIndex] == rank + 1 -> 0 : pendingWakeup[threadIndex])
          }
          threadIndex = 0
        };
        /* Atomics.notify */
        d_step {
          for (threadIndex : 0 .. THREADS - 1) {
            asleep[threadIndex] = asleep[threadIndex] && RANK_OF(threadIndex) != rank
          }
          threadIndex = 0
        }
     :: else
     fi
  :: else
  fi
#endif
}

/* Atomics.wait, which also returns once `hasTimedOut` is true. */
inline sleep(hasTimedOut) {
#ifdef ARM_AFTER_CHECK
  armDoorbell();
#endif
  asleep[_pid] = !doorbellChanged[_pid];
  atomic { !asleep[_pid] || hasTimedOut -> asleep[_pid] = 0; doorbellChanged[_pid] = 1 }
}

/* Waits for a condition that the code evaluates with a single atomic load. */
inline wait(condition) {
  do
  :: condition -> break
  :: else ->
     armDoorbell();
     if
     :: condition -> break
     :: else -> sleep(false)
     fi
  od;
  doorbellChanged[_pid] = 1
}
