// Packets to a rank to which the sender has no channel. In a large job a rank has channels to only a few frequent
// receivers. Any other packet gets its own control block, which the sender pushes on the receiver's stack of ready
// channels and the receiver frees, so an idle pair of ranks costs only its words in the sender's rank block.
//
// The receiver processes that stack in push order, and a sender never closes a channel. The standalone packets of a
// pair therefore arrive in order, and before those of its channel. test/models/standalone-packets.pml models this.

import { wakeRank } from "../../../shm/doorbell.ts";
import {
  getStandaloneMatchedOffset,
  getStandaloneSentOffset,
  RANK_READY_CHANNELS,
  STANDALONE_BYTES,
  STANDALONE_PACKET,
  STANDALONE_SENDER,
} from "../../../shm/heap-layout.ts";
import {
  allocateBlock,
  freeBlock,
  getRankBlock,
  heapInt32,
  loadWord,
  localRankBlock,
  pushToStack,
  worldRank,
  worldSize,
} from "../../../shm/thread-heap.ts";

const MATCHED_OFFSET = getStandaloneMatchedOffset(worldSize);
const SENT_WORDS = localRankBlock + getStandaloneSentOffset(worldSize);

// ---- Sender side. A multithreaded rank must hold its send lock.

/** The block that this thread has reserved and not published, or 0. */
let reservedBlock = 0;
let reservedWords = 0;

/** Returns the total words of this rank's standalone packets that `receiver` has not matched. */
export function getUnmatchedWords(receiver: number): number {
  return (heapInt32[SENT_WORDS + receiver] - loadWord(localRankBlock + MATCHED_OFFSET + receiver)) | 0;
}

/** Returns the word index at which to write the packet. One more word after the packet is writable. */
export function reserveStandalonePacket(packetWords: number): number {
  // A send that throws leaves its block reserved.
  if (reservedBlock !== 0) freeStandalonePacket(reservedBlock);
  reservedBlock = 0;
  const bytes = 4 * (STANDALONE_PACKET + packetWords + 1);
  reservedBlock = allocateBlock(bytes);
  reservedWords = packetWords;
  heapInt32[reservedBlock + STANDALONE_SENDER] = worldRank;
  heapInt32[reservedBlock + STANDALONE_BYTES] = bytes;
  return reservedBlock + STANDALONE_PACKET;
}

/** Passes the reserved block to `receiver`. The push is atomic, which publishes the packet. */
export function publishStandalonePacket(receiver: number): void {
  heapInt32[SENT_WORDS + receiver] += reservedWords;
  pushToStack(getRankBlock(receiver) + RANK_READY_CHANNELS, reservedBlock);
  reservedBlock = 0;
  wakeRank(receiver);
}

// ---- Receiver side. A multithreaded rank must hold its receive lock.

/** Returns the word index of this rank's count of the matched words of standalone packets from `sender`. */
export function getStandaloneMatchedCounter(sender: number): number {
  return getRankBlock(sender) + MATCHED_OFFSET + worldRank;
}

export function freeStandalonePacket(block: number): void {
  freeBlock(block, heapInt32[block + STANDALONE_BYTES]);
}
