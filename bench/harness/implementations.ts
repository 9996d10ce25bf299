// The implementations of the benchmark cases, as commands: mpi4ts, and the C, mpi4py and postMessage baselines.
import { type Command, runCommand } from "./child-process.ts";
import { createMpiexecCommand, type Library } from "./libraries.ts";
import { CLI_PATH, getOutputPath, getProjectPath } from "./paths.ts";

export const ALL_CASES_TIMEOUT_SECONDS = 120;
const FEW_CASES_TIMEOUT_SECONDS = 20;
const COMPILE_TIMEOUT_SECONDS = 60;

export interface Implementation {
  /** The label in the printed tables. */
  readonly name: string;
  /** Only "c" baselines enter the geometric mean speedup. */
  readonly category: "mpi4ts" | "c" | "other";
  /** Distinguishes implementations with the same `name`, in messages and in log file names. */
  readonly id: string;
  readonly command: Command;
}

export interface ThreadsJob {
  /** Relative to the project root. */
  readonly program: string;
  readonly args?: readonly string[];
  readonly rankCount: number;
  readonly timeoutSeconds: number;
  /** Defaults to the build under test. */
  readonly cliPath?: string;
}

/** Returns the command that runs `job.program` on the threads engine. */
export function createThreadsCommand(job: ThreadsJob): Command {
  const { program, args = [], rankCount, timeoutSeconds, cliPath = CLI_PATH } = job;
  const launcherArgs = [cliPath, "-n", String(rankCount), "--timeout", String(timeoutSeconds)];
  return { program: process.execPath, args: [...launcherArgs, getProjectPath(program), ...args], timeoutSeconds };
}

/** Returns the command that runs all cases of the threads engine. `args` are those of rank-options.ts. */
export function createCasesCommand(rankCount: number, args: readonly string[], cliPath: string = CLI_PATH): Command {
  const program = "bench/cases/threads-engine.ts";
  return createThreadsCommand({ program, args, rankCount, timeoutSeconds: ALL_CASES_TIMEOUT_SECONDS, cliPath });
}

/** Returns the path of the executable. */
function compileBaseline(library: Library, sourceName: "cases" | "threads"): string {
  const name = `${library.name}-${sourceName}`;
  const executablePath = getOutputPath(name);
  const sourcePath = getProjectPath(`bench/baselines/${sourceName}.c`);
  const args = ["-O2", "-pthread", sourcePath, ...library.linkFlags, "-o", executablePath];
  const command = { program: library.mpicc, args, env: library.env, timeoutSeconds: COMPILE_TIMEOUT_SECONDS };
  const { failure } = runCommand(command, `${name}-build`);
  if (failure) throw new Error(`cannot compile ${name}: ${library.mpicc} ${failure}`);
  return executablePath;
}

export function createCBaseline(library: Library, rankCount: number, filter: string): Implementation {
  const argv = [compileBaseline(library, "cases"), filter];
  const command = createMpiexecCommand(library, { rankCount, argv, timeoutSeconds: ALL_CASES_TIMEOUT_SECONDS });
  return { name: library.name, category: "c", id: `${library.name}-n${rankCount}`, command };
}

export function createMultithreadedCBaseline(library: Library, filter: string): Implementation {
  const argv = [compileBaseline(library, "threads"), filter];
  const job = { rankCount: 2, argv, timeoutSeconds: FEW_CASES_TIMEOUT_SECONDS, isMultithreaded: true };
  const command = createMpiexecCommand(library, job);
  return { name: library.name, category: "c", id: `${library.name}-threads-n2`, command };
}

/** Returns an empty array if mpi4py is not installed for `library`. */
export function createMpi4pyBaselines(library: Library, filter: string): Implementation[] {
  if (!library.python) return [];
  const argv = [library.python, getProjectPath("bench/baselines/cases.py"), filter];
  const command = createMpiexecCommand(library, { rankCount: 2, argv, timeoutSeconds: FEW_CASES_TIMEOUT_SECONDS });
  return [{ name: "mpi4py", category: "other", id: "mpi4py-n2", command }];
}

export function createPostMessageBaseline(filter: string): Implementation {
  const args = [getProjectPath("bench/baselines/post-message.ts"), filter];
  const command = { program: process.execPath, args, timeoutSeconds: FEW_CASES_TIMEOUT_SECONDS };
  return { name: "postMessage", category: "other", id: "post-message-n2", command };
}
