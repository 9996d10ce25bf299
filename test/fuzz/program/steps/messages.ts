// Steps that use point-to-point communication. Every export is a step type.
import assert from "node:assert/strict";
import { ANY_SOURCE, ANY_TAG, startAll } from "mpi4ts";
import { assertElements, assertStatus } from "../../../support/assertions.ts";
import { ELEMENT_TYPES, range } from "../../../support/data.ts";
import { spinUntil } from "../../../support/sequencing.ts";

const MAX_MESSAGES = 40;

function drawMessages(context, edges) {
  return edges.slice(0, MAX_MESSAGES).map((edge, i) => {
    const type = context.commonRandom.pick(ELEMENT_TYPES);
    const length = context.drawLength(type);
    const getValues = (round = 0) => context.createValues(type, length, i, round);
    const tag = context.getTag(context.commonRandom.nextInt(2));
    const canSenderFail = context.misusesBuffers && context.commonRandom.isOneIn(2);
    return { ...edge, type, length, tag, canSenderFail, getValues };
  });
}

const drawEdgesForAllRounds = (context) => context.drawRounds().flatMap(() => context.drawEdges());
const createSendBuffer = (context, { type, length, getValues }) =>
  context.createArrayOrRegion(type, length).write(getValues());
/** Some receive buffers are longer than the message. */
const createReceiveBuffer = (context, { type, length, getValues }) =>
  context.createArrayOrRegion(type, length + context.localRandom.pick([0, 0, 5])).expect(getValues());

/** Messages with the same source, destination and tag match correctly only if they do not overtake each other. */
export async function* runNonblockingMessages(context) {
  const { comm, rank, localRandom, pendingOperations } = context;
  const messages = drawMessages(context, drawEdgesForAllRounds(context));
  const sends = messages.filter(({ from }) => from === rank);
  const receives = messages.filter(({ to }) => to === rank);
  const [sendRequests, receiveRequests] = [[], []];
  for (const isSend of localRandom.shuffle([...sends.map(() => true), ...receives.map(() => false)])) {
    const message = isSend ? sends[sendRequests.length] : receives[receiveRequests.length];
    const { from, to, tag, canSenderFail } = message;
    const buffer = (isSend ? createSendBuffer : createReceiveBuffer)(context, message);
    if (isSend) {
      const request = comm[localRandom.pick(["isend", "isend", "issend"])](buffer.data, to, tag);
      sendRequests.push(
        pendingOperations.add(request, [buffer], { canInvalidate: canSenderFail, canReleaseEarly: true }),
      );
    } else receiveRequests.push(pendingOperations.add(comm.irecv(buffer.data, from, tag), [buffer], { canSenderFail }));
    context.delayRandomly(30);
  }
  yield;
  const statuses = await context.completeRequests([...receiveRequests, ...sendRequests]);
  for (const [i, { from, tag, length }] of receives.entries())
    if (statuses[i]) assertStatus(statuses[i], [from, tag, length]);
}

/** Every rank follows one global sequence of messages, so no blocking send depends on buffering. */
export function runBlockingSequence(context) {
  const { comm, rank, localRandom } = context;
  for (const message of drawMessages(context, drawEdgesForAllRounds(context))) {
    const { from, to, tag, type, length, getValues } = message;
    const asObject = context.commonRandom.isOneIn(5);
    if (from !== rank && to !== rank) continue;
    context.delayRandomly(12);
    if (from === to) {
      comm.sendrecv(createSendBuffer(context, message).data, to, createReceiveBuffer(context, message).data, from, tag);
    } else if (asObject) {
      const value = { from, note: [length, `${tag}`], data: length % 2 === 0 ? getValues() : null };
      if (from === rank) comm.sendObject(value, to, tag);
      else assert.deepEqual(comm.recvObject(from, tag).value, value);
    } else if (from === rank) {
      comm[localRandom.pick(["send", "send", "ssend"])](createSendBuffer(context, message).data, to, tag);
    } else if (localRandom.isOneIn(4)) {
      assertElements(comm.recvArray(type, from, tag).value, getValues());
    } else {
      if (localRandom.isOneIn(4)) assertStatus(comm.probe(from, tag, type), [from, tag, length]);
      assertStatus(comm.recv(createReceiveBuffer(context, message).data, from, tag), [from, tag, length]);
    }
  }
}

