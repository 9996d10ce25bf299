// Tests the posted queue, the unexpected queue and their lazy index against linear searches of an array.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import * as fc from "fast-check";
import { ANY_SOURCE, ANY_TAG } from "../../src/core/constants.ts";
import { INT32 } from "../../src/core/element-types.ts";
import { encodeHeader, getEagerPacketWords } from "../../src/engines/threads/messages/channel.ts";
import { hashPattern, LazyIndex, MAX_SCAN_LENGTH } from "../../src/engines/threads/messages/matching.ts";
import { PostedQueue } from "../../src/engines/threads/messages/posted-queue.ts";
import {
  enqueueUnexpected,
  findUnexpected,
  forEachUnexpectedSince,
  getEntryPacket,
  getLastUnexpectedSequence,
  hasUnexpected,
  removeUnexpected,
} from "../../src/engines/threads/messages/unexpected-queue.ts";
import {
  PACKET_COUNT,
  PACKET_EAGER,
  PACKET_HEADER,
  PACKET_PAYLOAD,
  PACKET_TAG,
  PACKET_TRANSPORT_ID,
} from "../../src/shm/heap-layout.ts";
import { heap, heapFloat64, heapInt32 } from "../../src/shm/thread-heap.ts";

const PROPERTY_OPTIONS = { seed: 1, numRuns: 100 };
/** Numbers of non-matching items at the front of a queue, on both sides of the limit at which the index is used. */
const PADDING_LENGTHS = [0, MAX_SCAN_LENGTH - 1, MAX_SCAN_LENGTH, MAX_SCAN_LENGTH + 1, 100];
const PADDING = { transportId: 99, source: 0, tag: 0 };
const ENVELOPE = { transportId: 1, source: 2, tag: 3 };
/** Differs from ENVELOPE but has the same hash, since the hash keeps only 30 bits of the tag. */
const COLLIDING_ENVELOPE = { ...ENVELOPE, tag: ENVELOPE.tag + 2 ** 30 };
const MATCHING_PATTERNS = [
  ENVELOPE,
  { ...ENVELOPE, source: ANY_SOURCE },
  { ...ENVELOPE, tag: ANY_TAG },
  { ...ENVELOPE, source: ANY_SOURCE, tag: ANY_TAG },
];
const OTHER_ENVELOPES = [
  { ...ENVELOPE, transportId: 2 },
  { ...ENVELOPE, transportId: 1 + 2 ** 32 },
  { ...ENVELOPE, source: 3 },
  { ...ENVELOPE, tag: 4 },
  COLLIDING_ENVELOPE,
];

const transportIds = fc.constantFrom(0, 1, 2 ** 32);
const sources = fc.constantFrom(0, 1, 1023);
const tags = fc.constantFrom(0, 1, 2 ** 30, 2 ** 31 - 1);
const envelopes = fc.record({ transportId: transportIds, source: sources, tag: tags });
const patterns = fc.record({
  transportId: transportIds,
  source: fc.oneof(sources, fc.constant(ANY_SOURCE)),
  tag: fc.oneof(tags, fc.constant(ANY_TAG)),
});

const packetBuffer = heap.allocateZeroed(1024);

/** Overwrites `packetBuffer` with an eager packet, and returns its word index. */
function writePacket({ transportId, source, tag }, payload = []) {
  heapInt32[packetBuffer + PACKET_HEADER] = encodeHeader(PACKET_EAGER, INT32.id, source);
  heapInt32[packetBuffer + PACKET_TAG] = tag;
  heapFloat64[(packetBuffer + PACKET_TRANSPORT_ID) >> 1] = transportId;
  heapInt32[packetBuffer + PACKET_COUNT] = payload.length;
  heapInt32.set(payload, packetBuffer + PACKET_PAYLOAD);
  return packetBuffer;
}

/** The matching rule of the MPI standard. */
function isMatch(pattern, envelope) {
  return (
    pattern.transportId === envelope.transportId &&
    [ANY_SOURCE, envelope.source].includes(pattern.source) &&
    [ANY_TAG, envelope.tag].includes(pattern.tag)
  );
}

