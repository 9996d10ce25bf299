/* The threads engine's ready stack in a large job. A sender pushes standalone packets, and at any point may switch to a
   channel, which it pushes on the same stack; channel.pml models the channel itself. The receiver removes all items and
   processes them in push order. A delivery may fail once, for lack of memory, which returns the rest to the stack.

   broken by NO_REVERSAL: assertion violated
   broken by RESTORE_ON_TOP: assertion violated
   broken by WAKE_BEFORE_PUSH: invalid end state */

#define SENDERS 2
#define PACKETS 2
#define RANKS 1
#define THREADS (1 + SENDERS)
#define ATOMIC_WAKEUP
#include "doorbell.h"

/* An item identifies a sender and its first packet. A channel item also delivers all the later packets. */
#define ITEM(sender, packet) ((sender - 1) * PACKETS + packet)
#define SENDER_OF(item) ((item - 1) / PACKETS + 1)
#define PACKET_OF(item) ((item - 1) % PACKETS + 1)

byte stackTop;
byte stackLink[SENDERS * PACKETS + 1];
bit isChannel[SENDERS * PACKETS + 1];
byte receivedCount[THREADS];

/* Moves the items of the list `from` to the front of the list `onto`, in reverse order. */
inline reverseList(from, onto) {
  d_step {
    do
    :: from != 0 -> next = stackLink[from]; stackLink[from] = onto; onto = from; from = next
    :: else -> break
    od;
    next = 0
  }
}

inline restoreItems() {
  reverseList(item, restored);
  do
  :: atomic { stackTop == 0 -> stackTop = restored; restored = 0 }; break
  :: else ->
     d_step { removed = stackTop; stackTop = 0 }
#ifdef RESTORE_ON_TOP
     reverseList(restored, item);
     reverseList(item, removed);
     d_step { restored = removed; removed = 0 }
#else
     reverseList(removed, item);
     reverseList(item, restored)
#endif
  od
}

active proctype receiver() {
  byte removed, item, next, restored;
  bit hasFailed;
  do
  :: receivedCount[1] + receivedCount[2] == SENDERS * PACKETS -> break
  :: else ->
     wait(stackTop != 0);
     d_step { removed = stackTop; stackTop = 0 }
#ifdef NO_REVERSAL
     d_step { item = removed; removed = 0 }
#else
     reverseList(removed, item);
#endif
     do
     :: item == 0 -> break
     :: d_step {
          item != 0 ->
          assert(PACKET_OF(item) == receivedCount[SENDER_OF(item)] + 1);
          receivedCount[SENDER_OF(item)] = (isChannel[item] -> PACKETS : PACKET_OF(item));
          item = stackLink[item]
        }
     :: atomic { item != 0 && !hasFailed -> hasFailed = 1 }; restoreItems()
     od
  od
}

active [SENDERS] proctype sender() {
  byte packet, top;
  for (packet : 1 .. PACKETS) {
    if :: isChannel[ITEM(_pid, packet)] = 1 :: true fi;
#ifdef WAKE_BEFORE_PUSH
    wakeRank(0);
#endif
    do
    :: d_step { top = stackTop; stackLink[ITEM(_pid, packet)] = top }
       if
       :: atomic { stackTop == top -> stackTop = ITEM(_pid, packet); top = 0 }; break
       :: else
       fi
    od;
#ifndef WAKE_BEFORE_PUSH
    wakeRank(0);
#endif
    if :: isChannel[ITEM(_pid, packet)] -> break :: else fi
  }
}
