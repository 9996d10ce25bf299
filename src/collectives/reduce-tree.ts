// Reductions over the tree of tree.ts, for small vectors, scans and engines without shared memory. A partial result is
// the reduction, in rank order, of the inputs of a range of ranks. For each chunk of the vector, at each level from the
// bottom up:
// 1. A rank obtains the partial result of each part of the level.
// 2. It folds them from left to right into the partial result of the level's range.
//
// Every rank groups the operands identically, so all results are bitwise identical. A rank receives up to RADIX - 1
// chunks per level.

import type { CollectiveSpec, Slice } from "../core/collective.ts";
import { createSubslice, type Schedule } from "./schedule.ts";
import { getLeader, getLevels, type Level } from "./tree.ts";
import { ReductionVector } from "./vector.ts";

const CHUNK_BYTES = 32 << 10;

/**
 * Adds the entries for one chunk, and returns the slice that holds this rank's result. `buffers` has one scratch slice
 * for each part of a level.
 */
type Algorithm = (
  schedule: Schedule,
  levels: readonly Level[],
  input: Slice,
  buffers: readonly Slice[],
  root: number,
) => Slice;

/** Adds a left fold of `partialResults`. Returns `out`, or the only operand if there is just one. */
function addFold(schedule: Schedule, out: Slice, partialResults: readonly Slice[]): Slice {
  return partialResults.reduce((left, right) => {
    schedule.addCombine(out, left, right);
    return out;
  });
}

/**
 * Allreduce and reduce-scatter: at each level, every rank exchanges partial results with the other parts and folds
 * them.
 */
const addAllreduce: Algorithm = (schedule, levels, input, buffers) => {
  schedule.beginRound(input.count);
  return levels.reduce(
    (partialResult, level) => addFold(schedule, buffers[0], schedule.addExchange(level, partialResult, buffers)),
    input,
  );
};

/**
 * Reduce: at each level, the leaders of the parts send their partial results to the leader of the range, which folds
 * them. Each rank but the root sends the chunk once.
 */
const addReduce: Algorithm = (schedule, levels, input, buffers, root) => {
  let partialResult = input;
  for (const { range, parts, localPart } of levels) {
    const leader = getLeader(range, root);
    if (leader !== schedule.rank) {
      schedule.addSend(leader, partialResult);
      schedule.addWaitAll();
      break;
    }
    schedule.addCopy(buffers[localPart], partialResult);
    for (const part of schedule.getOtherIndices(localPart, parts.length))
      schedule.addReceive(parts[part].first, buffers[part]);
    schedule.addWaitAll();
    partialResult = addFold(schedule, buffers[0], buffers.slice(0, parts.length));
  }
  return partialResult;
};

/**
 * Scan and exscan: the same exchanges as allreduce. The last of `buffers` accumulates the prefix: at each level, the
 * partial result of the lower parts is combined into it as the left operand.
 */
function createScanAlgorithm(isInclusive: boolean): Algorithm {
  return (schedule, levels, input, buffers) => {
    const prefix = buffers[buffers.length - 1];
    let isPrefixEmpty = !isInclusive;
    let partialResult = input;
    if (isInclusive) schedule.addCopy(prefix, input);
    schedule.beginRound(input.count);
    for (const level of levels) {
      const partialResults = schedule.addExchange(level, partialResult, buffers);
      const lowerResult =
        level.localPart === 0 ? [] : [addFold(schedule, buffers[0], partialResults.slice(0, level.localPart))];
      if (lowerResult[0] && isPrefixEmpty) schedule.addCopy(prefix, lowerResult[0]);
      else if (lowerResult[0]) schedule.addCombine(prefix, lowerResult[0], prefix);
      isPrefixEmpty &&= level.localPart === 0;
      if (level.depth > 0)
        partialResult = addFold(schedule, buffers[0], [...lowerResult, ...partialResults.slice(level.localPart)]);
    }
    return prefix;
  };
}

export function addTreeReduction(schedule: Schedule, spec: CollectiveSpec): void {
  const { name, root } = spec;
  const isScan = name === "scan" || name === "exscan";
  const algorithm = isScan ? createScanAlgorithm(name === "scan") : name === "reduce" ? addReduce : addAllreduce;
  const levels = getLevels(schedule.rank, schedule.size);
  const vector = new ReductionVector(spec);
  const chunks = vector.splitIntoChunks(CHUNK_BYTES);
  const bufferCount = Math.max(...levels.map((level) => level.parts.length)) + (isScan ? 1 : 0);
  const scratchSlices = Array.from({ length: bufferCount }, () => schedule.allocateScratch(chunks[0].end));
  for (const chunk of chunks) {
    const buffers = scratchSlices.map((buffer) => createSubslice(buffer, 0, chunk.end - chunk.start));
    const inputs = vector.getInputSlices(chunk);
    const input = inputs.length === 1 ? inputs[0][0] : buffers[levels[0].localPart];
    for (const [from, offset] of inputs) schedule.addCopy(createSubslice(input, offset, from.count), from);
    const result = algorithm(schedule, levels, input, buffers, root);
    for (const [to, offset] of vector.getOutputSlices(schedule.rank, chunk))
      schedule.addCopy(to, createSubslice(result, offset, to.count));
  }
}
