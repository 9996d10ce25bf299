// Selects the algorithm for a collective call, and builds its schedule and executor.

import type { Collective, CollectiveSpec } from "../core/collective.ts";
import type { CollectiveTransport } from "../core/transport.ts";
import type { Workspace } from "../core/workspace.ts";
import { Combiner } from "./combiner.ts";
import {
  addAllgather,
  addAlltoall,
  addBarrier,
  addBcast,
  addEmptyExchanges,
  addGather,
  addNeighborExchange,
  addScatter,
  computeDisplacements,
} from "./data-movement.ts";
import { ScheduleExecutor } from "./executor.ts";
import { addSharedMemoryReduction } from "./reduce-shared-memory.ts";
import { addTreeReduction } from "./reduce-tree.ts";
import { BEGIN_ROUND, RECEIVE, Schedule, SEND, WAIT_ALL } from "./schedule.ts";
import type { SharedSlots } from "./shared-slots.ts";
import { RADIX } from "./tree.ts";
import { needsWidening, WidenedReduction } from "./widened-reduction.ts";

/** The algorithms of the collectives that have no op. */
const ALGORITHMS: Partial<Record<CollectiveSpec["name"], (schedule: Schedule, spec: CollectiveSpec) => void>> = {
  barrier: addBarrier,
  bcast: addBcast,
  gather: addGather,
  scatter: addScatter,
  allgather: addAllgather,
  alltoall: addAlltoall,
  neighborAllgather: addNeighborExchange,
  neighborAlltoall: addNeighborExchange,
};

const ROOTED_COLLECTIVES = new Set(["bcast", "reduce", "gather", "scatter"]);

/**
 * Adds the entries that detect mismatched calls. Collectives with neither a root nor neighbors need none, since every
 * rank receives from every other rank, directly or transitively.
 */
function addVerification(schedule: Schedule, { name, neighbors }: CollectiveSpec): void {
  if (ROOTED_COLLECTIVES.has(name) && schedule.size <= RADIX) schedule.addMismatchProbe();
  else if (ROOTED_COLLECTIVES.has(name) || neighbors) schedule.addVerificationMessages();
}

function addReduction(schedule: Schedule, spec: CollectiveSpec, workspace: Workspace, combiner: Combiner): void {
  const { name, send, recv } = spec;
  // For a vector that exceeds a shared slot, the shared-memory algorithm's second round is cheaper than sending
  // vectors.
  const exceedsSlot = computeDisplacements(send)[send.length] * spec.type.size > schedule.slotCapacityBytes;
  if (schedule.size === 1) {
    if (name !== "exscan" && !spec.inPlace) schedule.addCopy(recv[0], send[0]);
  } else if (workspace.isShared && exceedsSlot && name !== "scan" && name !== "exscan") {
    addSharedMemoryReduction(schedule, spec, workspace, combiner);
  } else {
    addTreeReduction(schedule, spec);
  }
}

/**
 * Builds the schedule of `rank`. The selection depends only on values that are equal on all ranks of a matching call.
 */
export function buildSchedule(
  spec: CollectiveSpec,
  rank: number,
  size: number,
  workspace: Workspace,
  sharedSlots: SharedSlots | undefined,
): { schedule: Schedule; combiner: Combiner | undefined } {
  const schedule = new Schedule(rank, size, spec.type, workspace, sharedSlots);
  const combiner = spec.op && new Combiner(workspace, spec.type, spec.op);
  if (workspace.synchronizesRootedCalls && ROOTED_COLLECTIVES.has(spec.name)) addEmptyExchanges(schedule);
  if (combiner) addReduction(schedule, spec, workspace, combiner);
  else ALGORITHMS[spec.name]?.(schedule, spec);
  if (workspace.verifiesCalls && size > 1) addVerification(schedule, spec);
  const last = schedule.entries.findLast(({ action }) => action === SEND || action === RECEIVE || action === WAIT_ALL);
  if (last && last.action !== WAIT_ALL) schedule.addWaitAll();
  return { schedule, combiner };
}

export function createScheduleExecutor(
  spec: CollectiveSpec,
  rank: number,
  size: number,
  transport: CollectiveTransport,
  workspace: Workspace,
  sharedSlots?: SharedSlots,
): Collective {
  if (needsWidening(spec)) {
    return new WidenedReduction(spec, rank, workspace, (widenedSpec) =>
      createScheduleExecutor(widenedSpec, rank, size, transport, workspace, sharedSlots),
    );
  }
  const { schedule, combiner } = buildSchedule(spec, rank, size, workspace, sharedSlots);
  const usesSharedSlots = schedule.entries.some(({ action }) => action === BEGIN_ROUND);
  return new ScheduleExecutor(
    spec,
    schedule,
    transport,
    workspace,
    combiner,
    usesSharedSlots ? sharedSlots : undefined,
  );
}