/** Every rank sends a burst to one root, which receives with wildcards and checks each sender's message order. */
export function runFanIn(context) {
  const { rank, size, commonRandom } = context;
  const comm = context.comm.dup();
  const root = commonRandom.nextInt(size);
  const lengths = range(12 * context.drawRounds().length).map(() => context.drawLength(Int32Array, 16));
  const getValues = (from, i) => context.createValues(Int32Array, lengths[i], from, i);
  if (rank !== root) for (const i of lengths.keys()) comm.send(getValues(rank, i), root, i % 3);
  const into = new Int32Array(Math.max(...lengths));
  const receivedCounts = context.ranks.map(() => 0);
  for (let remainingCount = rank === root ? (size - 1) * lengths.length : 0; remainingCount > 0; remainingCount--) {
    context.delayRandomly(100);
    const { source, tag, count } = comm.recv(into, ANY_SOURCE, ANY_TAG);
    const i = receivedCounts[source]++;
    assert.equal(tag, i % 3);
    assertElements(into.subarray(0, count), getValues(source, i), `message ${i} from rank ${source}`);
  }
  comm.free();
}

export async function* runPersistentMessages(context) {
  const { comm, rank } = context;
  const endpoints = drawMessages(context, context.drawEdges()).flatMap(
    ({ from, to, tag, type, length, canSenderFail, getValues }) =>
      [from === rank && "write", to === rank && "expect"].filter(Boolean).map((side) => {
        const buffer = context.createArrayOrRegion(type, length);
        const handle = side === "write" ? comm.sendInit(buffer.data, to, tag) : comm.recvInit(buffer.data, from, tag);
        const lastRoundOptions = side === "write" ? { canInvalidate: canSenderFail } : { canSenderFail };
        return { handle, buffer, lastRoundOptions, prepareRound: (round) => buffer[side](getValues(round)) };
      }),
  );
  const handles = endpoints.map(({ handle }) => handle);
  const rounds = context.drawRounds().slice(0, 4);
  for (const round of rounds) {
    for (const { prepareRound } of endpoints) prepareRound(round);
    const usesStartAll = context.localRandom.isOneIn(2);
    if (usesStartAll) startAll(handles);
    const requests = context.localRandom.shuffle(endpoints).map(({ handle, buffer, lastRoundOptions }) => {
      const options = round === rounds.at(-1) ? lastRoundOptions : { canInvalidate: false };
      return context.pendingOperations.add(usesStartAll ? handle : handle.start(), [buffer], options);
    });
    if (round === 0) yield;
    await context.completeRequests(requests);
    for (const { buffer } of endpoints) buffer.verify(`round ${round}`);
  }
  for (const { handle, buffer } of endpoints) context.freePersistentRequest(handle, [buffer]);
}

/** Sends around a ring. Partitions become ready in random order, and the two sides draw their own partition counts. */
export async function* runPartitionedMessages(context) {
  const { comm, rank, size, commonRandom, pendingOperations } = context;
  const type = commonRandom.pick(ELEMENT_TYPES);
  const [sendPartitionCount, receivePartitionCount] = range(2).map(() => commonRandom.pick([1, 2, 3, 6]));
  const length = 6 * (1 + context.drawLength(type, 6));
  const source = (rank + size - 1) % size;
  const [data, into] = range(2).map(() => context.createArray(type, length));
  const send = comm.psendInit(data.data, sendPartitionCount, (rank + 1) % size, context.getTag());
  const receive = comm.precvInit(into.data, receivePartitionCount, source, context.getTag());
  const rounds = context.drawRounds().slice(0, 3);
  for (const round of rounds) {
    const canInvalidate = context.misusesBuffers && round === rounds.at(-1) && commonRandom.isOneIn(2);
    const [sentValues, expectedValues] = [rank, source].map((from) => context.createValues(type, length, from, round));
    const getPartition = (array, i, partitionCount) =>
      array.subarray((i * length) / partitionCount, ((i + 1) * length) / partitionCount);
    into.expect(expectedValues);
    startAll([receive, send]);
    pendingOperations.add(receive, [into], { canInvalidate, canSenderFail: canInvalidate });
    pendingOperations.add(send, [data], { canInvalidate: false });
    for (const i of context.localRandom.shuffle(range(sendPartitionCount))) {
      data.write(getPartition(sentValues, i, sendPartitionCount), (i * length) / sendPartitionCount);
      send.ready(i);
    }
    if (canInvalidate) pendingOperations.allowInvalidation(send);
    if (round === 0) yield;
    if (!canInvalidate) {
      const polledPartition = context.localRandom.nextInt(receivePartitionCount);
      spinUntil(() => receive.arrived(polledPartition));
      assertElements(
        getPartition(into.data, polledPartition, receivePartitionCount),
        getPartition(expectedValues, polledPartition, receivePartitionCount),
        `partition ${polledPartition}`,
      );
    }
    await context.completeRequests([send, receive]);
    into.verify(`round ${round}`);
  }
  context.freePersistentRequest(send, [data]);
  context.freePersistentRequest(receive, [into]);
}
