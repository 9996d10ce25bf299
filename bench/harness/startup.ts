// Measures start-up time: the wall-clock time of a hello program on 4 ranks, from launch to exit.
import { type Command, runCommand } from "./child-process.ts";
import { createThreadsCommand } from "./implementations.ts";
import { reportFailure } from "./interleave.ts";
import { CLI_PATH } from "./paths.ts";
import { getMedian } from "./statistics.ts";

export const HELLO_JOB = { rankCount: 4, timeoutSeconds: 60 } as const;

export function createHelloCommand(cliPath: string = CLI_PATH): Command {
  return createThreadsCommand({ ...HELLO_JOB, program: "bench/applications/tasks/hello.ts", cliPath });
}

/** Runs each command `runCount` times, interleaved. Returns the median nanoseconds of the successful runs, by key. */
export function measureStartup(commands: Readonly<Record<string, Command>>, runCount: number): Map<string, number> {
  const samples = Object.entries(commands).map(([id, command]) => ({ id, command, times: [] as number[] }));
  for (let run = 0; run < runCount; run++) {
    for (const { id, command, times } of run % 2 === 0 ? samples : samples.toReversed()) {
      const { elapsedMs, failure } = runCommand(command, id);
      reportFailure(id, failure);
      if (!failure) times.push(elapsedMs * 1e6);
    }
  }
  return new Map(samples.filter(({ times }) => times.length > 0).map(({ id, times }) => [id, getMedian(times)]));
}
