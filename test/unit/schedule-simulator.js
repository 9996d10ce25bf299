// Builds the schedules of all ranks for one collective call on Float64Arrays, and executes them on one thread.
// Sends are synchronous by default, so a schedule that depends on buffering deadlocks here.

import assert from "node:assert/strict";
import {
  BEGIN_ROUND,
  CALLBACK,
  COMBINE,
  COPY,
  PRIVATE_BUFFER,
  PROBE_MISMATCH,
  PUBLISH,
  RECEIVE,
  SCRATCH_BUFFER,
  SEND,
  SLOTS_BUFFER,
  WAIT_ALL,
  WAIT_SLOT,
} from "../../src/collectives/schedule.ts";
import { buildSchedule } from "../../src/collectives/select-algorithm.ts";
import { getTreeDepth } from "../../src/collectives/tree.ts";
import { SLOT_BYTES, SLOT_VALUE_BYTES } from "../../src/shm/heap-layout.ts";

const ELEMENT_BYTES = Float64Array.BYTES_PER_ELEMENT;
/** The minimum that the SharedSlots interface allows. */
const SLOT_SET_COUNT = 2;

const memory = new Float64Array(1 << 22);
let allocatedLength = 0;

/** Returns an array in the simulated shared memory. It holds NaN, so a read of an unwritten element fails the test. */
export function allocateShared(length) {
  assert.ok(allocatedLength + length <= memory.length, `length ${length} exceeds the free simulated memory`);
  const array = memory.subarray(allocatedLength, allocatedLength + length).fill(Number.NaN);
  allocatedLength += Math.ceil(length / 8) * 8;
  return array;
}

function copyElements(_type, to, toIndex, from, fromIndex, count) {
  for (let index = 0; index < count; index++) to[toIndex + index] = from[fromIndex + index];
}

function createWorkspace({ isShared, synchronizesRootedCalls = false }, combineElements) {
  return {
    isShared,
    verifiesCalls: isShared,
    synchronizesRootedCalls,
    getView: () => memory,
    allocate: (bytes) => allocateShared(bytes / ELEMENT_BYTES).byteOffset,
    free() {},
    findArrayIndex: (_type, array) => (array.buffer === memory.buffer ? array.byteOffset / ELEMENT_BYTES : -1),
    copyElements,
    combine(_type, _op, out, left, right, count) {
      for (let index = 0; index < count; index++) {
        memory[out + index] = combineElements(memory[left + index], memory[right + index]);
      }
    },
  };
}

/** Asserts that each pair of ranks has the same sequence of counts in its sends and in its receives. */
function assertMessagesMatch(schedules) {
  const size = schedules.length;
  const sendCounts = new Map();
  const receiveCounts = new Map();
  for (const { rank, entries } of schedules) {
    for (const { action, peer, slice } of entries) {
      if (action === SEND) sendCounts.getOrInsert(rank * size + peer, []).push(slice.count);
      if (action === RECEIVE) receiveCounts.getOrInsert(peer * size + rank, []).push(slice.count);
    }
  }
  assert.equal(sendCounts.size, receiveCounts.size, "the numbers of sending and of receiving rank pairs differ");
  for (const [pair, counts] of sendCounts) {
    if (String(counts) === String(receiveCounts.get(pair))) continue;
    assert.fail(
      `rank ${Math.floor(pair / size)} sends [${counts}], rank ${pair % size} receives [${receiveCounts.get(pair)}]`,
    );
  }
}

/**
 * Runs one call. `calls[rank]` is `{ spec, buffers }`. `configuration.isShared` selects shared memory with slots, as in
 * the threads engine, or messages only. No send completes before it is matched.
 *  `getRandomInteger(limit)` chooses the interleaving of the ranks.
 */
