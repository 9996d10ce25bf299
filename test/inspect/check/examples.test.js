// The examples are correct programs, so `--check` must accept them.
import assert from "node:assert/strict";
import { globSync } from "node:fs";
import { describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import { runJob } from "../../support/job.js";

const EXAMPLES_DIRECTORY = new URL("../../../examples/", import.meta.url);
const FASTA_PATH = fileURLToPath(new URL("../../package/examples/small.fasta", import.meta.url));
const SHORT_RUN_ARGS = {
  "heat.ts": ["--size", "200", "--steps", "21"],
  "sparse-reduction.ts": ["--rounds", "10"],
  "wavefront.ts": ["--steps", "2000"],
  "kmers.ts": [FASTA_PATH, "--length", "3"],
};

describe("--check reports no error", { concurrency: 2 }, () => {
  // service.ts does not terminate.
  for (const name of globSync("*.ts", { cwd: EXAMPLES_DIRECTORY, exclude: ["service.ts"] }).sort()) {
    test(`in ${name}`, async () => {
      const options = { ranks: 4, args: SHORT_RUN_ARGS[name], flags: ["--check"] };
      const { code, stderr } = await runJob(new URL(name, EXAMPLES_DIRECTORY), options);
      assert.equal(code, 0, stderr);
    });
  }
});
