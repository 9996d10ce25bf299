// The collectives that move data without combining it. Each function appends one rank's entries to a schedule. Below, P
// is the number of ranks, and "the tree" is the one in tree.ts.

import type { CollectiveSpec, Neighbors, Slice } from "../core/collective.ts";
import { createSubslice, EMPTY_SLICE, type Schedule } from "./schedule.ts";
import { getLeader, getLevels, RADIX, type RankRange } from "./tree.ts";

/** Up to this total size, the tree allgather saves more time in messages than it spends on extra copies. */
const MAX_TREE_ALLGATHER_BYTES = 64 << 10;
/** With P <= RADIX the tree has one level, and saves messages only if each block fits in a shared slot. */
const SMALL_BLOCK_BYTES = 256;
/**
 * Above this many ranks, a pairwise exchange runs in batches of about BATCH_BYTES and at least MIN_BATCH_STEPS steps,
 * so that the memory for the messages in flight is proportional to P and not to its square.
 */
const MAX_UNBATCHED_RANKS = 64;
const BATCH_BYTES = 16 << 10;
const MIN_BATCH_STEPS = 4;
/** The control memory that a message in flight takes in addition to its data. */
const MESSAGE_OVERHEAD_BYTES = 256;

/**
 * Barrier. At each level of the tree, from the bottom up, a rank signals the other parts and waits for one rank of
 * each. Moves no data: one slot write, or about RADIX - 1 empty messages, per rank and level.
 */
export function addBarrier(schedule: Schedule): void {
  schedule.beginRound(0);
  addEmptyExchanges(schedule);
}

/** Adds the steps of a barrier. They use messages, unless `beginRound` has selected the shared slots. */
export function addEmptyExchanges(schedule: Schedule): void {
  for (const level of getLevels(schedule.rank, schedule.size))
    schedule.addExchange(
      level,
      EMPTY_SLICE,
      level.parts.map(() => EMPTY_SLICE),
    );
}

/**
 * Broadcast. At each level of the tree, from the top down, the leader of the range sends the whole buffer to the
 * leaders of the other parts. P - 1 messages in total: each rank but the root receives once, and a rank sends at most
 * RADIX - 1 times per level.
 */
export function addBcast(schedule: Schedule, { root, recv: [data] }: CollectiveSpec): void {
  for (const { range, parts, localPart } of getLevels(schedule.rank, schedule.size).reverse()) {
    const leader = getLeader(range, root);
    if (leader === schedule.rank) {
      for (const part of schedule.getOtherIndices(localPart, parts.length)) schedule.addSend(parts[part].first, data);
    } else if (getLeader(parts[localPart], root) === schedule.rank) {
      schedule.addReceive(leader, data);
      schedule.addWaitAll();
    }
  }
}

/**
 * Linear gather. Each rank sends its block directly to the root, which posts all P - 1 receives at once. Each block
 * moves once; a tree would not help, since the root has to write every block anyway.
 */
export function addGather(schedule: Schedule, { root, send, recv, inPlace }: CollectiveSpec): void {
  if (schedule.rank !== root) {
    schedule.addSend(root, send[0]);
    return;
  }
  if (!inPlace) schedule.addCopy(recv[root], send[0]);
  for (const peer of schedule.getOtherIndices()) schedule.addReceive(peer, recv[peer]);
}

/** Linear scatter. The root posts P - 1 sends at once, each with one rank's block. Each block moves once. */
export function addScatter(schedule: Schedule, { root, send, recv, inPlace }: CollectiveSpec): void {
  if (schedule.rank !== root) {
    schedule.addReceive(root, recv[0]);
    return;
  }
  for (const peer of schedule.getOtherIndices()) schedule.addSend(peer, send[peer]);
  if (!inPlace) schedule.addCopy(recv[0], send[root]);
}

/**
 * Allgather within `gathered`, where rank r's block starts at `displacements[r]` and the local block is already
 * present. At each level of the tree, from the bottom up, the parts exchange all blocks that they have gathered so far.
 * A rank receives each block once, in at most RADIX - 1 transfers per level.
 */
export function addTreeAllgather(schedule: Schedule, gathered: Slice, displacements: readonly number[]): void {
  const getRangeSlice = ({ first, end }: RankRange): Slice =>
    createSubslice(gathered, displacements[first], displacements[end] - displacements[first]);
  const levels = getLevels(schedule.rank, schedule.size);
  schedule.beginRound(Math.max(0, ...(levels.at(-1)?.parts ?? []).map((part) => getRangeSlice(part).count)));
  for (const level of levels) {
    const slots = level.parts.map(getRangeSlice);
    const values = schedule.addExchange(level, slots[level.localPart], slots);
    for (const part of schedule.getOtherIndices(level.localPart, slots.length))
      schedule.addCopy(slots[part], values[part]);
  }
}

