// A channel: a single-producer, single-consumer queue of packets from one rank to another, in a linked list of blocks.
// The sender never waits for space: it appends a block, and reuses those that the receiver has consumed. Credit bounds
// the memory: once the credit is exhausted, a send completes only when it is matched. The header word after the last
// packet is always 0, so the receiver polls the same cache line in which the next packet arrives.
//
// In a large job, sends to all but a few receivers go through the staging channel; see standalone-packets.ts.
//
// `channel`, `block` and `packet` are word indices in the heap.

import { ELEMENT_TYPES, type ElementType } from "../../../core/element-types.ts";
import { type Data, isRegion } from "../../../core/layout.ts";
import { wakeRank } from "../../../shm/doorbell.ts";
import { copiers, copyRegions } from "../../../shm/element-copy.ts";
import {
  BLOCK_CONSUMED,
  BLOCK_FIRST_PACKET,
  BLOCK_NEXT,
  BLOCK_WORDS,
  CHANNEL_BYTES,
  CHANNEL_CREDIT,
  CHANNEL_MATCHED,
  CHANNEL_MATCHED_SEEN,
  CHANNEL_NEWEST_BLOCK,
  CHANNEL_OLDEST_BLOCK,
  CHANNEL_POLLED,
  CHANNEL_READ_BLOCK,
  CHANNEL_READ_INDEX,
  CHANNEL_SENDER,
  CHANNEL_WRITE_END,
  CHANNEL_WRITE_INDEX,
  PACKET_ALIGNMENT_WORDS,
  PACKET_COUNT,
  PACKET_HEADER,
  PACKET_NEXT_BLOCK,
  PACKET_PAYLOAD,
  PACKET_RTS,
  RANK_CHANNEL_COUNT,
  RANK_CHANNELS,
  RANK_READY_CHANNELS,
} from "../../../shm/heap-layout.ts";
import {
  exchangeWord,
  getRankBlock,
  heap,
  heapInt32,
  isLargeJob,
  loadWord,
  localRankBlock,
  pushToStack,
  storeThenLoad,
  storeWord,
  worldRank,
  worldSize,
} from "../../../shm/thread-heap.ts";
import { getUnmatchedWords, publishStandalonePacket, reserveStandalonePacket } from "./standalone-packets.ts";

/** The first block is small, since most pairs of ranks in a large job exchange little data. */
const FIRST_BLOCK_WORDS = 256;
const DEFAULT_BLOCK_WORDS = isLargeJob ? 1024 : 4096;
/** The outgoing channels that a rank of a large job may have. */
const MAX_CHANNELS = Math.floor((8 << 10) / worldSize);
/** A receiver gets a channel if it recurs within this many sends. An all-to-all of a large job never qualifies. */
const MAX_FREQUENT_SEND_DISTANCE = 32;
/** The credit of one channel: 4 MiB, and less in large jobs. */
const CREDIT_WORDS = Math.max(32 << 10, Math.min(1 << 20, Math.floor((4 << 20) / worldSize)));

/** `source` is the sender's rank in the communicator. */
export function encodeHeader(packetType: number, typeId: number, source: number): number {
  return packetType | (typeId << 2) | (source << 6);
}

export function getPacketType(header: number): number {
  return header & 3;
}

export function getElementTypeId(header: number): number {
  return (header >> 2) & 15;
}

export function getSourceRank(header: number): number {
  return header >> 6;
}

/** Returns the size of an eager packet, rounded up to a multiple of PACKET_ALIGNMENT_WORDS. */
export function getEagerPacketWords(payloadBytes: number): number {
  return ((4 * (PACKET_PAYLOAD + PACKET_ALIGNMENT_WORDS) - 1 + payloadBytes) >> 2) & -PACKET_ALIGNMENT_WORDS;
}

export function getPacketWords(packet: number, header: number): number {
  if (getPacketType(header) === PACKET_RTS) return PACKET_ALIGNMENT_WORDS;
  return getEagerPacketWords(heapInt32[packet + PACKET_COUNT] * ELEMENT_TYPES[getElementTypeId(header)].size);
}

export function writePayload(packet: number, type: ElementType, data: Data, offset: number, count: number): void {
  const copier = copiers[type.id];
  const index = ((packet + PACKET_PAYLOAD) << 2) >> copier.shift;
  if (isRegion(data)) copyRegions(type, copier.heapView, index, data, offset, count);
  else copier.copy(copier.heapView, index, data, offset, count);
}

export function readPayload(packet: number, type: ElementType, data: Data, offset: number, count: number): void {
  const copier = copiers[type.id];
  const index = ((packet + PACKET_PAYLOAD) << 2) >> copier.shift;
  if (isRegion(data)) copyRegions(type, data, offset, copier.heapView, index, count);
  else copier.copy(data, offset, copier.heapView, index, count);
}

