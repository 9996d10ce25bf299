// Runs random programs in consecutive jobs until a time limit or the first failure, and shrinks the failing program.
// A test case is `{ seed, ranks, initialCount, program }`: everything that a run depends on, except timing.
import { shrinkFailure } from "./shrink.js";

const MAIN_URL = new URL("program/main.ts", import.meta.url);
const RANK_COUNTS = [3, 2, 4, 8, 5, 1, 6, 2, 7, 3, 4];
/** Initial counter values for the jitter build: just below signed wraparound, just below unsigned wraparound, and 0. */
const INITIAL_COUNTS = [2 ** 31 - 4, -4, 0];
const MAX_PROGRAMS_PER_JOB = 1_000_000;
/** How long a job keeps starting new programs. */
const JOB_SECONDS = 2;
/** How long a job repeats a shrinking candidate, whose failure may depend on timing. */
const REPEAT_SECONDS = 0.7;
/** How long the last program of a job may run before it counts as hung. */
const HANG_TIMEOUT_SECONDS = 30;

/**
 * Runs one job for `seconds`. The job repeats the test case's `program`, or generates programs if there is none.
 * Returns the `programs` that were started, and a `report` if the job failed.
 */
export async function runTestCase(runJob, { seed, ranks, initialCount, program }, seconds = REPEAT_SECONDS, args = []) {
  const { code, stdout, stderr } = await runJob(MAIN_URL, {
    ranks,
    args: ["--seconds", `${seconds}`, ...(program ? ["--program", JSON.stringify(program)] : []), ...args],
    env: { SEED: `${seed}`, INITIAL_COUNT: `${initialCount}` },
    timeout: seconds + HANG_TIMEOUT_SECONDS,
  });
  const programs = [...stdout.matchAll(/^program (.*)$/gm)].map(([, json]) => JSON.parse(json));
  return { programs, report: code === 0 && programs.length > 0 ? undefined : `exit code ${code}\n${stderr}` };
}

/** `runJob` is a job runner (job-runners.js). Returns the counts of jobs, programs and steps, and any `failure`. */
export async function searchForFailure(runJob, { seed, seconds, shrinkSeconds = 60, onProgress = () => {} }) {
  const totals = { jobCount: 0, programCount: 0, stepCount: 0 };
  for (const deadline = Date.now() + 1000 * seconds; Date.now() < deadline;) {
    const jobIndex = totals.jobCount++;
    const ranks = RANK_COUNTS[jobIndex % RANK_COUNTS.length];
    const settings = { seed, ranks, initialCount: INITIAL_COUNTS[jobIndex % INITIAL_COUNTS.length] };
    // Starting a thread switches a rank to its multithreaded code paths permanently, so half of the jobs start none.
    const args = ["--first", `${jobIndex * MAX_PROGRAMS_PER_JOB}`, ...(jobIndex % 2 === 1 ? ["--threads"] : [])];
    const { programs, report } = await runTestCase(runJob, settings, JOB_SECONDS, args);
    totals.programCount += programs.length;
    for (const { steps } of programs) totals.stepCount += steps.length;
    onProgress(totals);
    if (!report) continue;
    const original = { testCase: { ...settings, program: programs.at(-1) }, report };
    const getFailureReport = async (testCase) => (await runTestCase(runJob, testCase)).report;
    const shrunk = programs.length > 0 ? await shrinkFailure(original, getFailureReport, shrinkSeconds) : original;
    return { ...totals, failure: { original, ...shrunk } };
  }
  return totals;
}

export function describeFailure({ original, testCase, report }, engine) {
  const { seed, program, ranks } = original.testCase;
  return [
    `SEED=${seed}: program ${program?.number} failed, with ${program?.steps.length} steps on ${ranks} ranks.`,
    `Shrunk to ${testCase.program?.steps.length} steps on ${testCase.ranks} ranks, it failed with ${report}`,
    `To reproduce: npm run soak -- --on ${engine} --replay '${JSON.stringify(testCase)}'`,
  ].join("\n");
}
