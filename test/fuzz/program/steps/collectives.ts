// Steps that call collectives. Every export is a step type.
import assert from "node:assert/strict";
import { range, sum } from "../../../support/data.ts";
import { COLLECTIVE_CALLS } from "./collective-calls.ts";

function drawCollectiveCall(context) {
  const name = context.commonRandom.pick(Object.keys(COLLECTIVE_CALLS));
  return { name, ...context.collectBuffers(() => COLLECTIVE_CALLS[name](context)) };
}

/** Repeats one call with the same buffers, because an engine may cache its schedule. */
export async function runBlockingCollective(context) {
  const { comm } = context;
  const { name, args, prepareRound } = drawCollectiveCall(context);
  for (const round of context.drawRounds().slice(0, 6)) {
    prepareRound(round);
    context.delayRandomly();
    // Only the "dup" communicator has `mixedCollectives`, which lets a blocking call match a nonblocking one.
    if (context.step.commName === "dup" && context.localRandom.isOneIn(2))
      await context.completeRequests([comm[`i${name}`](...args)]);
    else comm[name](...args);
    context.verifyBuffers();
  }
}

export async function* runNonblockingCollectives(context) {
  const requests = range(1 + context.commonRandom.nextInt(1 + context.step.scale)).map(() => {
    const { name, args, buffers, prepareRound } = drawCollectiveCall(context);
    prepareRound(0);
    return context.pendingOperations.add(context.comm[`i${name}`](...args), buffers);
  });
  yield;
  await context.completeRequests(requests);
}

export async function* runPersistentCollectives(context) {
  const { localRandom } = context;
  const calls = range(1 + context.commonRandom.nextInt(2)).map(() => drawCollectiveCall(context));
  const handles = calls.map(({ name, args }) => context.comm[`${name}Init`](...args));
  const getBuffers = (handle) => calls[handles.indexOf(handle)].buffers;
  const rounds = context.drawRounds().slice(0, 6);
  for (const round of rounds) {
    for (const { prepareRound } of calls) prepareRound(round);
    // Ranks start their persistent requests in different orders, so only the last one may use the blocking `run`.
    const order = localRandom.shuffle(handles);
    const last = round > 0 && localRandom.isOneIn(2) ? order.pop() : undefined;
    const options = { canInvalidate: round === rounds.at(-1) };
    const requests = order.map((handle) => context.pendingOperations.add(handle.start(), getBuffers(handle), options));
    last?.run();
    if (round === 0) yield;
    await context.completeRequests(requests);
    context.verifyBuffers();
  }
  for (const handle of handles) context.freePersistentRequest(handle, getBuffers(handle));
}

/** Runs scalar and object collectives back to back. */
export function runSmallCollectives(context) {
  const { comm, rank, ranks, commonRandom } = context;
  for (const round of range(4 * context.drawRounds().length)) {
    const getContribution = (from) => (from + 1) * (round + 1);
    const root = commonRandom.nextInt(context.size);
    context.delayRandomly(40);
    commonRandom.pick([
      () => comm.barrier(),
      () => assert.equal(comm.allreduce(getContribution(rank), "sum"), sum(ranks.map(getContribution))),
      () => assert.equal(comm.exscan(getContribution(rank), "sum"), sum(range(rank).map(getContribution))),
      () => assert.deepEqual(comm.bcastObject({ from: getContribution(rank) }, root), { from: getContribution(root) }),
      () => assert.deepEqual(comm.allgatherObject(getContribution(rank)), ranks.map(getContribution)),
      () =>
        assert.deepEqual(
          comm.alltoallObject(ranks.map((to) => [getContribution(rank), to])),
          ranks.map((from) => [getContribution(from), rank]),
        ),
    ])();
  }
}

/** Each rank exchanges a block with both of its neighbors on a ring. */
export async function* runNeighborAlltoall(context) {
  const { rank, size } = context;
  const ring = context.comm.cartesian([size], { periodic: true });
  const length = context.drawLength(Float32Array, 2);
  const getValues = (from, side) => context.createValues(Float32Array, length, (from + size) % size, side);
  const [send, recv] = range(2).map(() => context.createArray(Float32Array, 2 * length));
  send.write(getValues(rank, 0)).write(getValues(rank, 1), length);
  recv.expect(getValues(rank - 1, 1)).expect(getValues(rank + 1, 0), length);
  const request = context.pendingOperations.add(ring.ineighborAlltoall(send.data, recv.data), [send, recv]);
  yield;
  await context.completeRequests([request]);
  ring.free();
}