/** Returns the prefix sums of the slices' counts: the offset of each slice if they were packed, and then the total. */
export function computeDisplacements(slices: readonly Slice[]): number[] {
  const displacements = [0];
  for (const { count } of slices) displacements.push(displacements[displacements.length - 1] + count);
  return displacements;
}

/**
 * Allgather. With large blocks, each rank sends its block directly to the P - 1 others. With small blocks, a rank:
 * 1. copies its block into a packed scratch buffer;
 * 2. fills that buffer with `addTreeAllgather`;
 * 3. copies all P blocks to the receive buffer.
 */
export function addAllgather(schedule: Schedule, { send: [localBlock], recv, inPlace }: CollectiveSpec): void {
  const { rank, size } = schedule;
  const displacements = computeDisplacements(recv);
  if (
    displacements[size] * schedule.type.size >
    (size <= RADIX ? size * SMALL_BLOCK_BYTES : MAX_TREE_ALLGATHER_BYTES)
  ) {
    addPairwiseExchange(schedule, new Array(size).fill(localBlock), recv, inPlace);
    return;
  }
  const gathered = schedule.allocateScratch(displacements[size]);
  schedule.addCopy(createSubslice(gathered, displacements[rank], localBlock.count), localBlock);
  addTreeAllgather(schedule, gathered, displacements);
  if (recv.every((block, peer) => block.offset === displacements[peer]))
    schedule.addCopy(createSubslice(recv[0], 0, gathered.count), gathered);
  else
    for (const [peer, block] of recv.entries())
      schedule.addCopy(block, createSubslice(gathered, displacements[peer], block.count));
}

/**
 * Sends `send[peer]` to every other rank and receives `recv[peer]` from it. In step s a rank sends to rank + s and
 * receives from rank - s. Ranks may choose different batch sizes: all have posted the lowest step that is incomplete.
 */
function addPairwiseExchange(
  schedule: Schedule,
  send: readonly Slice[],
  recv: readonly Slice[],
  isLocalBlockInPlace: boolean,
): void {
  const { rank, size } = schedule;
  const destinations = schedule.getOtherIndices();
  const sources = destinations.toReversed();
  const batchSteps = size <= MAX_UNBATCHED_RANKS ? size : getBatchSteps(schedule, [...send, ...recv]);
  for (let step = 0; step < Math.max(1, size - 1); step += batchSteps) {
    if (step !== 0) schedule.addWaitAll();
    for (const peer of destinations.slice(step, step + batchSteps)) schedule.addSend(peer, send[peer]);
    if (step === 0 && !isLocalBlockInPlace) schedule.addCopy(recv[rank], send[rank]);
    for (const peer of sources.slice(step, step + batchSteps)) schedule.addReceive(peer, recv[peer]);
  }
}

function getBatchSteps({ type }: Schedule, blocks: readonly Slice[]): number {
  const maxBlockBytes = blocks.reduce((max, { count }) => Math.max(max, count), 0) * type.size;
  return Math.max(MIN_BATCH_STEPS, Math.floor(BATCH_BYTES / (maxBlockBytes + MESSAGE_OVERHEAD_BYTES)));
}

/** Returns the slices to send. An in-place call sends private copies, since its receives overwrite the originals. */
function prepareSendSlices(schedule: Schedule, { send, inPlace }: CollectiveSpec): readonly Slice[] {
  if (!inPlace) return send;
  return send.map((block) => {
    const saved = schedule.allocatePrivate(block.count);
    schedule.addCopy(saved, block);
    return saved;
  });
}

/**
 * Linear all-to-all. Each rank posts P - 1 sends, copies its local block, and posts P - 1 receives. Each block moves
 * once, or twice if the call is in place.
 */
export function addAlltoall(schedule: Schedule, spec: CollectiveSpec): void {
  addPairwiseExchange(schedule, prepareSendSlices(schedule, spec), spec.recv, spec.inPlace);
}

/**
 * Neighborhood allgather and all-to-all. Each rank posts one send per outgoing edge and then one receive per incoming
 * edge. One block moves along each edge.
 */
export function addNeighborExchange(schedule: Schedule, spec: CollectiveSpec): void {
  const { sources, destinations, isCartesian } = spec.neighbors as Neighbors;
  const send = prepareSendSlices(schedule, spec);
  for (const [edge, peer] of destinations.entries())
    schedule.addSend(peer, send[spec.name === "neighborAlltoall" ? edge : 0]);
  // If both neighbors in a Cartesian dimension are the same rank, its first message (sent in the negative direction)
  // belongs in the block of the positive direction. The receives of each dimension are therefore posted in reverse.
  for (const index of sources.keys()) {
    const edge = isCartesian ? index ^ 1 : index;
    schedule.addReceive(sources[edge], spec.recv[edge]);
  }
}