export function simulateCollective(calls, configuration, getRandomInteger, combineElements) {
  const size = calls.length;
  const treeDepth = getTreeDepth(size);
  const workspace = createWorkspace(configuration, combineElements);
  const sharedSlots = configuration.isShared
    ? { capacityBytes: SLOT_VALUE_BYTES, getSlotOffset: (rank, depth) => (rank * treeDepth + depth) * SLOT_BYTES }
    : undefined;
  const slotSets = Array.from({ length: SLOT_SET_COUNT }, () => workspace.allocate(size * treeDepth * SLOT_BYTES));
  /** By a slot's index in `memory`: `{ round, writer, readers }` of its latest publication. */
  const publications = new Map();
  /** By pair of ranks, the sends or else the receives that are waiting for a match. */
  const unmatchedRequests = new Map();

  function postRequest(source, destination, request) {
    const queue = unmatchedRequests.getOrInsert(source * size + destination, []);
    request.state.pendingCount++;
    if (queue.length === 0 || queue[0].action === request.action) {
      queue.push(request);
      return;
    }
    const [send, receive] = request.action === SEND ? [request, queue.shift()] : [queue.shift(), request];
    copyElements(undefined, receive.array, receive.index, send.array, send.index, send.count);
    send.state.pendingCount--;
    receive.state.pendingCount--;
  }

  function getArray(state, { bufferIndex }) {
    return bufferIndex === PRIVATE_BUFFER ? state.privateBuffer : (state.buffers[bufferIndex] ?? memory);
  }

  function getIndex(state, { bufferIndex, offset }) {
    if (bufferIndex === SCRATCH_BUFFER) return state.scratchOffset / ELEMENT_BYTES + offset;
    return bufferIndex === SLOTS_BUFFER ? slotSets[state.round % SLOT_SET_COUNT] / ELEMENT_BYTES + offset : offset;
  }

  /** Returns false if the entry has to wait. */
  function tryExecuteEntry(state, { action, type, peer, slice, left, right, readers, callback }) {
    const { rank, round } = state;
    const array = getArray(state, slice);
    const index = getIndex(state, slice);
    const { count } = slice;
    if (action === WAIT_ALL) return state.pendingCount === 0;
    if (action === WAIT_SLOT) {
      const publication = publications.get(index);
      // A rank that is not among `readers` would not be woken.
      return publication?.round === round && publication.writer === peer && publication.readers.includes(rank);
    }
    if (action === SEND) postRequest(rank, peer, { action, state, array, index, count });
    else if (action === RECEIVE) postRequest(peer, rank, { action, state, array, index, count });
    else if (action === COPY) copyElements(type, array, index, getArray(state, left), getIndex(state, left), count);
    else if (action === COMBINE) state.combiner.combine(index, getIndex(state, left), getIndex(state, right), count);
    else if (action === CALLBACK) callback(state);
    else if (action === BEGIN_ROUND) state.round++;
    else if (action === PUBLISH) publications.set(index, { round, writer: rank, readers });
    else assert.equal(action, PROBE_MISMATCH);
    return true;
  }

  try {
    const states = calls.map(({ spec, buffers }, rank) => {
      const { schedule, combiner } = buildSchedule(spec, rank, size, workspace, sharedSlots);
      const scratchOffset = workspace.allocate(schedule.scratchBytes);
      const privateBuffer = new Float64Array(schedule.privateLength);
      return {
        rank,
        schedule,
        combiner,
        buffers,
        scratchOffset,
        privateBuffer,
        nextIndex: 0,
        round: 0,
        pendingCount: 0,
      };
    });
    assertMessagesMatch(states.map(({ schedule }) => schedule));

    // Runs a random rank until it has to wait. The blocked ranks are retried when no other rank is runnable.
    for (let runnable = states; runnable.length !== 0;) {
      const blocked = [];
      let hasProgressed = false;
      while (runnable.length !== 0) {
        const [state] = runnable.splice(getRandomInteger(runnable.length), 1);
        const { entries } = state.schedule;
        while (state.nextIndex < entries.length && tryExecuteEntry(state, entries[state.nextIndex])) {
          state.nextIndex++;
          hasProgressed = true;
        }
        if (state.nextIndex < entries.length) blocked.push(state);
        else assert.equal(state.pendingCount, 0, `rank ${state.rank} finished with pending requests`);
      }
      if (!hasProgressed && blocked.length !== 0) assert.fail(`deadlock of ranks ${blocked.map(({ rank }) => rank)}`);
      runnable = blocked;
    }
  } finally {
    allocatedLength = 0;
  }
}
