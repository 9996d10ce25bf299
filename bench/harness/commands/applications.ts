// The `applications` command: times whole programs and tools against what a user would write without them.
import { type CaseTimes, parseCaseName } from "../case-format.ts";
import type { Command } from "../child-process.ts";
import { createThreadsCommand, type Implementation } from "../implementations.ts";
import { reportFailure, runInterleaved } from "../interleave.ts";
import { createMpiexecCommand, type Library } from "../libraries.ts";
import type { Options } from "../options.ts";
import { getProjectPath } from "../paths.ts";
import { createHelloCommand, HELLO_JOB, measureStartup } from "../startup.ts";
import { formatSpeedup, formatTime, printTable } from "../table.ts";

const TIMEOUT_SECONDS = 60;
const HELLO_RUNS_PER_ROUND = 3;

/** The rank count of each program in bench/applications/. */
const RANK_COUNTS = { pools: 1, serial: 1, parallel: 2, tools: 2 };

interface Comparison {
  readonly operation: string;
  readonly baseline?: string;
  /** The programs that print the times of `operation` and `baseline`. */
  readonly programs: readonly string[];
}

const COMPARISONS: readonly Comparison[] = [
  { operation: "pool-run", baseline: "piscina-task", programs: ["pools"] },
  { operation: "pool-solver", baseline: "piscina-solver", programs: ["pools"] },
  { operation: "heat", baseline: "serial-heat", programs: ["serial", "parallel"] },
  { operation: "cg", baseline: "serial-cg", programs: ["serial", "parallel"] },
  { operation: "product", baseline: "serial-product", programs: ["serial", "parallel"] },
  { operation: "farm-task", programs: ["tools"] },
  { operation: "sparse-reduce", baseline: "dense-reduce", programs: ["tools"] },
  { operation: "hello", baseline: "mpi4py-hello", programs: [] },
];

/** Runs the programs that `comparisons` need, and returns nanoseconds by operation. */
function timePrograms(comparisons: readonly Comparison[], roundCount: number): CaseTimes {
  const implementations = Object.entries(RANK_COUNTS)
    .filter(([name]) => comparisons.some(({ programs }) => programs.includes(name)))
    .map(([name, rankCount]): Implementation => {
      const job = { program: `bench/applications/${name}.ts`, rankCount, timeoutSeconds: TIMEOUT_SECONDS };
      return { name, id: name, category: "mpi4ts", command: createThreadsCommand(job) };
    });
  const timesByOperation = new Map<string, number>();
  for (const { implementation, times, failure } of runInterleaved(implementations, roundCount)) {
    for (const [caseName, time] of times) timesByOperation.set(parseCaseName(caseName).operation, time);
    reportFailure(implementation.id, failure);
  }
  return timesByOperation;
}

function timeHelloPrograms(libraries: readonly Library[], roundCount: number): CaseTimes {
  const commands: Record<string, Command> = { hello: createHelloCommand() };
  const library = libraries.find(({ python }) => python);
  if (library?.python) {
    const argv = [library.python, getProjectPath("bench/applications/tasks/hello.py")];
    commands["mpi4py-hello"] = createMpiexecCommand(library, { ...HELLO_JOB, argv });
  }
  return measureStartup(commands, roundCount * HELLO_RUNS_PER_ROUND);
}

export function benchmarkApplications(libraries: readonly Library[], { filter, roundCount }: Options): void {
  const comparisons = COMPARISONS.filter(({ operation }) => operation.includes(filter));
  const times = new Map([
    ...timePrograms(comparisons, roundCount),
    ...("hello".includes(filter) ? timeHelloPrograms(libraries, roundCount) : []),
  ]);
  const rows = comparisons.map(({ operation, baseline = "" }) => {
    const [baselineTime, time] = [times.get(baseline), times.get(operation)];
    return [operation, baseline, formatTime(baselineTime), formatTime(time), formatSpeedup(baselineTime, time)];
  });
  const title = "== Applications. Times are nanoseconds; a speedup above 1 means that mpi4ts is faster.";
  printTable(title, ["case", "baseline", "baseline time", "mpi4ts", "speedup"], rows, 2);
}
