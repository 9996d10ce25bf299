// Dequeues packets from this rank's incoming channels, and matches them against the posted and unexpected queues.
//
// A thread polls only the few channels that recently had packets. The sender on any other channel pushes it on the
// rank's stack of ready channels. A multithreaded rank polls no channel between calls, since the polling thread could
// return to user code while another thread sleeps waiting for a packet on that channel.

import { ANY_SOURCE } from "../../../core/constants.ts";
import type { Envelope } from "../../../core/transport.ts";
import { recordProgress, threadState, wakeRank } from "../../../shm/doorbell.ts";
import {
  CHANNEL_MATCHED,
  CHANNEL_READ_INDEX,
  CHANNEL_SENDER,
  PACKET_HEADER,
  PACKET_NEXT_BLOCK,
  PACKET_TAG,
  RANK_PUBLISHED_SEQUENCE,
  RANK_READY_CHANNELS,
  RANK_RECEIVE_LOCK,
  STACK_LINK,
  STANDALONE_BYTES,
  STANDALONE_PACKET,
  STANDALONE_SENDER,
  UNEXPECTED_MATCHED_COUNTER,
} from "../../../shm/heap-layout.ts";
import {
  acquireSpinlock,
  compareExchangeWord,
  exchangeWord,
  heapInt32,
  loadWord,
  localRankBlock,
  releaseSpinlock,
  storeWord,
  worldRank,
  worldSize,
} from "../../../shm/thread-heap.ts";
import { advanceReadBlock, getPacketWords, getSourceRank, returnCredit, tryStopPolling } from "./channel.ts";
import type { MatchPattern } from "./matching.ts";
import { getElementCount, postedQueue, type Receive } from "./receive.ts";
import { readSignature, type Signature } from "./signature.ts";
import { freeStandalonePacket, getStandaloneMatchedCounter } from "./standalone-packets.ts";
import {
  enqueueUnexpected,
  findUnexpected,
  forEachUnexpectedSince,
  getEntryPacket,
  getLastUnexpectedSequence,
  hasUnexpected,
  removeUnexpected,
} from "./unexpected-queue.ts";

const READY_CHANNELS = localRankBlock + RANK_READY_CHANNELS;
const RECEIVE_LOCK = localRankBlock + RANK_RECEIVE_LOCK;
const PUBLISHED_SEQUENCE = localRankBlock + RANK_PUBLISHED_SEQUENCE;
const MAX_POLLED_CHANNELS = 16;

const polledChannels: number[] = [];
/** By the sender's world rank; 0 until that sender first marks its channel ready. */
const channelsBySender = new Int32Array(worldSize);
/**
 * In a multithreaded rank, the sequence number of the newest unexpected packet checked against this thread's receives.
 */
let lastCheckedSequence = 0;

/** Delivers `packet` to the oldest posted receive that matches it. Returns false if there is none. */
function tryMatchPosted(packet: number): boolean {
  const receive = postedQueue.findMatch(packet);
  if (receive === undefined) return false;
  postedQueue.remove(receive);
  receive.acceptPacket(packet);
  return true;
}

/**
 * Delivers each packet to a posted receive or to the unexpected queue. Unless `drainsFully`, stops once no receive is
 * posted, so that the next receive can read its packet directly from the channel.
 */
function drainChannel(channel: number, drainsFully: boolean): void {
  for (;;) {
    const packet = heapInt32[channel + CHANNEL_READ_INDEX];
    const header = loadWord(packet + PACKET_HEADER);
    if (header === 0) return;
    if (header === PACKET_NEXT_BLOCK) {
      advanceReadBlock(channel);
      continue;
    }
    const packetWords = getPacketWords(packet, header);
    if (tryMatchPosted(packet)) returnCredit(channel, packetWords);
    else enqueueUnexpected(heapInt32[channel + CHANNEL_SENDER], channel + CHANNEL_MATCHED, packet, packetWords);
    heapInt32[channel + CHANNEL_READ_INDEX] = packet + packetWords;
    recordProgress();
    if (!drainsFully && postedQueue.count === 0) return;
  }
}

