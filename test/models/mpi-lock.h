/* The mpi engine's reader-writer lock (src/engines/mpi/windows/locks.ts), function for function. Each target has one
   lock word, which ranks access only with MPI_Fetch_and_op. The fields are those of the 64-bit word, narrowed to fit a
   byte, so carries between fields are modeled. Tickets start at their maximum and wrap at the first exclusive lock.

   A polling loop is a blocking statement here, so a wait that never ends is an invalid end state. A reader's timeout
   may expire at any step. */

#define READER 1
#define READER_MASK 7
#define WAITING 8
#define SERVING_SHIFT 4
#define NEXT_SHIFT 6
#define MAX_TICKET 3

#define READER_COUNT(word) ((word) & READER_MASK)
#define SERVING(word) (((word) >> SERVING_SHIFT) & MAX_TICKET)
#define NEXT_TICKET(word) (((word) >> NEXT_SHIFT) & MAX_TICKET)
#define HAS_WRITER(word) (SERVING(word) != NEXT_TICKET(word))
#ifdef WAITING_IGNORED
#define IS_HELD_BY_WRITER(word) HAS_WRITER(word)
#else
#define IS_HELD_BY_WRITER(word) (HAS_WRITER(word) && ((word) & WAITING) == 0)
#endif

byte lockWord[TARGETS] = (MAX_TICKET << NEXT_SHIFT) | (MAX_TICKET << SERVING_SHIFT);

#define NO_TARGET 255
#define LOCALS byte fetched, ticket[TARGETS], pendingMask, index, heldTarget = NO_TARGET, busyTarget = NO_TARGET

#define ADD(target, change) lockWord[target] = (lockWord[target] + (change)) & 255

inline fetchAdd(target, change) {
  d_step { fetched = lockWord[target]; ADD(target, change) }
}

inline lockExclusive(target) {
  d_step { fetchAdd(target, 1 << NEXT_SHIFT); ticket[target] = NEXT_TICKET(fetched) }
  if
  :: SERVING(fetched) != ticket[target] ->
     d_step { SERVING(lockWord[target]) == ticket[target] -> fetched = lockWord[target] }
  :: else
  fi;
  do
  :: READER_COUNT(fetched) != 0 ->
     d_step { ADD(target, WAITING); fetched = 0 }
     READER_COUNT(lockWord[target]) == 0;
     fetchAdd(target, -WAITING);
#ifdef NO_READER_RECHECK
     break
#endif
  :: else -> break
  od;
  fetched = 0
}

inline unlockExclusive(target) {
  d_step {
#ifdef SERVING_CARRIES
    ADD(target, 1 << SERVING_SHIFT);
#else
    ADD(target, (ticket[target] == MAX_TICKET -> -MAX_TICKET : 1) * (1 << SERVING_SHIFT));
#endif
    ticket[target] = 0
  }
}

inline lockShared(target) {
  fetchAdd(target, READER);
  if
  :: HAS_WRITER(fetched) ->
     ADD(target, -READER);
     /* Defer to the first queued writer until that writer unlocks or the timeout expires. */
     if
     :: SERVING(lockWord[target]) != SERVING(fetched)
#ifndef NO_READER_TIMEOUT
     :: true
#endif
     fi;
     fetchAdd(target, READER);
#ifndef NO_WRITER_RECHECK
     if
     :: IS_HELD_BY_WRITER(fetched) -> !IS_HELD_BY_WRITER(lockWord[target])
     :: else
     fi
#endif
  :: else
  fi;
  fetched = 0
}

inline unlockShared(target) {
  ADD(target, -READER)
}

/* `Control.fetchAdd` on several targets: the additions take effect one at a time, in any order. This selects the
   target `index` of the next one. The models have at most two targets. */
#define ALL_TARGETS_MASK ((1 << TARGETS) - 1)
inline selectPendingTarget() {
  if
  :: pendingMask & 1 -> index = 0
  :: pendingMask & 2 -> index = 1
  fi;
  pendingMask = pendingMask & ~(1 << index)
}

inline unlockAll() {
  pendingMask = ALL_TARGETS_MASK;
  do
  :: atomic { selectPendingTarget(); ADD(index, -READER); index = 0 }
  :: pendingMask == 0 -> break
  od
}

#define IS_BUSY(word) (heldTarget == NO_TARGET -> HAS_WRITER(word) : IS_HELD_BY_WRITER(word))

inline lockAll() {
  do
  :: pendingMask = ALL_TARGETS_MASK & ~(heldTarget == NO_TARGET -> 0 : 1 << heldTarget);
     do
     :: atomic {
          selectPendingTarget();
          busyTarget = (IS_BUSY(lockWord[index]) && index < busyTarget -> index : busyTarget);
          ADD(index, READER);
          index = 0
        }
     :: pendingMask == 0 -> break
     od;
     if :: busyTarget == NO_TARGET -> break :: else fi;
#ifdef LOCK_ALL_HOLDS_WHILE_WAITING
     for (index : 0 .. TARGETS - 1) { !IS_HELD_BY_WRITER(lockWord[index]) }
     break;
#endif
     unlockAll();
     lockShared(busyTarget);
     d_step { heldTarget = busyTarget; busyTarget = NO_TARGET }
  od;
  heldTarget = NO_TARGET
}

#include "mutual-exclusion.h"