describe("posted queue", () => {
  function postReceive(queue, pattern) {
    const receive = { ...pattern, sequence: 0, previous: undefined, next: undefined };
    queue.enqueue(receive);
    return receive;
  }

  function createPaddedQueue(paddingLength) {
    const queue = new PostedQueue();
    for (let index = 0; index < paddingLength; index++) postReceive(queue, PADDING);
    return queue;
  }

  for (const paddingLength of PADDING_LENGTHS) {
    test(`matches in posting order, whatever the wildcards, behind ${paddingLength} receives`, () => {
      for (const orderedPatterns of [MATCHING_PATTERNS, MATCHING_PATTERNS.toReversed()]) {
        const queue = createPaddedQueue(paddingLength);
        const receives = [...orderedPatterns, ...orderedPatterns].map((pattern) => postReceive(queue, pattern));
        for (const receive of receives) {
          assert.equal(queue.findMatch(writePacket(ENVELOPE)), receive);
          queue.remove(receive);
          assert.equal(receive.sequence, 0);
        }
        assert.equal(queue.findMatch(writePacket(ENVELOPE)), undefined);
      }
    });

    test(`rejects another transport, source or tag behind ${paddingLength} receives`, () => {
      const queue = createPaddedQueue(paddingLength);
      postReceive(queue, ENVELOPE);
      for (const envelope of OTHER_ENVELOPES) assert.equal(queue.findMatch(writePacket(envelope)), undefined);
    });
  }

  test("discards its index when it becomes empty and restarts its sequence numbers", () => {
    const queue = new PostedQueue();
    for (let tag = 0; tag < 3; tag++) {
      for (let index = 0; index < 2 * MAX_SCAN_LENGTH; index++) postReceive(queue, PADDING);
      const receive = postReceive(queue, { ...ENVELOPE, tag });
      assert.equal(queue.findMatch(writePacket({ ...ENVELOPE, tag })), receive);
      for (const item of queue.toArray()) queue.remove(item);
    }
  });

  test("agrees with a linear search when receives are posted, matched, canceled and reused", () => {
    const commands = fc.oneof(
      { weight: 3, arbitrary: fc.record({ pattern: patterns }) },
      { weight: 3, arbitrary: fc.record({ envelope: envelopes }) },
      { weight: 1, arbitrary: fc.record({ cancelIndex: fc.nat(1000) }) },
    );
    const commandLists = fc.array(commands, { maxLength: 300, size: "max" });
    const property = fc.property(fc.constantFrom(...PADDING_LENGTHS), commandLists, (paddingLength, commandList) => {
      const queue = createPaddedQueue(paddingLength);
      const model = queue.toArray();
      const freeList = [];
      for (const { pattern, envelope, cancelIndex } of commandList) {
        if (pattern) {
          const receive = Object.assign(freeList.pop() ?? {}, pattern);
          queue.enqueue(receive);
          model.push(receive);
        } else {
          const expected = envelope ? model.find((item) => isMatch(item, envelope)) : model[cancelIndex % model.length];
          if (envelope) assert.equal(queue.findMatch(writePacket(envelope)), expected);
          if (expected === undefined) continue;
          queue.remove(expected);
          freeList.push(...model.splice(model.indexOf(expected), 1));
        }
        assert.equal(queue.count, model.length);
      }
      assert.deepEqual(
        queue.toArray().map((item) => model.indexOf(item)),
        [...model.keys()],
      );
    });
    fc.assert(property, PROPERTY_OPTIONS);
  });
});