// ---- Sender side. A multithreaded rank must hold its send lock.

/**
 * This thread's channel for standalone packets. It never has space and is never polled, so each send takes the slow
 * paths of `reservePacket` and `publishPacket`, and their fast paths need no test for it.
 */
const stagingChannel = isLargeJob ? heap.allocateZeroed(CHANNEL_BYTES) : 0;
/** By receiver: the value of `standaloneSendCount` at this thread's latest standalone send, or 0. */
const lastSendCounts = new Float64Array(isLargeJob ? worldSize : 0);
let standaloneSendCount = MAX_FREQUENT_SEND_DISTANCE;

/** Returns the channel for the next packet to the world rank `rank`. */
export function getOrCreateChannel(rank: number): number {
  const channel = heapInt32[localRankBlock + RANK_CHANNELS + rank];
  return channel !== 0 ? channel : selectNewChannel(rank);
}

function selectNewChannel(rank: number): number {
  if (!isLargeJob) return createChannel(rank);
  const isFrequent = ++standaloneSendCount - lastSendCounts[rank] <= MAX_FREQUENT_SEND_DISTANCE;
  if (isFrequent && heapInt32[localRankBlock + RANK_CHANNEL_COUNT] < MAX_CHANNELS) return createChannel(rank);
  lastSendCounts[rank] = standaloneSendCount;
  heapInt32[stagingChannel + CHANNEL_CREDIT] = CREDIT_WORDS - getUnmatchedWords(rank);
  return stagingChannel;
}

function createChannel(rank: number): number {
  const channel = heap.allocateZeroed(CHANNEL_BYTES);
  const block = heap.allocate(4 * FIRST_BLOCK_WORDS);
  initWriteBlock(channel, block, FIRST_BLOCK_WORDS);
  heapInt32[channel + CHANNEL_SENDER] = worldRank;
  heapInt32[channel + CHANNEL_OLDEST_BLOCK] = block;
  heapInt32[channel + CHANNEL_READ_BLOCK] = block;
  heapInt32[channel + CHANNEL_READ_INDEX] = block + BLOCK_FIRST_PACKET;
  heapInt32[channel + CHANNEL_CREDIT] = CREDIT_WORDS;
  heapInt32[localRankBlock + RANK_CHANNELS + rank] = channel;
  heapInt32[localRankBlock + RANK_CHANNEL_COUNT]++;
  return channel;
}

function initWriteBlock(channel: number, block: number, blockWords: number): void {
  heapInt32[block + BLOCK_WORDS] = blockWords;
  heapInt32[block + BLOCK_CONSUMED] = 0;
  heapInt32[block + BLOCK_FIRST_PACKET + PACKET_HEADER] = 0;
  heapInt32[channel + CHANNEL_NEWEST_BLOCK] = block;
  heapInt32[channel + CHANNEL_WRITE_INDEX] = block + BLOCK_FIRST_PACKET;
  // The end of the block is reserved for the PACKET_NEXT_BLOCK marker.
  heapInt32[channel + CHANNEL_WRITE_END] = block + blockWords - PACKET_ALIGNMENT_WORDS;
}

/** Whether a send of `packetWords` may complete before it is matched. Collects returned credit only when necessary. */
export function hasCredit(channel: number, packetWords: number): boolean {
  if (heapInt32[channel + CHANNEL_CREDIT] >= packetWords) return true;
  const matched = loadWord(channel + CHANNEL_MATCHED);
  heapInt32[channel + CHANNEL_CREDIT] += (matched - heapInt32[channel + CHANNEL_MATCHED_SEEN]) | 0;
  heapInt32[channel + CHANNEL_MATCHED_SEEN] = matched;
  return heapInt32[channel + CHANNEL_CREDIT] >= packetWords;
}

/** Returns the word index at which to write the next packet. */
export function reservePacket(channel: number, packetWords: number): number {
  if (heapInt32[channel + CHANNEL_WRITE_INDEX] + packetWords > heapInt32[channel + CHANNEL_WRITE_END])
    return reserveInNewBlock(channel, packetWords);
  return heapInt32[channel + CHANNEL_WRITE_INDEX];
}

function reserveInNewBlock(channel: number, packetWords: number): number {
  if (channel === stagingChannel) return reserveStandalonePacket(packetWords);
  appendBlock(channel, packetWords);
  return heapInt32[channel + CHANNEL_WRITE_INDEX];
}

/** Returns the size of the block that follows one of `previousWords`. In a large job, blocks shrink with the packets. */
function getNextBlockWords(previousWords: number, packetWords: number): number {
  let blockWords =
    previousWords < DEFAULT_BLOCK_WORDS ? 2 * previousWords : isLargeJob ? DEFAULT_BLOCK_WORDS : previousWords;
  const minWords = isLargeJob ? BLOCK_FIRST_PACKET + packetWords + PACKET_ALIGNMENT_WORDS : 2 * packetWords;
  while (blockWords < minWords) blockWords *= 2;
  return blockWords;
}

