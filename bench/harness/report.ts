// Prints the tables that compare the threads engine with the baselines.
import { formatCaseName, parseCaseName } from "./case-format.ts";
import type { Result } from "./interleave.ts";
import { CASE_SETS, computeSpeedups, type FastestCTimes, findFastestCTimes } from "./speedup.ts";
import { getGeometricMean } from "./statistics.ts";
import { formatCaseTime, formatSpeedup, formatTime, printTable } from "./table.ts";

/** The operations that amount to one copy of the payload. */
const SINGLE_COPY_OPERATIONS = ["pingpong", "echo", "put", "get", "bcast"];

/** A case and its baseline, which is either another implementation or another mpi4ts case. */
interface Comparison {
  readonly caseName: string;
  readonly baselineName: string;
  getBaselineTime(mpi4tsResult: Result): number | undefined;
}

export function printReport(rankCount: number, results: readonly Result[]): void {
  const { mpi4ts = [], other = [] } = Object.groupBy(results, ({ implementation }) => implementation.category);
  const caseNames = [...new Set(mpi4ts.flatMap(({ times }) => [...times.keys()]))];
  const cTimes = findFastestCTimes(results);
  // On a machine that alternates between latency regimes, two medians can be from different regimes; minima rarely are.
  const selectMinTimes = (result: Result): Result => ({ ...result, times: result.minTimes });
  const cMinTimes = findFastestCTimes(results.map(selectMinTimes));
  const mpi4tsMinima = mpi4ts.map(selectMinTimes);
  const otherComparisons = other.flatMap(({ implementation, times }) =>
    Array.from(times, ([caseName, time]) => createComparison(caseName, implementation.name, time)),
  );

  console.log(`\n== ${rankCount} ranks. Times are nanoseconds; a speedup above 1 means that mpi4ts is faster.`);
  printComparisons("Against the fastest C library, median of the rounds", compareWithC(cTimes), mpi4ts);
  printComparisons("Against the fastest C library, minimum of the rounds", compareWithC(cMinTimes), mpi4tsMinima);
  printComparisons("Against mpi4py and postMessage", otherComparisons, mpi4ts);
  printComparisons("Against one memcpy", compareCases(caseNames, SINGLE_COPY_OPERATIONS, "memcpy"), mpi4ts);
  const persistentComparisons = compareCases(caseNames, ["allreduce-run"], "allreduce");
  printComparisons("Persistent run against the blocking call", persistentComparisons, mpi4ts);
  const casesWithoutC = caseNames.filter((caseName) => !cTimes.has(caseName));
  printTimes("Cases without a C baseline", casesWithoutC, mpi4ts);
  printMeans("Geometric mean speedup over C, excluding window-cycle, median of the rounds", cTimes, mpi4ts);
  printMeans("Geometric mean speedup over C, excluding window-cycle, minimum of the rounds", cMinTimes, mpi4tsMinima);

  if (results.every(({ times }) => times.size === 0)) console.log("No case was timed.");
  for (const { implementation, failure } of results) {
    if (failure) console.log(`\n${implementation.id} ${failure}. The cases that it did not complete are omitted.`);
  }
}

function createComparison(caseName: string, baselineName: string, baselineTime: number): Comparison {
  return { caseName, baselineName, getBaselineTime: () => baselineTime };
}

function compareWithC(cTimes: FastestCTimes): Comparison[] {
  return Array.from(cTimes, ([caseName, { library, time }]) => createComparison(caseName, library, time));
}

/** Compares each case of `operations` with the mpi4ts case of operation `baselineName` and equal size, if it exists. */
function compareCases(caseNames: readonly string[], operations: readonly string[], baselineName: string): Comparison[] {
  return caseNames.flatMap((caseName): Comparison[] => {
    const { operation, bytes, rankCount } = parseCaseName(caseName);
    const baselineCase = formatCaseName(baselineName, bytes, rankCount);
    if (!operations.includes(operation) || !caseNames.includes(baselineCase)) return [];
    return [{ caseName, baselineName, getBaselineTime: ({ times }) => times.get(baselineCase) }];
  });
}

function printComparisons(title: string, comparisons: readonly Comparison[], results: readonly Result[]): void {
  const resultColumns = results.flatMap(({ implementation }) => [implementation.name, "speedup"]);
  const rows = comparisons.map(({ caseName, baselineName, getBaselineTime }) => {
    const baselineTimes = [...new Set(results.flatMap((result) => getBaselineTime(result) ?? []))];
    const cells = results.flatMap((result) => {
      const time = result.times.get(caseName);
      return [formatTime(time), formatSpeedup(getBaselineTime(result), time)];
    });
    return [caseName, baselineName, baselineTimes.map(formatTime).join(" / "), ...cells];
  });
  printTable(title, ["case", "baseline", "baseline time", ...resultColumns], rows, 2);
}

function printTimes(title: string, caseNames: readonly string[], results: readonly Result[]): void {
  const rows = caseNames.map((name) => [name, ...results.map(({ times }) => formatCaseTime(name, times.get(name)))]);
  printTable(title, ["case", ...results.map(({ implementation }) => implementation.name)], rows, 1);
}

function printMeans(title: string, cTimes: FastestCTimes, results: readonly Result[]): void {
  const rows = results.flatMap(({ implementation, times }) =>
    CASE_SETS.flatMap((caseSet) => {
      const speedups = computeSpeedups(caseSet, cTimes, times);
      const [worst] = speedups;
      if (!worst) return [];
      const mean = getGeometricMean(speedups.map(({ speedup }) => speedup));
      const cells = [String(speedups.length), mean.toFixed(2), worst.caseName, worst.speedup.toFixed(2)];
      return [[implementation.name, caseSet.title, ...cells]];
    }),
  );
  printTable(title, ["arrays", "set", "cases", "geometric mean", "worst case", "speedup"], rows, 2);
}
