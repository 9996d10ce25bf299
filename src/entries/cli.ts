#!/usr/bin/env node

// The `mpi4ts` command: parses its options, runs the program as a job, and exits with the job's status.

import { existsSync, statSync } from "node:fs";
import { constants } from "node:os";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { setFlagsFromString } from "node:v8";
import type * as Commander from "commander";
import { exitImmediately, getUsableCoreCount, loadBundle, loadPackage } from "#platform";
import { VERSION } from "../core/version.ts";
import { Job } from "../runtime/node/job.ts";
import { startEsbuildService } from "../runtime/node/loader/esbuild-service.ts";
import { waitForDrain } from "../runtime/node/output.ts";
import { formatFailure } from "../runtime/node/report.ts";
import { writeReport } from "../runtime/node/sinks.ts";
import type { InspectOptions, JobFailure } from "../runtime/protocol.ts";
import { MAX_RANKS } from "../shm/heap-layout.ts";
import { loadMpiSession } from "./bundles.ts";
import { diagnostics } from "./diagnostics.ts";
import type * as Doctor from "./doctor.ts";
import { getRankOptions, startMpiSession } from "./launcher-options.ts";

// commander imports "node:process", which reads every enumerable property. Reading `stdin` would put descriptor 0 in
// non-blocking mode, and a rank's `readFileSync(0)` would then fail with EAGAIN.
Object.defineProperty(process, "stdin", { enumerable: false });
const { Command, InvalidArgumentError, Option } = loadPackage<typeof Commander>("commander");

const TIMEOUT_EXIT_CODE = 124;
/** Just below the maximum delay of `setTimeout`. */
const MAX_TIMEOUT_SECONDS = 2_000_000;

interface Options extends InspectOptions {
  readonly ranks?: number;
  readonly tagOutput?: boolean;
  readonly timeout?: number;
}

function parseRanks(text: string): number {
  const ranks = Number(text);
  if (Number.isInteger(ranks) && ranks >= 1 && ranks <= MAX_RANKS) return ranks;
  throw new InvalidArgumentError(`It must be an integer from 1 to ${MAX_RANKS}.`);
}

function parseSeconds(text: string): number {
  const seconds = Number(text);
  if (seconds > 0 && seconds <= MAX_TIMEOUT_SECONDS) return seconds;
  throw new InvalidArgumentError(`It must be a number of seconds above 0, up to ${MAX_TIMEOUT_SECONDS}.`);
}

/**
 * Raises V8's inlining budget, which by default does not inline the inner layers of a call into the program's loop. The
 * extra compilation takes time and memory, so the budget is left alone if ranks outnumber cores.
 */
function allowMoreInlining(ranks: number): void {
  if (ranks <= getUsableCoreCount()) setFlagsFromString("--max-inlined-bytecode-size-cumulative=2000");
}

async function runProgram(path: string, args: readonly string[], options: Options): Promise<void> {
  void startEsbuildService();
  const session = startMpiSession(options);
  const settings = session ? getRankOptions(options, session.processInfo) : options;
  const ranks = settings.ranks ?? getUsableCoreCount();
  allowMoreInlining(ranks);
  const job = new Job({
    ...settings,
    ranks,
    argv: [process.execPath, path, ...args],
    diagnostics,
    createProgressService:
      session && ((heap) => new (loadMpiSession().ProgressThread)(session.processInfo, heap.float64)),
  });
  const { supervisor } = job;
  const program = pathToFileURL(path).href;
  let isTerminating = false;
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    const exitCode = 128 + constants.signals[signal];
    process.on(signal, () => {
      if (isTerminating) exitImmediately(exitCode);
      // A launcher sends SIGTERM to the other ranks after one has reported an error, so print nothing more.
      if (session && signal === "SIGTERM") supervisor.fail({ error: undefined, rank: undefined, exitCode });
      else void supervisor.interrupt("ERR_ABORTED", `the job was interrupted by ${signal}`, exitCode);
    });
  }
  if (options.timeout !== undefined) {
    const reason = `the job timed out after ${options.timeout} s`;
    setTimeout(() => supervisor.interrupt("ERR_ABORTED", reason, TIMEOUT_EXIT_CODE), options.timeout * 1000).unref();
  }
  let writeFailure: JobFailure | undefined;
  for (const stream of [process.stdout, process.stderr]) {
    stream.on("error", (error: NodeJS.ErrnoException) => {
      // A closed pipe ends the job quietly, as it does any other command.
      const isPipeClosed = error.code === "EPIPE";
      writeFailure ??= {
        error: isPipeClosed ? undefined : error,
        rank: undefined,
        exitCode: isPipeClosed ? 128 + constants.signals.SIGPIPE : 1,
      };
      supervisor.fail(writeFailure);
    });
  }

  // Compilation overlaps with the start of the ranks. A rank receives any compile error when it requests the program.
  supervisor.compiler.precompile(program);
  job.markRanksBusy();
  const rankExits = job.descriptors.map(
    (descriptor) => new Promise<void>((onExit) => supervisor.startWorker(descriptor, { program }, onExit)),
  );
  const cause = await Promise.race([supervisor.failure, Promise.all(rankExits).then(() => undefined)]);

  isTerminating = true;
  const { stopped, failure } = await job.terminate(cause, false);
  if (failure && (failure.error !== undefined || failure.rank !== undefined)) writeReport(formatFailure(failure));
  await Promise.all([waitForDrain(process.stdout), waitForDrain(process.stderr)]);
  const exitCode = (failure ?? writeFailure)?.exitCode ?? 0;
  if (session && exitCode !== 0) loadMpiSession().abortJob(session.processInfo, exitCode);
  session?.finalize();
  if (!stopped) exitImmediately(exitCode);
  process.exit(exitCode);
}

const command: Commander.Command = new Command("mpi4ts")
  .description("Runs a TypeScript or JavaScript program on several ranks.")
  .version(VERSION)
  .argument("<program>", "the file that every rank runs, from top to bottom")
  .argument("[args...]", "the program's own arguments")
  .addOption(
    new Option("-n, --ranks <N>", "how many ranks, also as -np (default: the usable cores)").argParser(parseRanks),
  )
  .option("--tag-output", "begin each line of output with its rank")
  .option("--timeout <S>", "end the job after this many seconds, and report where each rank is blocked", parseSeconds)
  .option("--check", "look for races and other errors that do not fail every run")
  .option("--trace <FILE>", "write a Chrome trace, or a page if FILE ends in .html")
  .passThroughOptions()
  .showHelpAfterError("Try mpi4ts --help.")
  .action(async (program: string, args: string[], options: Options) => {
    if (!existsSync(program) || statSync(program).isDirectory())
      command.error(`error: there is no file ${resolve(program)}`);
    await runProgram(resolve(program), args, options).catch((error) => {
      process.stderr.write(formatFailure({ error, rank: undefined, exitCode: 1 }));
      process.exit(1);
    });
  });

command
  .command("doctor")
  .description("list the MPI launchers and libraries that are installed, and test each on 2 ranks")
  .action(() => loadBundle<typeof Doctor>("doctor").runDoctor());

// Accept mpiexec's "-np", which commander cannot parse. After the program's name it is an argument of the program.
const commandArgs = process.argv.slice(2);
const programIndex = commandArgs.findIndex(
  (argument, index) =>
    !argument.startsWith("-") && !/^(-np?|--ranks|--timeout|--trace)$/.test(commandArgs[index - 1] ?? ""),
);
void command.parseAsync(
  commandArgs.map((argument, index) =>
    argument === "-np" && (index < programIndex || programIndex < 0) ? "-n" : argument,
  ),
  { from: "user" },
);
