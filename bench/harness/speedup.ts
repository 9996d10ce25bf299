// A case's speedup is the fastest C library's time divided by mpi4ts's time. This file computes the speedups, and
// defines the sets of cases whose geometric mean is reported.
import { type CaseTimes, parseCaseName } from "./case-format.ts";
import type { Result } from "./interleave.ts";

/** This case would inflate the means, because a C library maps new shared memory for every window. */
const EXCLUDED_OPERATION = "window-cycle";
/** The reference set excludes these operations, so that its mean stays comparable as cases are added. */
const NON_REFERENCE_OPERATIONS = ["put-strided", "accumulate-threads", "reduce", "allgather", "neighbor-alltoall"];
const COLLECTIVE_OPERATIONS = [
  "barrier",
  "allreduce",
  "allreduce-chain",
  "iallreduce",
  "allreduce-persistent",
  "bcast",
  "alltoall",
  "reduce",
  "allgather",
  "neighbor-alltoall",
];

export interface CaseSet {
  readonly title: string;
  includes(operation: string): boolean;
}

export const CASE_SETS: readonly CaseSet[] = [
  { title: "reference cases", includes: (operation) => !NON_REFERENCE_OPERATIONS.includes(operation) },
  { title: "collective cases", includes: (operation) => COLLECTIVE_OPERATIONS.includes(operation) },
  { title: "all cases", includes: () => true },
];

/** The fastest C library and its time, by case name. */
export type FastestCTimes = ReadonlyMap<string, { readonly library: string; readonly time: number }>;

export interface Speedup {
  readonly caseName: string;
  readonly speedup: number;
}

export function findFastestCTimes(results: readonly Result[]): FastestCTimes {
  const fastest = new Map<string, { library: string; time: number }>();
  for (const { implementation, times } of results) {
    if (implementation.category !== "c") continue;
    const library = implementation.name;
    for (const [caseName, time] of times) {
      if (time < (fastest.get(caseName)?.time ?? Infinity)) fastest.set(caseName, { library, time });
    }
  }
  return fastest;
}

/** Returns, in ascending order, the speedups of the cases in `caseSet` that both C and mpi4ts completed. */
export function computeSpeedups(caseSet: CaseSet, cTimes: FastestCTimes, mpi4tsTimes: CaseTimes): Speedup[] {
  const speedups = [...mpi4tsTimes].flatMap(([caseName, time]) => {
    const { operation } = parseCaseName(caseName);
    const fastest = cTimes.get(caseName);
    const isIncluded = operation !== EXCLUDED_OPERATION && caseSet.includes(operation);
    return fastest && isIncluded ? [{ caseName, speedup: fastest.time / time }] : [];
  });
  return speedups.sort((a, b) => a.speedup - b.speedup);
}
