// The `sweep` and `cache-lines` commands. Each runs a program that prints its own tables.
import { spawnSync } from "node:child_process";
import type { Options } from "../options.ts";
import { CLI_PATH, getProjectPath } from "../paths.ts";

function runProgram(program: string, rankCount: number, args: readonly string[] = []): void {
  const cliArgs = [CLI_PATH, "-n", String(rankCount), getProjectPath(program), ...args];
  if (spawnSync(process.execPath, cliArgs, { stdio: "inherit" }).status !== 0) process.exitCode = 1;
}

export function runSweep({ rankCounts, sections, filter }: Options): void {
  for (const rankCount of rankCounts) {
    runProgram("bench/cases/sweep/main.ts", rankCount, [`--filter=${filter}`, ...sections]);
  }
}

export function countCacheLines(): void {
  runProgram("bench/cases/cache-lines.ts", 1);
}
