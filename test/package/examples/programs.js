// Tests of the examples that need no input file. Each example verifies its own result, so a test checks only the exit
// code and the final output.
import assert from "node:assert/strict";
import { test } from "node:test";
import { runJob } from "../../support/job.js";

export const EXAMPLES_DIRECTORY = new URL("../../../examples/", import.meta.url);

function createHeatPattern(...modes) {
  const lines = modes.map((mode) => `${mode} +[\\d.]+ s  speed-up [\\d.]+  identical to serial\\n`);
  return new RegExp(`\\nserial +[\\d.]+ s\\n${lines.join("")}$`);
}

/** Each case is [command, rank counts, stdout pattern]. */
export const PROGRAM_CASES = [
  ["heat.ts --size 50 --steps 41", [1, 2, 3], createHeatPattern("fence", "pscw", "notify")],
  ["heat.ts --size 5 --steps 20", [8], createHeatPattern("fence", "pscw", "notify")],
  ["heat.ts --size 1 --steps 1 --sync notify", [2], createHeatPattern("notify")],
  ["wavefront.ts --steps 2000", [1, 4], /wait +[\d.]+ s\nnotified +[\d.]+ s\nratio +[\d.]+\n$/],
  ["schedule-board.ts", [4], /^board 100\nboard 110\nboard 111\n$/],
  ["skewed-epochs.ts", [3, 4, 8], /^allocated window: .*\ncreated window: .*\n$/],
  ["sparse-reduction.ts", [4], /4 ranks, 100 rounds: every element is right/],
  ["persistent-collectives.ts", [6], /100 iterations each/],
  ["threaded-collectives.ts", [1, 3], /ran on threads/],
  ["notified-halo.ts", [1, 2, 5], /identical to serial/],
  ["conjugate-gradient.ts", [1, 4], /^3072 rows: converged in \d+ iterations, largest error [\d.]+e-(9|1\d)\n$/],
  ["matrix-product.ts --size 130", [1, 3], /^130 × 130: 0 wrong entries; the last is -1439425\n$/],
  ["matrix-product.ts --size 2", [4], /^2 × 2: 0 wrong entries; the last is -1\n$/],
  ["sample-sort.ts", [1, 5], /sorted \d+ keys/],
];

/** Each case is [command, stderr pattern]. */
const USAGE_ERROR_CASES = [
  ["heat.ts --size 0", /--size must be an integer .* not "0"/],
  ["heat.ts --steps 1.5", /--steps must be an integer .* not "1.5"/],
  ["heat.ts --sync invalid", /--sync must be fence, pscw or notify, not "invalid"/],
  ["heat.ts --unknown", /--unknown/],
  ["kmers.ts genome.fasta --length 32", /--length can be at most 31, not 32/],
];

function runExample(command, ranks, launcher) {
  const [name, ...args] = command.split(" ");
  return runJob(new URL(name, EXAMPLES_DIRECTORY), { ranks, args, launcher });
}

/** Defines the tests for the mpi engine if `launcher` is given, and otherwise for the threads engine. */
export function defineProgramTests(launcher) {
  for (const [command, rankCounts, stdoutPattern] of PROGRAM_CASES) {
    for (const ranks of rankCounts) {
      test(`${command} (${ranks} ${ranks === 1 ? "rank" : "ranks"})`, async () => {
        const { code, stdout, stderr } = await runExample(command, ranks, launcher);
        assert.equal(code, 0, stderr);
        assert.match(stdout, stdoutPattern);
      });
    }
  }

  // Every usage error ends the job with the same barrier and exit, so one case covers the mpi engine.
  for (const [command, stderrPattern] of launcher ? USAGE_ERROR_CASES.slice(0, 1) : USAGE_ERROR_CASES) {
    test(`${command} fails and prints the usage once`, async () => {
      const { code, stdout, stderr } = await runExample(command, 2, launcher);
      assert.notEqual(code, 0);
      assert.equal(stdout, "");
      assert.match(stderr, stderrPattern);
      assert.equal(stderr.match(/usage: /g)?.length, 1, stderr);
    });
  }
}
