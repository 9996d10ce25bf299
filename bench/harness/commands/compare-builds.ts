// The `--compare-cli` option: runs this checkout's threads-engine cases on this build and on another build of mpi4ts.
// Each build's command resolves the "mpi4ts" import to its own library.
import type { AllocationMode } from "../allocation-modes.ts";
import { parseCaseName } from "../case-format.ts";
import { createCasesCommand, type Implementation } from "../implementations.ts";
import { type Result, reportFailure, runInterleaved } from "../interleave.ts";
import type { Options } from "../options.ts";
import { CLI_PATH } from "../paths.ts";
import { createHelloCommand, HELLO_JOB, measureStartup } from "../startup.ts";
import { getGeometricMean, getMedian } from "../statistics.ts";
import { formatCaseTime, formatSpeedup, printTable } from "../table.ts";

/** Shorter than the default, because times vary more between jobs than between batches. The warm-up is unchanged. */
const BATCH_MS = 4;
const HELLO_RUNS_PER_ROUND = 5;
/** `memcpy` does not call mpi4ts, so its ratio shows the measurement noise. `idle-cpu` is CPU usage, not latency. */
const OPERATIONS_EXCLUDED_FROM_MEAN = ["memcpy", "idle-cpu"];

interface CaseRatio {
  readonly caseName: string;
  /** The other build's time divided by this build's time, in each round that both builds completed. */
  readonly ratiosByRound: readonly number[];
  /** The median of `ratiosByRound`. The two jobs of a round are consecutive, so they tend to share a latency regime. */
  readonly ratio: number;
}

function computeRatios(thisBuild: Result, otherBuild: Result): CaseRatio[] {
  const caseNames = [...thisBuild.times.keys()].filter((caseName) => otherBuild.times.has(caseName));
  return caseNames.map((caseName) => {
    const ratiosByRound = thisBuild.timesByRound.flatMap((times, round) => {
      const thisTime = times.get(caseName);
      const otherTime = otherBuild.timesByRound[round]?.get(caseName);
      return thisTime === undefined || otherTime === undefined ? [] : [otherTime / thisTime];
    });
    return { caseName, ratiosByRound, ratio: getMedian(ratiosByRound) };
  });
}

/** Runs both builds, prints each case's ratio, and returns the ratios that enter the geometric mean. */
function compareCases(
  otherCliPath: string,
  rankCount: number,
  allocationMode: AllocationMode,
  options: Options,
): CaseRatio[] {
  const args = [`--arrays=${allocationMode}`, `--filter=${options.filter}`, `--batch-ms=${BATCH_MS}`];
  const builds = Object.entries({ this: CLI_PATH, other: otherCliPath }).map(([name, cliPath]): Implementation => {
    const command = createCasesCommand(rankCount, args, cliPath);
    return { name, category: "mpi4ts", id: `${name}-build-${allocationMode}-n${rankCount}`, command };
  });
  const results = runInterleaved(builds, options.roundCount, { alternateOrder: true });
  const [thisBuild, otherBuild] = results;
  const ratios = computeRatios(thisBuild, otherBuild);
  const rows = ratios.map(({ caseName, ratiosByRound, ratio }) => [
    caseName,
    ...results.map(({ times }) => formatCaseTime(caseName, times.get(caseName))),
    ...[ratio, Math.min(...ratiosByRound), Math.max(...ratiosByRound)].map((value) => value.toFixed(2)),
  ]);
  printTable(`${rankCount} ranks, ${allocationMode} arrays`, ["case", "this", "other", "ratio", "min", "max"], rows, 1);
  for (const { implementation, failure } of results) reportFailure(implementation.id, failure);
  return ratios.filter(({ caseName }) => !OPERATIONS_EXCLUDED_FROM_MEAN.includes(parseCaseName(caseName).operation));
}

function printMeans(groups: readonly { label: string; ratios: readonly CaseRatio[] }[]): void {
  const rows = groups.flatMap(({ label, ratios }) => {
    const [worst] = ratios.toSorted((a, b) => a.ratio - b.ratio);
    if (!worst) return [];
    const mean = getGeometricMean(ratios.map(({ ratio }) => ratio));
    return [[label, String(ratios.length), mean.toFixed(3), worst.caseName, worst.ratio.toFixed(2)]];
  });
  const title = `Geometric mean of the ratios, excluding ${OPERATIONS_EXCLUDED_FROM_MEAN.join(" and ")}`;
  printTable(title, ["set", "cases", "geometric mean", "worst case", "ratio"], rows, 1);
}

function compareStartup(otherCliPath: string, roundCount: number): void {
  const commands = { "this-build-hello": createHelloCommand(), "other-build-hello": createHelloCommand(otherCliPath) };
  const runCount = roundCount * HELLO_RUNS_PER_ROUND;
  const times = measureStartup(commands, runCount);
  const [thisTime, otherTime] = Object.keys(commands).map((id) => times.get(id));
  const cells = [thisTime, otherTime].map((time) => (time === undefined ? "-" : (time / 1e6).toFixed(1)));
  const row = [`hello on ${HELLO_JOB.rankCount} ranks`, ...cells, formatSpeedup(otherTime, thisTime)];
  printTable(
    `Launch to exit in milliseconds, median of ${runCount} runs`,
    ["case", "this", "other", "ratio"],
    [row],
    1,
  );
}

export function compareBuilds(otherCliPath: string, options: Options): void {
  console.log(`this:  ${CLI_PATH}\nother: ${otherCliPath}`);
  console.log("A ratio is the other build's time divided by this build's: above 1, this build is faster.");
  console.log("Case times (in nanoseconds) and ratios are medians of the rounds; min and max are ratios of one round.");
  const groups = options.rankCounts.flatMap((rankCount) =>
    options.allocationModes.map((allocationMode) => ({
      label: `${rankCount} ranks, ${allocationMode} arrays`,
      ratios: compareCases(otherCliPath, rankCount, allocationMode, options),
    })),
  );
  printMeans([...groups, { label: "all", ratios: groups.flatMap(({ ratios }) => ratios) }]);
  if ("hello".includes(options.filter)) compareStartup(otherCliPath, options.roundCount);
}
