// Runs a benchmark program or a compiler as a child process, with a timeout.
import { spawnSync } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import { getOutputPath } from "./paths.ts";

/** A launcher enforces `timeoutSeconds` itself. It has this much longer to terminate its ranks before SIGKILL. */
const GRACE_PERIOD_SECONDS = 5;

export interface Command {
  readonly program: string;
  readonly args: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
  readonly timeoutSeconds: number;
}

export interface CommandResult {
  readonly stdout: string;
  /** Wall-clock time from spawning the process to its exit. */
  readonly elapsedMs: number;
  /** The cause of the failure and the path of the log file, or `undefined` if the exit code was 0. */
  readonly failure: string | undefined;
}

/** Runs a command to completion. Redirects stderr to `<logName>.log`, because some MPI libraries are very verbose. */
export function runCommand({ program, args, env, timeoutSeconds }: Command, logName: string): CommandResult {
  const logPath = getOutputPath(`${logName}.log`);
  const logDescriptor = openSync(logPath, "w");
  const start = performance.now();
  const child = spawnSync(program, args, {
    env: { ...process.env, ...env },
    stdio: ["ignore", "pipe", logDescriptor],
    encoding: "utf8",
    timeout: (timeoutSeconds + GRACE_PERIOD_SECONDS) * 1000,
    killSignal: "SIGKILL",
  });
  const elapsedMs = performance.now() - start;
  closeSync(logDescriptor);
  const stdout = child.stdout ?? "";
  if (child.status === 0) return { stdout, elapsedMs, failure: undefined };
  const cause = child.error?.message ?? child.signal ?? `exit code ${child.status}`;
  const summary = elapsedMs >= timeoutSeconds * 1000 ? `timed out after ${timeoutSeconds} s` : `failed (${cause})`;
  return { stdout, elapsedMs, failure: `${summary}; see ${logPath}` };
}
