// The `threads` command: times the threads engine against the C, mpi4py and postMessage baselines.
import { availableParallelism } from "node:os";
import {
  createCasesCommand,
  createCBaseline,
  createMpi4pyBaselines,
  createMultithreadedCBaseline,
  createPostMessageBaseline,
  type Implementation,
} from "../implementations.ts";
import { runInterleaved } from "../interleave.ts";
import type { Library } from "../libraries.ts";
import type { Options } from "../options.ts";
import { printReport } from "../report.ts";

/** Compiles the baselines, and returns everything that runs on `rankCount` ranks, in execution order. */
function createImplementations(rankCount: number, installed: readonly Library[], options: Options): Implementation[] {
  const { allocationModes, filter } = options;
  const libraries = installed.filter(
    (library) => library.supportsOversubscription || rankCount <= availableParallelism(),
  );
  const cBaselines = libraries.map((library) => createCBaseline(library, rankCount, filter));
  const mpi4ts = allocationModes.map((mode): Implementation => {
    const command = createCasesCommand(rankCount, [`--arrays=${mode}`, `--filter=${filter}`]);
    return { name: mode, category: "mpi4ts", id: `mpi4ts-${mode}-n${rankCount}`, command };
  });
  // The machine's speed drifts, so mpi4ts runs in the middle of a round, close in time to every C library.
  const implementations = cBaselines.toSpliced(Math.ceil(cBaselines.length / 2), 0, ...mpi4ts);
  if (rankCount !== 2) return implementations;
  return [
    ...implementations,
    ...libraries.flatMap((library) => createMpi4pyBaselines(library, filter)),
    createPostMessageBaseline(filter),
    ...libraries.map((library) => createMultithreadedCBaseline(library, filter)),
  ];
}

export function benchmarkThreadsEngine(libraries: readonly Library[], options: Options): void {
  for (const rankCount of options.rankCounts) {
    const results = runInterleaved(createImplementations(rankCount, libraries, options), options.roundCount);
    printReport(rankCount, results);
    if (results.some(({ implementation, failure }) => implementation.category === "mpi4ts" && failure)) {
      process.exitCode = 1;
    }
  }
}