describe("unexpected queue", () => {
  function enqueueMessage(envelope, payload) {
    enqueueUnexpected(0, 0, writePacket(envelope, payload), getEagerPacketWords(4 * payload.length));
  }

  function readPayload(entry) {
    const packet = getEntryPacket(entry);
    const start = packet + PACKET_PAYLOAD;
    return [...heapInt32.subarray(start, start + heapInt32[packet + PACKET_COUNT])];
  }

  /** Removes the oldest message that matches `pattern`, and returns its payload. */
  function dequeueMessage(pattern) {
    const entry = findUnexpected(pattern);
    if (entry === 0) return undefined;
    const payload = readPayload(entry);
    removeUnexpected(entry);
    return payload;
  }

  function listPayloadsSince(sequence) {
    const payloads = [];
    forEachUnexpectedSince(sequence, (entry) => payloads.push(readPayload(entry)));
    return payloads;
  }

  /** The rank has a single unexpected queue, which all tests share. */
  function resetQueue(paddingLength) {
    forEachUnexpectedSince(0, removeUnexpected);
    assert.equal(hasUnexpected(), false);
    for (let index = 0; index < paddingLength; index++) enqueueMessage(PADDING, []);
  }

  for (const paddingLength of PADDING_LENGTHS) {
    test(`matches in arrival order, whatever the wildcards, behind ${paddingLength} messages`, () => {
      resetQueue(paddingLength);
      const orderedPatterns = [...MATCHING_PATTERNS, ...MATCHING_PATTERNS];
      for (const index of orderedPatterns.keys()) enqueueMessage(ENVELOPE, [index]);
      for (const [index, pattern] of orderedPatterns.entries()) assert.deepEqual(dequeueMessage(pattern), [index]);
      for (const pattern of MATCHING_PATTERNS) assert.equal(findUnexpected(pattern), 0);
    });

    test(`rejects another transport, source or tag behind ${paddingLength} messages`, () => {
      resetQueue(paddingLength);
      for (const envelope of OTHER_ENVELOPES) enqueueMessage(envelope, []);
      assert.equal(findUnexpected(ENVELOPE), 0);
    });
  }

  test("visits only the messages after a sequence number, oldest first", () => {
    resetQueue(3);
    const sequence = getLastUnexpectedSequence();
    assert.deepEqual(listPayloadsSince(sequence), []);
    for (const value of [1, 2, 3]) enqueueMessage(ENVELOPE, [value]);
    assert.deepEqual(listPayloadsSince(sequence), [[1], [2], [3]]);
  });

  test("agrees with a linear search, and preserves inline and separately allocated payloads", () => {
    const commands = fc.oneof(
      fc.record({ envelope: envelopes, payloadLength: fc.constantFrom(1, 8, 9, 100) }),
      fc.record({ pattern: patterns }),
    );
    const commandLists = fc.array(commands, { maxLength: 300, size: "max" });
    const property = fc.property(fc.constantFrom(...PADDING_LENGTHS), commandLists, (paddingLength, commandList) => {
      resetQueue(paddingLength);
      const model = Array.from({ length: paddingLength }, () => ({ envelope: PADDING, payload: [] }));
      for (const [messageId, { envelope, payloadLength, pattern }] of commandList.entries()) {
        if (envelope) {
          const payload = Array.from({ length: payloadLength }, (_, index) => 1000 * messageId + index);
          enqueueMessage(envelope, payload);
          model.push({ envelope, payload });
        } else {
          const index = model.findIndex((message) => isMatch(pattern, message.envelope));
          assert.deepEqual(dequeueMessage(pattern), index < 0 ? undefined : model.splice(index, 1)[0].payload);
        }
        assert.equal(hasUnexpected(), model.length !== 0);
      }
      assert.deepEqual(
        listPayloadsSince(0),
        model.map(({ payload }) => payload),
      );
    });
    fc.assert(property, PROPERTY_OPTIONS);
  });
});

describe("lazy index", () => {
  const KEY = 7;
  const acceptAny = () => true;

  function createIndex(itemCount) {
    const index = new LazyIndex((item) => item.sequence);
    const items = Array.from({ length: itemCount }, (_, position) => ({ sequence: position + 1 }));
    for (const item of items) index.add(KEY, item);
    return { index, items };
  }

  test("COLLIDING_ENVELOPE has the hash of ENVELOPE, so the queue tests cover collisions", () => {
    const getHash = ({ transportId, source, tag }) => hashPattern(transportId, source, tag);
    assert.equal(getHash(COLLIDING_ENVELOPE), getHash(ENVELOPE));
  });

  test("returns the oldest item under the key that satisfies the predicate", () => {
    const { index, items } = createIndex(3);
    assert.equal(
      index.findFirst(KEY, (item) => item.sequence > 1),
      items[1],
    );
    assert.equal(index.findFirst(KEY, acceptAny), items[0]);
    assert.equal(index.findFirst(KEY + 1, acceptAny), undefined);
  });

  test("skips an item that was removed or reused", () => {
    const { index, items } = createIndex(3);
    items[0].sequence = 0;
    items[1].sequence = 4;
    assert.equal(index.findFirst(KEY, acceptAny), items[2]);
    items[2].sequence = 0;
    assert.equal(index.findFirst(KEY, acceptAny), undefined);
    index.add(KEY, items[1]);
    assert.equal(index.findFirst(KEY, acceptAny), items[1]);
  });

  test("prune clears the index only when more than half of the entries are stale", () => {
    const { index, items } = createIndex(10);
    index.prune(5);
    assert.equal(index.lastSequence, 10);
    assert.equal(index.findFirst(KEY, acceptAny), items[0]);
    index.prune(4);
    assert.equal(index.lastSequence, 0);
    assert.equal(index.findFirst(KEY, acceptAny), undefined);
  });

  test("keeps the number of comparisons linear when messages arrive in reverse order", () => {
    const receiveCount = 2000;
    const queue = new PostedQueue();
    let tagReadCount = 0;
    for (let tag = 0; tag < receiveCount; tag++) {
      queue.enqueue({
        ...ENVELOPE,
        get tag() {
          tagReadCount++;
          return tag;
        },
      });
    }
    for (let tag = receiveCount - 1; tag >= 0; tag--) queue.remove(queue.findMatch(writePacket({ ...ENVELOPE, tag })));
    assert.ok(tagReadCount <= 2 * MAX_SCAN_LENGTH * receiveCount, `${tagReadCount} reads for ${receiveCount} receives`);
  });
});
