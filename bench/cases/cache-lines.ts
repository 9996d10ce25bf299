// The program of the `cache-lines` command. Builds the library's collective schedules, and counts their rounds and the
// shared cache lines that the busiest rank accesses. This is the only benchmark that imports from src/.
import { PUBLISH, WAIT_SLOT } from "../../src/collectives/schedule.ts";
import { buildSchedule } from "../../src/collectives/select-algorithm.ts";
import type { SharedSlots } from "../../src/collectives/shared-slots.ts";
import { type CollectiveSpec, createEqualSlices, createInternalSpec } from "../../src/core/collective.ts";
import { FLOAT64 } from "../../src/core/element-types.ts";
import { resolveReduction } from "../../src/core/ops.ts";
import type { Workspace } from "../../src/core/workspace.ts";
import { SLOT_VALUE_BYTES } from "../../src/shm/heap-layout.ts";
import { printTable } from "../harness/table.ts";

const RANK_COUNTS = [4, 16, 64, 256];

// Stubs with only the members that building a schedule uses.
const workspace = { isShared: true, verifiesCalls: true, getView: () => new Float64Array(0) } as unknown as Workspace;
const sharedSlots = { capacityBytes: SLOT_VALUE_BYTES, getSlotOffset: () => 0 } as unknown as SharedSlots;

const oneElement = createEqualSlices(0, 1, 1);
const SPECS: Record<string, CollectiveSpec> = {
  "barrier, fence": createInternalSpec("barrier", FLOAT64, [], []),
  "allreduce, 8 B": {
    ...createInternalSpec("allreduce", FLOAT64, oneElement, oneElement),
    op: resolveReduction("allreduce", "sum", FLOAT64),
  },
};

/** Formats the maximum of each count over the `size` ranks. */
function countAccesses(spec: CollectiveSpec, size: number): string {
  const countsByRank = Array.from({ length: size }, (_, rank) => {
    const { entries } = buildSchedule(spec, rank, size, workspace, sharedSlots).schedule;
    const published = entries.filter(({ action }) => action === PUBLISH);
    const slotsRead = entries.filter(({ action }) => action === WAIT_SLOT).length;
    const doorbellsRead = published.reduce((sum, { readers }) => sum + readers.length, 0);
    // Each publication writes two lines: it fills this round's slot and prefetches the next round's slot.
    return [published.length, 2 * published.length, slotsRead, doorbellsRead];
  });
  return countsByRank[0].map((_, column) => Math.max(...countsByRank.map((counts) => counts[column]))).join(" / ");
}

const rows = Object.entries(SPECS).map(([name, spec]) => [
  name,
  ...RANK_COUNTS.map((size) => countAccesses(spec, size)),
]);
printTable(
  "Rounds / lines written / slots read / doorbells read",
  ["call", ...RANK_COUNTS.map((size) => `${size} ranks`)],
  rows,
  1,
);