function appendBlock(channel: number, packetWords: number): void {
  const newest = heapInt32[channel + CHANNEL_NEWEST_BLOCK];
  const blockWords = getNextBlockWords(heapInt32[newest + BLOCK_WORDS], packetWords);
  let block = 0;
  let oldest = heapInt32[channel + CHANNEL_OLDEST_BLOCK];
  while (oldest !== newest && loadWord(oldest + BLOCK_CONSUMED) !== 0) {
    const consumedBlock = oldest;
    oldest = heapInt32[consumedBlock + BLOCK_NEXT];
    if (block === 0 && heapInt32[consumedBlock + BLOCK_WORDS] === blockWords) block = consumedBlock;
    else heap.free(consumedBlock, 4 * heapInt32[consumedBlock + BLOCK_WORDS]);
  }
  heapInt32[channel + CHANNEL_OLDEST_BLOCK] = oldest;
  block ||= heap.allocate(4 * blockWords);
  const end = heapInt32[channel + CHANNEL_WRITE_INDEX];
  initWriteBlock(channel, block, blockWords);
  heapInt32[newest + BLOCK_NEXT] = block;
  // This atomic store comes last, so a receiver that loads the marker sees BLOCK_NEXT and the initialized block.
  storeWord(end + PACKET_HEADER, PACKET_NEXT_BLOCK);
}

/**
 * Makes a fully written packet visible by storing its header atomically, after zeroing the next header. The header is
 * stored before CHANNEL_POLLED is loaded, and `tryStopPolling` stores CHANNEL_POLLED before it loads the header.
 * Therefore either the receiver sees the packet, or the sender sees 0 and marks the channel ready.
 */
export function publishPacket(
  channel: number,
  receiver: number,
  packet: number,
  packetWords: number,
  header: number,
): void {
  const next = packet + packetWords;
  if (heapInt32[next + PACKET_HEADER] !== 0) heapInt32[next + PACKET_HEADER] = 0;
  heapInt32[channel + CHANNEL_WRITE_INDEX] = next;
  heapInt32[channel + CHANNEL_CREDIT] -= packetWords;
  if (storeThenLoad(packet + PACKET_HEADER, header, channel + CHANNEL_POLLED) === 0)
    markChannelReady(channel, receiver);
  // Zeroes the header after a next packet of the same size now, so that the next send does not stall on that cache
  // line.
  if (next + packetWords <= heapInt32[channel + CHANNEL_WRITE_END]) heapInt32[next + packetWords + PACKET_HEADER] = 0;
}

/**
 * Pushes `channel` on the receiver's stack of ready channels, and then wakes the receiver. The exchange races with the
 * one in `tryStopPolling`: only the side that reads 0 proceeds, so a channel is never both polled and on the stack.
 */
function markChannelReady(channel: number, receiver: number): void {
  if (channel === stagingChannel) {
    publishStandalonePacket(receiver);
  } else if (exchangeWord(channel + CHANNEL_POLLED, 1) === 0) {
    pushToStack(getRankBlock(receiver) + RANK_READY_CHANNELS, channel);
    wakeRank(receiver);
  }
}

// ---- Receiver side. A multithreaded rank must hold its receive lock.

export function advanceReadBlock(channel: number): void {
  const block = heapInt32[channel + CHANNEL_READ_BLOCK];
  const next = heapInt32[block + BLOCK_NEXT];
  heapInt32[channel + CHANNEL_READ_BLOCK] = next;
  heapInt32[channel + CHANNEL_READ_INDEX] = next + BLOCK_FIRST_PACKET;
  // This atomic store follows the last read of `block`, since the sender may reuse the block as soon as it loads 1.
  storeWord(block + BLOCK_CONSUMED, 1);
}

/**
 * Clears CHANNEL_POLLED, so that the sender marks the channel ready with its next packet; see `publishPacket` for the
 * ordering. Returns false if a packet arrived meanwhile that the sender will not signal: the channel is then still
 * polled.
 */
export function tryStopPolling(channel: number): boolean {
  const header = storeThenLoad(channel + CHANNEL_POLLED, 0, heapInt32[channel + CHANNEL_READ_INDEX] + PACKET_HEADER);
  return header === 0 || exchangeWord(channel + CHANNEL_POLLED, 1) !== 0;
}

/** The store need not be atomic: a stale count only makes the sender underestimate its credit. */
export function returnCredit(channel: number, packetWords: number): void {
  heapInt32[channel + CHANNEL_MATCHED] += packetWords;
}
