// The `inspection` command: measures the overhead of --check and --trace, and the latency of deadlock detection.
import { spawnSync } from "node:child_process";
import { mkdtempDisposableSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { InspectionSection, Options } from "../options.ts";
import { CLI_PATH, getProjectPath } from "../paths.ts";
import { getMedian } from "../statistics.ts";

/** The conjugate gradient example is short, so its median needs more rounds than the default. */
const DEFAULT_CG_ROUND_COUNT = 21;
const DEADLOCK_RANK_COUNTS = [2, 16, 128];

interface JobResult {
  readonly seconds: number;
  readonly stdout: string;
  /** `Date.now()` when the job exited. */
  readonly exitTimeMs: number;
}

function runJob(rankCount: number, flags: readonly string[], program: string, expectedExitCode = 0): JobResult {
  const args = [CLI_PATH, "-n", String(rankCount), "--timeout", "300", ...flags, getProjectPath(program)];
  const start = performance.now();
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { encoding: "utf8" });
  if (status !== expectedExitCode) {
    throw new Error(`${args.join(" ")} exited with code ${status}; expected ${expectedExitCode}:\n${stderr}`);
  }
  return { seconds: (performance.now() - start) / 1000, stdout, exitTimeMs: Date.now() };
}

/** Times whole commands, interleaved: without flags, and with each element of `flagSets`. */
function measureTimeOverhead(title: string, program: string, flagSets: readonly string[][], roundCount: number): void {
  const variants = [[], ...flagSets];
  const rounds = Array.from({ length: roundCount }, () => variants.map((flags) => runJob(2, flags, program).seconds));
  const [baseSeconds, ...medians] = variants.map((_, index) => getMedian(rounds.map((round) => round[index])));
  const overheads = medians.map(
    (seconds, index) => `${flagSets[index][0]} ${seconds.toFixed(3)} s (${(seconds / baseSeconds).toFixed(2)}x)`,
  );
  console.log(`${title}: ${baseSeconds.toFixed(3)} s, ${overheads.join(", ")}`);
}

function measureMemoryGrowth(flagSets: readonly string[][]): void {
  for (const flags of flagSets) {
    const { stdout } = runJob(2, flags, "bench/cases/inspection/memory-growth.ts");
    console.log(`${flags[0]}\n${stdout.trimEnd()}`);
  }
}

function measureDeadlockDetection(): void {
  for (const rankCount of DEADLOCK_RANK_COUNTS) {
    const { stdout, exitTimeMs } = runJob(rankCount, [], "bench/cases/inspection/deadlock.ts", 1);
    const seconds = (exitTimeMs - Number(stdout)) / 1000;
    console.log(`deadlock of ${rankCount} ranks: the job exits after ${seconds.toFixed(2)} s`);
  }
}

export function benchmarkInspection({ sections, roundCount, hasExplicitRoundCount }: Options): void {
  using traceDirectory = mkdtempDisposableSync(join(tmpdir(), "mpi4ts-bench-"));
  const flagSets = [["--check"], ["--trace", join(traceDirectory.path, "trace.json")]];
  const cgRoundCount = hasExplicitRoundCount ? roundCount : DEFAULT_CG_ROUND_COUNT;
  const benchmarks: Record<InspectionSection, () => void> = {
    heat: () => measureTimeOverhead("heat", "examples/heat.ts", flagSets, roundCount),
    cg: () => measureTimeOverhead("conjugate gradient", "examples/conjugate-gradient.ts", flagSets, cgRoundCount),
    memory: () => measureMemoryGrowth(flagSets),
    deadlock: measureDeadlockDetection,
  };
  for (const section of sections) benchmarks[section as InspectionSection]();
}
