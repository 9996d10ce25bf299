/* The threads engine's post, start, complete and wait counters. Rank 0 opens two access epochs, each on any subset of
   the two targets. A target posts only for the epochs that include it. Counters have 3 bits and start just below
   wraparound.

   broken by ONE_POST_COUNTER: assertion violated
   broken by NO_WRAPAROUND_COMPARISON: assertion violated
   broken by ARM_AFTER_CHECK: invalid end state */

#define RANKS 3
#define THREADS 3
#define EPOCHS 2
#define INITIAL_COUNT 6
#define ATOMIC_WAKEUP
#include "doorbell.h"

#define NEXT(count) ((count + 1) & 7)
#ifdef NO_WRAPAROUND_COMPARISON
#define REACHED(word, count) (word >= count)
#else
#define REACHED(word, count) (((word + 8 - count) & 7) < 4)
#endif

/* Indexed by target rank. */
byte peerPosts[RANKS] = INITIAL_COUNT;
byte peerCompletes[RANKS] = INITIAL_COUNT;
byte localPosts[RANKS] = INITIAL_COUNT;
byte localStarts[RANKS] = INITIAL_COUNT;

/* For each epoch, a bit mask of the targets that rank 0 accesses. */
byte accessGroup[EPOCHS + 1];
bit groupsChosen;
#define IN_GROUP(epoch, target) (accessGroup[epoch] & (1 << target))
byte exposedEpoch[RANKS];
byte memory[RANKS];

#ifdef ONE_POST_COUNTER
#define POSTED(target) REACHED(peerPosts[0], localStarts[0])
#else
#define POSTED(target) REACHED(peerPosts[target], localStarts[target])
#endif

active proctype origin() {
  byte epoch, target;
  atomic {
    for (epoch : 1 .. EPOCHS) {
      if :: accessGroup[epoch] = 0 :: accessGroup[epoch] = 2 :: accessGroup[epoch] = 4 :: accessGroup[epoch] = 6 fi
    }
    groupsChosen = 1
  }
  for (epoch : 1 .. EPOCHS) {
    atomic {
      for (target : 1 .. 2) {
        if
        :: IN_GROUP(epoch, target) ->
           localStarts[target] = NEXT(localStarts[target]); localStarts[0] = NEXT(localStarts[0])
        :: else
        fi
      }
    }
    /* Only an RMA operation waits for its target's post; `complete` does not. */
    for (target : 1 .. 2) {
      if
      :: IN_GROUP(epoch, target) ->
         wait(POSTED(target));
         assert(exposedEpoch[target] == epoch);
         memory[target] = epoch
      :: true
      fi
    }
    for (target : 1 .. 2) {
      if
      :: IN_GROUP(epoch, target) -> peerCompletes[target] = localStarts[target]; wakeRank(target)
      :: else
      fi
    }
  }
}

active [2] proctype targetRank() {
  byte epoch, lastValue;
  groupsChosen;
  for (epoch : 1 .. EPOCHS) {
    if
    :: IN_GROUP(epoch, _pid) ->
       assert(memory[_pid] == lastValue);
       d_step { exposedEpoch[_pid] = epoch; localPosts[_pid] = NEXT(localPosts[_pid]) }
#ifdef ONE_POST_COUNTER
       peerPosts[0] = NEXT(peerPosts[0]);
#else
       peerPosts[_pid] = localPosts[_pid];
#endif
       wakeRank(0);
       wait(REACHED(peerCompletes[_pid], localPosts[_pid]));
       d_step { exposedEpoch[_pid] = 0; lastValue = memory[_pid] }
    :: else
    fi
  }
  assert(memory[_pid] == lastValue)
}
