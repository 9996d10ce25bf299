// Entry point of all benchmarks. `node bench/run.ts --help` lists the commands and options.
import { benchmarkApplications } from "./harness/commands/applications.ts";
import { compareBuilds } from "./harness/commands/compare-builds.ts";
import { benchmarkInspection } from "./harness/commands/inspection.ts";
import { benchmarkMpiEngine } from "./harness/commands/mpi.ts";
import { countCacheLines, runSweep } from "./harness/commands/standalone.ts";
import { benchmarkThreadsEngine } from "./harness/commands/threads.ts";
import { findLibraries } from "./harness/libraries.ts";
import { type CommandName, type Options, readOptions } from "./harness/options.ts";

function benchmarkAll(options: Options): void {
  const libraries = findLibraries();
  benchmarkThreadsEngine(libraries, options);
  if (options.rankCounts.includes(2)) benchmarkMpiEngine(libraries, options);
  benchmarkApplications(libraries, options);
}

const COMMANDS: Record<CommandName, (options: Options) => void> = {
  all: benchmarkAll,
  threads: (options) => benchmarkThreadsEngine(findLibraries(), options),
  mpi: (options) => benchmarkMpiEngine(findLibraries(), options),
  applications: (options) => benchmarkApplications(findLibraries(), options),
  sweep: runSweep,
  inspection: benchmarkInspection,
  "cache-lines": countCacheLines,
};

const options = readOptions(process.argv.slice(2));
if (options.otherCliPath === undefined) COMMANDS[options.command](options);
else compareBuilds(options.otherCliPath, options);
