// The rank program that search.js starts. For --seconds, it runs generated programs numbered from --first, or repeats
// the program given as JSON in --program.
import { parseArgs } from "node:util";
import { now, world } from "mpi4ts";
import { generateSteps, runProgram } from "./program.ts";

const stringOption = { type: "string" } as const;
const { values } = parseArgs({
  options: { first: stringOption, program: stringOption, seconds: stringOption, threads: { type: "boolean" } },
});

const deadline = now() + Number(values.seconds);
let number = Number(values.first);
do {
  const program = values.program
    ? JSON.parse(values.program)
    : { number, steps: generateSteps(number++, values.threads) };
  if (world.rank === 0) console.log(`program ${JSON.stringify(program)}`);
  world.barrier();
  await runProgram(program.number, program.steps);
  // This allreduce synchronizes the ranks, so a failure always belongs to the last program printed.
} while (world.allreduce(now() < deadline ? 1 : 0, "min") === 1);
