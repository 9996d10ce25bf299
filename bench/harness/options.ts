// Parses and validates the command line of bench/run.ts.
import { statSync } from "node:fs";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { ALLOCATION_MODES, type AllocationMode, parseAllocationMode } from "./allocation-modes.ts";

/** With more ranks, the largest alltoall case does not fit in the cases' buffers. The sweep has other buffers. */
const MAX_CASE_RANKS = 64;
const MAX_ROUNDS = 1000;

export const SWEEP_SECTIONS = ["cold", "mixed", "lengths", "types", "others", "scale"] as const;
export const INSPECTION_SECTIONS = ["heat", "cg", "memory", "deadlock"] as const;
export type SweepSection = (typeof SWEEP_SECTIONS)[number];
export type InspectionSection = (typeof INSPECTION_SECTIONS)[number];

const COMMAND_NAMES = ["all", "threads", "mpi", "applications", "sweep", "inspection", "cache-lines"] as const;
export type CommandName = (typeof COMMAND_NAMES)[number];

const SECTIONS: Partial<Record<CommandName, readonly string[]>> = {
  sweep: SWEEP_SECTIONS,
  inspection: INSPECTION_SECTIONS,
};

const USAGE = `Usage: node bench/run.ts [command] [options]
       npm run bench -- [command] [options]

Commands:
  all                      threads, mpi and applications (the default)
  threads                  the threads engine against C, mpi4py and postMessage
  mpi                      the mpi engine against C and mpi4py, on 2 ranks of each installed library
  applications             whole programs and tools against serial TypeScript, Piscina and mpi4py
  sweep [SECTION...]       every data-movement call; sections: ${SWEEP_SECTIONS.join(", ")}
  inspection [SECTION...]  the overhead of --check and --trace; sections: ${INSPECTION_SECTIONS.join(", ")}
  cache-lines              the rounds and shared cache lines of the collective schedules

Options:
  --compare-cli PATH       run the threads cases and a 4-rank hello on this build and on the mpi4ts command at PATH,
                           interleaved, instead of against the baselines
  --ranks N[,N...]         rank counts (default 2,8; 2 for sweep and --compare-cli); point-to-point and one-sided
                           cases run only on 2 ranks
  --rounds N               runs per implementation; the median is reported (default 3; 21 for inspection cg)
  --filter SUBSTRING       only the cases whose name, such as put/8/n2, contains SUBSTRING
  --arrays MODE            only ${ALLOCATION_MODES.join(" or ")} arrays (default both)

MPI4TS_PEERS is the directory that contains conda-forge's MPI libraries (default build/peers).`;

export interface Options {
  readonly command: CommandName;
  /** The requested sections of `sweep` or `inspection`; all of them if the command line names none. */
  readonly sections: readonly string[];
  /** The absolute path given by `--compare-cli`. */
  readonly otherCliPath: string | undefined;
  readonly rankCounts: readonly number[];
  readonly roundCount: number;
  readonly hasExplicitRoundCount: boolean;
  readonly filter: string;
  readonly allocationModes: readonly AllocationMode[];
}

/** Exits the process with code 0 after `--help`, and with code 2 after an invalid argument. */
export function readOptions(args: string[]): Options {
  if (args.includes("--help")) {
    console.log(USAGE);
    process.exit(0);
  }
  try {
    return parseOptions(args);
  } catch (error) {
    console.error(`${(error as Error).message}\n\n${USAGE}`);
    process.exit(2);
  }
}

function parseOptions(args: string[]): Options {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      "compare-cli": { type: "string" },
      ranks: { type: "string", multiple: true },
      rounds: { type: "string" },
      filter: { type: "string" },
      arrays: { type: "string" },
    },
  });
  const otherCli = values["compare-cli"];
  const [commandText = otherCli === undefined ? "all" : "threads", ...sections] = positionals;
  const command = COMMAND_NAMES.find((name) => name === commandText);
  if (!command) throw new Error(`command must be one of ${COMMAND_NAMES.join(", ")}; received "${commandText}"`);
  const defaultRanks = command === "sweep" || otherCli !== undefined ? ["2"] : ["2", "8"];
  const ranks = values.ranks?.flatMap((list) => list.split(",")) ?? defaultRanks;
  const maxRanks = command === "sweep" ? Infinity : MAX_CASE_RANKS;
  return {
    command,
    sections: parseSections(command, sections),
    otherCliPath: otherCli === undefined ? undefined : parseOtherCliPath(command, otherCli),
    rankCounts: ranks.map((text) => parseInteger("--ranks", text, 2, maxRanks)),
    roundCount: parseInteger("--rounds", values.rounds ?? "3", 1, MAX_ROUNDS),
    hasExplicitRoundCount: values.rounds !== undefined,
    filter: values.filter ?? "",
    allocationModes: values.arrays === undefined ? ALLOCATION_MODES : [parseAllocationMode(values.arrays)],
  };
}

function parseSections(command: CommandName, requested: readonly string[]): readonly string[] {
  const available = SECTIONS[command] ?? [];
  const unknown = requested.find((section) => !available.includes(section));
  if (unknown !== undefined) throw new Error(`the ${command} command has no section "${unknown}"`);
  return requested.length > 0 ? requested : available;
}

function parseOtherCliPath(command: CommandName, text: string): string {
  if (command !== "threads") throw new Error(`--compare-cli applies only to the threads command, not to ${command}`);
  const path = resolve(text);
  if (statSync(path, { throwIfNoEntry: false })?.isFile()) return path;
  throw new Error(`--compare-cli must be the script of another build's mpi4ts command; ${path} is not a file`);
}

function parseInteger(option: string, text: string, min: number, max: number): number {
  const value = Number(text);
  if (Number.isInteger(value) && value >= min && value <= max) return value;
  const range = max === Infinity ? `of at least ${min}` : `from ${min} to ${max}`;
  throw new Error(`${option} must be an integer ${range}; received "${text}"`);
}