function stopPollingChannel(channel: number): void {
  do drainChannel(channel, true);
  while (!tryStopPolling(channel));
}

function deliverStandalonePacket(block: number): void {
  const packet = block + STANDALONE_PACKET;
  const packetWords = getPacketWords(packet, heapInt32[packet + PACKET_HEADER]);
  const sender = heapInt32[block + STANDALONE_SENDER];
  const matchedCounter = getStandaloneMatchedCounter(sender);
  if (tryMatchPosted(packet)) heapInt32[matchedCounter] += packetWords;
  else enqueueUnexpected(sender, matchedCounter, packet, packetWords);
  freeStandalonePacket(block);
  recordProgress();
}

function startPollingChannel(channel: number): void {
  if (polledChannels.length === MAX_POLLED_CHANNELS) {
    stopPollingChannel(polledChannels[0]);
    polledChannels.shift();
  }
  channelsBySender[heapInt32[channel + CHANNEL_SENDER]] = channel;
  polledChannels.push(channel);
}

/** Reverses the list of stack items from `head`, appends the list `tail`, and returns the first item. */
function reverseList(head: number, tail: number): number {
  let reversed = tail;
  for (let item = head; item !== 0;) {
    const next = heapInt32[item + STACK_LINK];
    heapInt32[item + STACK_LINK] = reversed;
    reversed = item;
    item = next;
  }
  return reversed;
}

/** Returns the list from `oldest` to the bottom of the stack, below the items that senders have pushed meanwhile. */
function restoreReadyItems(oldest: number): void {
  let top = reverseList(oldest, 0);
  while (compareExchangeWord(READY_CHANNELS, 0, top) !== 0)
    top = reverseList(reverseList(exchangeWord(READY_CHANNELS, 0), 0), top);
}

/** Empties the stack in push order: delivers its standalone packets, and starts polling its channels. */
function processReadyStack(): void {
  let item = reverseList(exchangeWord(READY_CHANNELS, 0), 0);
  try {
    while (item !== 0) {
      // Read the link first: a block may be reused once it is freed, and a channel pushed once it is no longer polled.
      const next = heapInt32[item + STACK_LINK];
      if (heapInt32[item + STANDALONE_BYTES] === 0) startPollingChannel(item);
      else deliverStandalonePacket(item);
      item = next;
    }
  } catch (error) {
    // The unexpected queue could not grow. The program may catch ERR_NO_MEM, and must then lose no message.
    restoreReadyItems(item);
    throw error;
  }
}

function drainAllChannels(): void {
  if (loadWord(READY_CHANNELS) !== 0) processReadyStack();
  // A channel is removed only after it has been drained, which may throw.
  for (; polledChannels.length !== 0; polledChannels.pop()) stopPollingChannel(polledChannels.at(-1) as number);
}

function receiveUnexpected(entry: number, receive: Receive): void {
  const packet = getEntryPacket(entry);
  receive.acceptPacket(packet);
  heapInt32[heapInt32[entry + UNEXPECTED_MATCHED_COUNTER]] += getPacketWords(packet, heapInt32[packet + PACKET_HEADER]);
  removeUnexpected(entry);
}

function matchUnexpected(entry: number): void {
  const receive = postedQueue.findMatch(getEntryPacket(entry));
  if (receive === undefined) return;
  postedQueue.remove(receive);
  receiveUnexpected(entry, receive);
  recordProgress();
}

/**
 * Runs `callback` under the receive lock, after matching this thread's receives against every packet that has arrived.
 * If the unexpected queue grew, publishes its sequence number and then wakes the rank's other threads.
 */
function withReceiveLock<T, R>(callback: (argument: T) => R, argument: T): R {
  acquireSpinlock(RECEIVE_LOCK);
  const sequenceBefore = getLastUnexpectedSequence();
  try {
    // Packets that other threads enqueued are older than those still in the channels, so they must match first.
    if (postedQueue.count !== 0) forEachUnexpectedSince(lastCheckedSequence, matchUnexpected);
    drainAllChannels();
    return callback(argument);
  } finally {
    const sequenceAfter = getLastUnexpectedSequence();
    lastCheckedSequence = sequenceAfter;
    if (heapInt32[PUBLISHED_SEQUENCE] !== (sequenceAfter | 0)) storeWord(PUBLISHED_SEQUENCE, sequenceAfter | 0);
    releaseSpinlock(RECEIVE_LOCK);
    if (sequenceAfter !== sequenceBefore) wakeRank(worldRank);
  }
}

