/* The threads engine's collective slots. In each round, every rank writes a value to its slot, publishes the value by
   storing the round number, wakes the other ranks, and reads their slots. Round numbers have 3 bits and wrap.

   holds with RANKS=3 ROUNDS=3 SLOT_SETS=2
   broken by SLOT_SETS=1: invalid end state
   broken by PUBLISH_BEFORE_WRITE: assertion violated */

#ifndef RANKS
#define RANKS 2
#define ROUNDS 9
#endif
#define THREADS RANKS
#define INITIAL_ROUND 5
#ifndef SLOT_SETS
#define SLOT_SETS 4
#endif
#include "doorbell.h"

#define ROUND ((INITIAL_ROUND + iteration) & 7)
#define SLOT(rank, round) (((round) & (SLOT_SETS - 1)) * RANKS + rank)

byte slotRound[SLOT_SETS * RANKS] = INITIAL_ROUND;
byte slotValue[SLOT_SETS * RANKS];

active [RANKS] proctype member() {
  byte iteration, distance;
  for (iteration : 1 .. ROUNDS) {
#ifdef PUBLISH_BEFORE_WRITE
    slotRound[SLOT(_pid, ROUND)] = ROUND;
    slotValue[SLOT(_pid, ROUND)] = iteration;
#else
    slotValue[SLOT(_pid, ROUND)] = iteration;
    slotRound[SLOT(_pid, ROUND)] = ROUND;
#endif
#if SLOT_SETS > 2
    /* The store that prefetches the cache line of the next round's slot. */
    slotValue[SLOT(_pid, ROUND + 1)] = 0;
#endif
#define PEER ((_pid + distance) % RANKS)
    for (distance : 1 .. RANKS - 1) { wakeRank(PEER) }
    for (distance : 1 .. RANKS - 1) {
      wait(slotRound[SLOT(PEER, ROUND)] == ROUND);
      assert(slotValue[SLOT(PEER, ROUND)] == iteration)
    }
  }
}
