// Builds a random call of each collective: this rank's `args`, and `prepareRound(round)`, which writes that round's
// input and records its expected output.
import { ELEMENT_TYPES, range, sum } from "../../../support/data.ts";
import { BUILTIN_REDUCTIONS, MATRIX_PRODUCT } from "../../../support/reduction-model.ts";

/** Creates one array with a block per rank. Sender and receiver must agree on the block length `getCount(rank)`. */
function createBlockBuffer(context, type, hasEqualCounts, getCount) {
  const counts = context.ranks.map(getCount);
  const buffer = context.createArray(type, sum(counts));
  const parts = counts.map((length, i) => buffer.getBlock(sum(counts.slice(0, i)), length));
  return { data: hasEqualCounts ? buffer.data : { data: buffer.data, counts }, parts };
}

/** Draws the parameters of a data-movement collective. `getValues(from, to, round)` is the block that `from` sends. */
function drawDataMovement(context) {
  const { commonRandom, size } = context;
  const type = commonRandom.pick(ELEMENT_TYPES);
  const [length, hasEqualCounts, root] = [
    context.drawLength(type, commonRandom.pick([1, size])),
    commonRandom.isOneIn(2),
    commonRandom.nextInt(size),
  ];
  const getCount = (from, to) => (hasEqualCounts ? length : Math.floor((length * ((from + 2 * to) % 3)) / 2));
  const getValues = (from, to, round) => context.createValues(type, getCount(from, to), from, to, round);
  return { type, hasEqualCounts, root, getCount, getValues };
}

function createGatherCall(context, isAllgather) {
  const { type, hasEqualCounts, root, getCount, getValues } = drawDataMovement(context);
  const send = context.createArrayOrRegion(type, getCount(context.rank, root));
  const recv =
    isAllgather || context.rank === root
      ? createBlockBuffer(context, type, hasEqualCounts, (from) => getCount(from, root))
      : undefined;
  const prepareRound = (round) => {
    send.write(getValues(context.rank, root, round));
    for (const [from, part] of recv?.parts.entries() ?? []) part.expect(getValues(from, root, round));
  };
  return { args: [send.data, recv?.data ?? null, ...(isAllgather ? [] : [root])], prepareRound };
}

/** This rank's result combines the inputs of `contributorCount` ranks. If that is 0, the result is not checked. */
function createReductionCall(context, contributorCount, { root = undefined, isReduceScatter = false } = {}) {
  const { commonRandom, rank, size } = context;
  const reduction = commonRandom.isOneIn(4) ? MATRIX_PRODUCT : commonRandom.pick(BUILTIN_REDUCTIONS);
  const { type, width, op } = reduction;
  const blockCount = isReduceScatter ? size : 1;
  const length = width * context.drawLength(type, width * blockCount);
  const inPlace = commonRandom.isOneIn(4) && !isReduceScatter && contributorCount > 0;
  const send = context.createArray(type, length * blockCount);
  const recv = inPlace ? send : contributorCount > 0 ? context.createArray(type, length) : undefined;
  const prepareRound = (round) => {
    const seed = [context.programNumber, context.step.id, round];
    send.write(reduction.getOperand(seed, rank, length * blockCount));
    const offset = isReduceScatter ? rank * length : 0;
    recv?.expect(reduction.getResult(seed, contributorCount, length * blockCount).subarray(offset, offset + length));
  };
  return { args: [send.data, recv?.data ?? new type(length), op, ...(root === undefined ? [] : [root])], prepareRound };
}

export const COLLECTIVE_CALLS = {
  barrier: () => ({ args: [], prepareRound() {} }),
  bcast(context) {
    const { type, root, getCount, getValues } = drawDataMovement(context);
    const buffer = context.createArrayOrRegion(type, getCount(1, 0));
    const prepareRound = (round) => buffer[context.rank === root ? "write" : "expect"](getValues(1, 0, round));
    return { args: [buffer.data, root], prepareRound };
  },
  gather: (context) => createGatherCall(context, false),
  allgather: (context) => createGatherCall(context, true),
  scatter(context) {
    const { type, hasEqualCounts, root, getCount, getValues } = drawDataMovement(context);
    const send =
      context.rank === root ? createBlockBuffer(context, type, hasEqualCounts, (to) => getCount(root, to)) : undefined;
    const recv = context.createArrayOrRegion(type, getCount(root, context.rank));
    const prepareRound = (round) => {
      for (const [to, part] of send?.parts.entries() ?? []) part.write(getValues(root, to, round));
      recv.expect(getValues(root, context.rank, round));
    };
    return { args: [send?.data ?? null, recv.data, root], prepareRound };
  },
  alltoall(context) {
    const { type, hasEqualCounts, getCount, getValues } = drawDataMovement(context);
    const send = createBlockBuffer(context, type, hasEqualCounts, (to) => getCount(context.rank, to));
    const recv = createBlockBuffer(context, type, hasEqualCounts, (from) => getCount(from, context.rank));
    const prepareRound = (round) => {
      for (const peer of range(context.size)) {
        send.parts[peer].write(getValues(context.rank, peer, round));
        recv.parts[peer].expect(getValues(peer, context.rank, round));
      }
    };
    return { args: [send.data, recv.data], prepareRound };
  },
  reduce(context) {
    const root = context.commonRandom.nextInt(context.size);
    return createReductionCall(context, context.rank === root ? context.size : 0, { root });
  },
  allreduce: (context) => createReductionCall(context, context.size),
  reduceScatter: (context) => createReductionCall(context, context.size, { isReduceScatter: true }),
  scan: (context) => createReductionCall(context, context.rank + 1),
  exscan: (context) => createReductionCall(context, context.rank),
};
