// Runs several implementations in interleaved rounds, so that drift in the machine's speed affects all of them.
import { type CaseTimes, parseCaseTimes } from "./case-format.ts";
import { runCommand } from "./child-process.ts";
import type { Implementation } from "./implementations.ts";
import { getMedian } from "./statistics.ts";

interface Samples {
  readonly implementation: Implementation;
  readonly timesByRound: CaseTimes[];
  failure?: string | undefined;
}

export interface Result extends Readonly<Samples> {
  /** Each case's median over the rounds. */
  readonly times: CaseTimes;
  /** Each case's minimum over the rounds. */
  readonly minTimes: CaseTimes;
}

/**
 * Runs each implementation once per round, and returns the results in the order of `implementations`. An
 * implementation that fails is skipped in later rounds. With `alternateOrder`, even rounds run in reverse order.
 */
export function runInterleaved(
  implementations: readonly Implementation[],
  roundCount: number,
  { alternateOrder = false } = {},
): Result[] {
  const allSamples = implementations.map((implementation): Samples => ({ implementation, timesByRound: [] }));
  for (let round = 1; round <= roundCount; round++) {
    const ordered = alternateOrder && round % 2 === 0 ? allSamples.toReversed() : allSamples;
    for (const samples of ordered.filter(({ failure }) => !failure)) {
      const { id, command } = samples.implementation;
      console.error(`round ${round} of ${roundCount}: ${id}`);
      const { stdout, failure } = runCommand(command, id);
      samples.timesByRound.push(parseCaseTimes(stdout));
      samples.failure = failure;
    }
  }
  return allSamples.map((samples) => ({
    ...samples,
    times: summarizeRounds(samples.timesByRound, getMedian),
    minTimes: summarizeRounds(samples.timesByRound, (times) => Math.min(...times)),
  }));
}

/** Includes only the cases that the implementation completed in its last round. */
function summarizeRounds(timesByRound: readonly CaseTimes[], summarize: (times: number[]) => number): CaseTimes {
  const caseNames = [...(timesByRound.at(-1)?.keys() ?? [])];
  return new Map(caseNames.map((name) => [name, summarize(timesByRound.flatMap((times) => times.get(name) ?? []))]));
}

/** Prints `failure`, if there is one, and sets the exit code to 1. */
export function reportFailure(id: string, failure: string | undefined): void {
  if (failure === undefined) return;
  console.log(`${id} ${failure}`);
  process.exitCode = 1;
}