function noop(): void {}

/** Advances this thread's posted receives, of which there is at least one. */
export function pollChannels(): void {
  if (threadState.isMultithreaded) {
    // Safe without the lock: a thread that changes either word wakes this rank afterwards, so no wakeup is lost.
    if (loadWord(READY_CHANNELS) !== 0 || loadWord(PUBLISHED_SEQUENCE) !== (lastCheckedSequence | 0))
      withReceiveLock(noop, undefined);
    return;
  }
  const awaitedChannel = getSoleAwaitedChannel();
  if (awaitedChannel !== 0) drainChannel(awaitedChannel, false);
  else drainPolledChannels();
}

/**
 * Returns the source's channel if the only posted receive names a source, and otherwise 0. Draining the other channels
 * would only copy packets to the unexpected queue, whereas later receives can read them directly.
 */
function getSoleAwaitedChannel(): number {
  const { source, transport } = postedQueue.first as Receive;
  return postedQueue.count === 1 && source !== ANY_SOURCE ? channelsBySender[transport.members[source]] : 0;
}

function drainPolledChannels(): void {
  for (let index = 0; index < polledChannels.length; index++) {
    drainChannel(polledChannels[index], false);
    if (postedQueue.count === 0) return;
  }
  if (loadWord(READY_CHANNELS) !== 0) {
    processReadyStack();
    for (let index = 0; index < polledChannels.length && postedQueue.count !== 0; index++)
      drainChannel(polledChannels[index], false);
  }
}

/** Runs `callback` after every packet that has arrived has been received or moved to the unexpected queue. */
export function withChannelsDrained(callback: () => void): void {
  if (threadState.isMultithreaded) {
    withReceiveLock(callback, undefined);
  } else {
    drainAllChannels();
    callback();
  }
}

/** After this call, the sender of any new packet marks its channel ready and wakes the rank. */
export function stopPollingChannels(): void {
  withChannelsDrained(noop);
}

/** Returns the channel from world rank `sender` if a new receive may bypass both queues, and otherwise 0. */
export function getFastPathChannel(sender: number): number {
  return postedQueue.count === 0 && !threadState.isMultithreaded && !hasUnexpected() ? channelsBySender[sender] : 0;
}

function matchOrPost(receive: Receive): void {
  const entry = hasUnexpected() ? findUnexpected(receive) : 0;
  if (entry === 0) postedQueue.enqueue(receive);
  else receiveUnexpected(entry, receive);
}

export function postReceive(receive: Receive): void {
  if (threadState.isMultithreaded) withReceiveLock(matchOrPost, receive);
  else matchOrPost(receive);
}

function findUnexpectedEnvelope(pattern: MatchPattern): (Envelope & Signature) | undefined {
  const entry = hasUnexpected() ? findUnexpected(pattern) : 0;
  if (entry === 0) return undefined;
  const packet = getEntryPacket(entry);
  const header = heapInt32[packet + PACKET_HEADER];
  const { call, length } = readSignature(packet);
  return {
    source: getSourceRank(header),
    tag: heapInt32[packet + PACKET_TAG],
    count: getElementCount(packet, header),
    call,
    length,
  };
}

/** Returns the envelope and signature of the oldest message that matches `pattern` and no posted receive. */
export function peekMessage(pattern: MatchPattern): (Envelope & Signature) | undefined {
  if (threadState.isMultithreaded) return withReceiveLock(findUnexpectedEnvelope, pattern);
  if (loadWord(READY_CHANNELS) !== 0) processReadyStack();
  for (let index = 0; index < polledChannels.length; index++) drainChannel(polledChannels[index], true);
  return findUnexpectedEnvelope(pattern);
}

export function hasPolledChannels(): boolean {
  return polledChannels.length !== 0;
}
