// The `mpi` command: times the mpi engine against C and mpi4py on the same MPI library.
import { parseCaseTimes } from "../case-format.ts";
import { type Command, runCommand } from "../child-process.ts";
import {
  ALL_CASES_TIMEOUT_SECONDS,
  createCBaseline,
  createMpi4pyBaselines,
  type Implementation,
} from "../implementations.ts";
import { runInterleaved } from "../interleave.ts";
import { createMpiexecCommand, type Library } from "../libraries.ts";
import type { Options } from "../options.ts";
import { CLI_PATH, getProjectPath } from "../paths.ts";
import { formatCaseTime, formatSpeedup, formatTime, printTable } from "../table.ts";

function getRankArgv(programName: string): string[] {
  return [process.execPath, CLI_PATH, getProjectPath(`bench/cases/${programName}.ts`)];
}

/** Returns false if the mpi4ts job failed. */
function benchmarkLibrary(library: Library, { filter, roundCount }: Options): boolean {
  const argv = [...getRankArgv("mpi-engine"), "--arrays=non-shared", `--filter=${filter}`];
  const command = createMpiexecCommand(library, { rankCount: 2, argv, timeoutSeconds: ALL_CASES_TIMEOUT_SECONDS });
  const implementations: Implementation[] = [
    createCBaseline(library, 2, filter),
    { name: "mpi4ts", category: "mpi4ts", id: `mpi4ts-on-${library.name}`, command },
    ...createMpi4pyBaselines(library, filter),
  ];
  const results = runInterleaved(implementations, roundCount);
  const [c, mpi4ts, ...mpi4py] = results;
  const header = ["case", "mpi4ts", "C", "speedup", ...mpi4py.flatMap(() => ["mpi4py", "speedup"])];
  const rows = Array.from(mpi4ts.times, ([name, time]) => [
    name,
    formatCaseTime(name, time),
    ...[c, ...mpi4py].flatMap(({ times }) => [formatTime(times.get(name)), formatSpeedup(times.get(name), time)]),
  ]);
  printTable(`The mpi engine on ${library.name}, 2 ranks`, header, rows, 1);
  for (const { implementation, failure } of results) if (failure) console.log(`${implementation.id} ${failure}`);
  return mpi4ts.failure === undefined;
}

/** Times passive-target RMA between two network namespaces. Returns false if any job failed. */
function benchmarkPassiveTarget(libraries: readonly Library[]): boolean {
  const results = libraries.map(({ name, mpiexec }) => {
    const command: Command = {
      program: getProjectPath("test/engines/mpi/two-hosts.sh"),
      args: [mpiexec, "-n", "2", ...getRankArgv("passive-target")],
      env: { PIN_HOSTS_TO_CORES: "1" },
      timeoutSeconds: 30,
    };
    return { name, ...runCommand(command, `passive-on-${name}`) };
  });
  const rows = results.map(({ name, stdout, failure }) => [
    name,
    ...(failure ? [failure] : Array.from(parseCaseTimes(stdout).values(), (time) => (time / 1e6).toFixed(2))),
  ]);
  printTable("Lock, put and unlock over TCP while the target computes, in ms", ["library", "median", "max"], rows, 1);
  return results.every(({ failure }) => failure === undefined);
}

export function benchmarkMpiEngine(libraries: readonly Library[], options: Options): void {
  const successes = libraries.map((library) => benchmarkLibrary(library, options));
  if ("passive".includes(options.filter)) {
    if (process.getuid?.() === 0) successes.push(benchmarkPassiveTarget(libraries));
    else console.log("\nSkipped the two-host cases: creating network namespaces requires root.");
  }
  if (successes.includes(false)) process.exitCode = 1;
}
