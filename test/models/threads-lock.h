/* The threads engine's reader-writer lock (src/engines/threads/windows/locks.ts), function for function, with one
   thread per rank. A compare-and-swap retry loop is modeled as the single step in which it succeeds.

   Writer preference depends on the clock, so any check may find it active or expired. A thread that defers sleeps with
   a timeout. Here that timeout fires only when no other process can run, and the preference has then expired. */

#define THREADS RANKS
#define ATOMIC_WAKEUP
#include "doorbell.h"

/* The fields of each target's lock word, and the words of its ticket lock. */
byte readers[TARGETS], waitingReaders[TARGETS];
bit writer[TARGETS], writerQueued[TARGETS], readerGeneration[TARGETS];
byte nextTicket[TARGETS], serving[TARGETS];
/* A rank that waits for another rank's lockAll flag registers in that rank's mask, so every rank has one. */
byte waiters[RANKS];
bit holdsAll[RANKS];
byte phase;
#define LOCK_ALL_MODE (phase & 3)
#define BY_FLAG 0
#define CLOSING 1
#define BY_LOCKS 2
byte lockAllWaiters;

#define LOCALS byte ticket, bits, waiterRank, busyTarget, heldTarget, index, observedPhase; \
  bit savedGeneration, retrying, done, isDeferring, preferenceExpired
#define RANK_BIT (1 << _pid)
#define NO_TARGET 255

inline wakeWaiters(block) {
  d_step { bits = waiters[block]; waiters[block] = 0 }
  do
  :: d_step {
       bits != 0 ->
       waiterRank = (bits & 1 -> 0 : (bits & 2 -> 1 : 2)); bits = bits & (bits - 1);
       wakeRank(waiterRank); waiterRank = 0
     }
  :: else -> break
  od;
  skip
}

/* `attempt` sets `done` on success, or `isDeferring` if only writer preference blocks it. */
#define waitUntilDone(block, attempt) \
  attempt; \
  do \
  :: done -> break \
  :: else -> \
     armDoorbell(); \
     REGISTER_WAITER(block); \
     attempt; \
     if \
     :: !done -> sleep(isDeferring && timeout); d_step { preferenceExpired = isDeferring; isDeferring = 0 } \
     :: else \
     fi \
  od; \
  atomic { done = 0; preferenceExpired = 0; doorbellChanged[_pid] = 1 }

#ifdef NO_WAITER_REGISTRATION
#define REGISTER_WAITER(block) skip
#else
#define REGISTER_WAITER(block) waiters[block] = waiters[block] | RANK_BIT
#endif

#ifdef PREFERENCE_NEVER_EXPIRES
#define PASS_OR_DEFER(action) isDeferring = 0
#else
#define PASS_OR_DEFER(action) if :: action; isDeferring = 0 :: !preferenceExpired -> isDeferring = 1 fi
#endif

inline tryEnterShared(target) {
  atomic {
    isDeferring = 0;
    if
    :: readerGeneration[target] != savedGeneration -> done = 1
    :: readerGeneration[target] == savedGeneration && !writer[target] && !writerQueued[target] ->
       waitingReaders[target]--; readers[target]++; done = 1
    :: readerGeneration[target] == savedGeneration && !writer[target] && writerQueued[target] ->
       PASS_OR_DEFER(waitingReaders[target]--; readers[target]++; done = 1)
    :: else
    fi
  }
}

inline lockShared(target) {
  if
  :: atomic { !writer[target] && !writerQueued[target] -> readers[target]++ }
  :: else ->
     d_step { waitingReaders[target]++; savedGeneration = readerGeneration[target] }
     waitUntilDone(target, tryEnterShared(target));
     savedGeneration = 0
  fi
}

inline unlockShared(target) {
  if
  :: atomic { readers[target] == 1 && writerQueued[target] -> readers[target]-- }; wakeWaiters(target)
  :: atomic { readers[target] != 1 || !writerQueued[target] -> readers[target]-- }
  fi
}

inline tryPassLockAllWaiters() {
  atomic { if :: lockAllWaiters == 0 -> done = 1; isDeferring = 0 :: else -> PASS_OR_DEFER(done = 1) fi }
}

