/* The threads engine's channels. A sender writes packets into a linked list of blocks, and reuses a block once the
   receiver has consumed it. The receiver polls a set of channels, and empties that set before it sleeps. A sender whose
   channel is not being polled pushes the channel on the receiver's stack of ready channels, and wakes the receiver.

   holds with SENDERS=1 PACKETS=7
   broken by NO_FINAL_CHECK: invalid end state
   broken by SENDERS=1 PACKETS=7 ALWAYS_MARK_READY: assertion violated
   broken by SENDERS=1 PACKETS=7 REUSE_UNREAD: assertion violated */

#ifndef SENDERS
#define SENDERS 2
#define PACKETS 2
#endif
#define RANKS 1
#define THREADS (1 + SENDERS)
#define RANK_OF(thread) (thread)
#include "doorbell.h"

/* A channel's index is its sender's process id, from 1. A block holds two packets and a jump to the next block. */
#define BLOCKS ((PACKETS + 1) / 2)
#define BLOCK(channel, index) ((channel - 1) * BLOCKS + index)
#define PACKET 1
#define JUMP 2

byte header[3 * SENDERS * BLOCKS];
byte payload[3 * SENDERS * BLOCKS];
byte blockNext[SENDERS * BLOCKS];
bit blockConsumed[SENDERS * BLOCKS];
bit channelPolled[THREADS];
byte stackLink[THREADS];
byte readyStackTop;

/* Private to the receiver. */
byte readOffset[THREADS];
byte receivedCount[THREADS];
bit isPolling[THREADS];
byte totalReceived;

inline drainChannel(channel) {
  do
  :: header[readOffset[channel]] == PACKET ->
     d_step {
       receivedCount[channel]++;
       assert(payload[readOffset[channel]] == receivedCount[channel]);
       readOffset[channel]++;
       totalReceived++
     }
  :: header[readOffset[channel]] == JUMP ->
     d_step { consumedBlock = readOffset[channel] / 3; readOffset[channel] = 3 * blockNext[consumedBlock] }
     d_step { blockConsumed[consumedBlock] = 1; consumedBlock = 0 }
  :: else -> break
  od
}

inline dequeueReadyChannels() {
  d_step { readyChannel = readyStackTop; readyStackTop = 0 }
  do
  :: d_step {
       readyChannel != 0 ->
       assert(!isPolling[readyChannel]); isPolling[readyChannel] = 1; readyChannel = stackLink[readyChannel]
     }
  :: else -> break
  od
}

inline stopPolling(channel) {
  do
  :: drainChannel(channel);
     channelPolled[channel] = 0;
     if
#ifndef NO_FINAL_CHECK
     :: header[readOffset[channel]] != 0 ->
        if
        :: atomic { !channelPolled[channel] -> channelPolled[channel] = 1 }
        :: else -> break
        fi
#endif
     :: else -> break
     fi
  od;
  isPolling[channel] = 0
}

inline pollChannels() {
  dequeueReadyChannels();
  for (channelIndex : 1 .. SENDERS) { if :: isPolling[channelIndex] -> drainChannel(channelIndex) :: else fi }
}

active proctype receiver() {
  byte channelIndex, readyChannel, consumedBlock;
  d_step { for (channelIndex : 1 .. SENDERS) { readOffset[channelIndex] = 3 * BLOCK(channelIndex, 0) } }
  do
  :: pollChannels();
     if :: totalReceived == SENDERS * PACKETS -> break :: else fi;
     armDoorbell();
     dequeueReadyChannels();
     for (channelIndex : 1 .. SENDERS) { if :: isPolling[channelIndex] -> stopPolling(channelIndex) :: else fi }
     pollChannels();
     if
     :: totalReceived < SENDERS * PACKETS && !isPolling[1] && !isPolling[SENDERS] -> sleep(false)
     :: else
     fi
  od
}

#ifdef REUSE_UNREAD
#define IS_CONSUMED(block) true
#else
#define IS_CONSUMED(block) blockConsumed[block]
#endif
#define NONE 255

inline linkNextBlock() {
  block = NONE;
  do
  :: oldestBlock != writeOffset / 3 && IS_CONSUMED(oldestBlock) ->
     d_step { block = (block == NONE -> oldestBlock : block); oldestBlock = blockNext[oldestBlock] }
  :: else -> break
  od;
  if :: block == NONE -> allocatedCount++; block = BLOCK(_pid, allocatedCount) :: else fi;
  blockConsumed[block] = 0;
  header[3 * block] = 0;
  blockNext[writeOffset / 3] = block;
  d_step { header[writeOffset] = JUMP; writeOffset = 3 * block; block = 0 }
}

inline markChannelReady() {
  do
  :: top = readyStackTop;
     stackLink[_pid] = top;
     if
     :: atomic { readyStackTop == top -> readyStackTop = _pid; top = 0 }; break
     :: else
     fi
  od
}

active [SENDERS] proctype sender() {
  byte oldestBlock = BLOCK(_pid, 0), writeOffset = 3 * BLOCK(_pid, 0);
  byte packet, block, allocatedCount, top;
  for (packet : 1 .. PACKETS) {
    if :: writeOffset % 3 == 2 -> linkNextBlock() :: else fi;
    payload[writeOffset] = packet;
    header[writeOffset + 1] = 0;
    d_step { header[writeOffset] = PACKET; writeOffset++ }
    if
    :: !channelPolled[_pid] ->
       if
#ifdef ALWAYS_MARK_READY
       :: channelPolled[_pid] = 1; markChannelReady(); wakeRank(0)
#else
       :: atomic { !channelPolled[_pid] -> channelPolled[_pid] = 1 }; markChannelReady(); wakeRank(0)
       :: else
#endif
       fi
    :: else
    fi
  }
}