inline yieldToLockAll() {
  do
  :: LOCK_ALL_MODE == BY_LOCKS -> break
  :: atomic { LOCK_ALL_MODE == BY_FLAG -> phase++ }
  :: atomic { LOCK_ALL_MODE == CLOSING -> observedPhase = phase }
#ifndef FLAGS_IGNORED
     for (index : 0 .. RANKS - 1) { waitUntilDone(index, done = (!holdsAll[index] || phase != observedPhase)) }
#endif
     atomic { phase = phase + (phase == observedPhase); observedPhase = 0; index = 0 }
  od;
  waitUntilDone(0, tryPassLockAllWaiters())
}

inline tryEnterExclusive(target) {
  d_step {
    if
    :: readers[target] == 0 && !writer[target] -> writerQueued[target] = 0; writer[target] = 1; done = 1
    :: else
    fi
  }
}

inline acquireExclusive(target) {
  if
  :: atomic {
       readers[target] + waitingReaders[target] + writer[target] + writerQueued[target] == 0 -> writer[target] = 1
     }
  :: d_step { ticket = nextTicket[target]; nextTicket[target]++ }
     waitUntilDone(target, done = (serving[target] == ticket));
     writerQueued[target] = 1;
     waitUntilDone(target, tryEnterExclusive(target));
     serving[target] = ticket + 1;
     if :: nextTicket[target] != ticket + 1 -> wakeWaiters(target) :: else fi;
     ticket = 0
  fi
}

inline unlockExclusive(target) {
  d_step {
    bits = waitingReaders[target] + writerQueued[target];
    readerGeneration[target] = readerGeneration[target] ^ (waitingReaders[target] != 0);
    readers[target] = waitingReaders[target];
    waitingReaders[target] = 0;
    writer[target] = 0
  }
  if :: bits != 0 -> wakeWaiters(target) :: else fi
}

inline lockExclusive(target) {
  do
  :: /* The code chooses a branch with two non-atomic loads. Either may return a stale value, but not indefinitely. */
     if :: true -> yieldToLockAll() :: phase >= BY_LOCKS && !retrying fi;
     acquireExclusive(target);
#ifdef NO_MODE_RECHECK
     break
#else
     if :: LOCK_ALL_MODE == BY_LOCKS -> break :: else -> retrying = 1; unlockExclusive(target) fi
#endif
  od;
  retrying = 0
}

inline clearLockAllFlag() {
  holdsAll[_pid] = 0;
  wakeWaiters(_pid)
}

/* Sets `busyTarget` to NO_TARGET if it acquired every lock. Otherwise it releases them all, `heldTarget` too. */
inline tryLockAll(defersToQueuedWriter) {
  d_step { busyTarget = NO_TARGET; index = 0 }
  do
  :: index == TARGETS -> break
  :: index == heldTarget -> index++
  :: atomic {
       index < TARGETS && index != heldTarget && !writer[index] && !(defersToQueuedWriter && writerQueued[index]) ->
       readers[index]++; index++
     }
  :: else ->
     busyTarget = index;
     for (index : 0 .. busyTarget - 1) { unlockShared(index) }
     if :: heldTarget != NO_TARGET && heldTarget > busyTarget -> unlockShared(heldTarget) :: else fi;
     break
  od;
  atomic { index = 0; heldTarget = 0 }
}

inline lockAll() {
  /* The code chooses a branch with a non-atomic load, which may return a stale value. */
  if
  :: holdsAll[_pid] = 1; if :: LOCK_ALL_MODE != BY_FLAG -> clearLockAllFlag() :: else fi
  :: phase != 0
  fi;
  if
  :: !holdsAll[_pid] ->
     heldTarget = NO_TARGET;
     tryLockAll(true);
     if
     :: busyTarget != NO_TARGET ->
        lockAllWaiters++;
        do
        :: busyTarget != NO_TARGET -> lockShared(busyTarget); heldTarget = busyTarget; tryLockAll(false)
        :: else -> break
        od;
        lockAllWaiters--;
        wakeWaiters(0)
     :: busyTarget == NO_TARGET
     :: atomic { busyTarget == NO_TARGET && LOCK_ALL_MODE == BY_LOCKS -> phase = phase + 2 }
     fi;
     busyTarget = 0
  :: else
  fi
}

inline unlockAll() {
  if
  :: holdsAll[_pid] -> clearLockAllFlag()
  :: else -> for (index : 0 .. TARGETS - 1) { unlockShared(index) }; index = 0
  fi
}

#include "mutual-exclusion.h"
