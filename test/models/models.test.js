// Verifies the Promela models exhaustively with spin. A model's opening comment lists its additional cases, as macro
// definitions: "holds with A=1", and "broken by B: <the error that spin must report>".
import assert from "node:assert/strict";
import { execFile, spawnSync } from "node:child_process";
import { globSync, mkdtempDisposableSync, readFileSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { describe, test } from "node:test";
import { promisify } from "node:util";

const COMMAND_TIMEOUT_MS = 120_000;
/** With 14 million states, the only search that repays an optimizing compile and a larger hash table. */
const LARGEST_MODEL = "threads-lock.pml";
const skip = !process.env.CI && spawnSync("spin", ["-V"]).error !== undefined && "needs apt-get install spin gcc";

/** Generates, compiles and runs the verifier of `model` with `macros` defined. Returns the verifier's report. */
async function runVerifier(model, macros) {
  using directory = mkdtempDisposableSync(join(tmpdir(), "mpi4ts-model-"));
  const runCommand = (command, ...args) =>
    promisify(execFile)(command, args, { cwd: directory.path, timeout: COMMAND_TIMEOUT_MS });
  const isLarge = model === LARGEST_MODEL && macros.length === 0;
  await runCommand("spin", "-a", ...macros.map((macro) => `-D${macro}`), join(import.meta.dirname, model));
  await runCommand("gcc", "-w", isLarge ? "-O1" : "-O0", "-DSAFETY", "-DMEMLIM=2048", "-o", "pan", "pan.c");
  return (await runCommand("./pan", "-n", "-m100000", isLarge ? "-w25" : "-w22")).stdout;
}

function defineModelTests(model) {
  const source = readFileSync(join(import.meta.dirname, model), "utf8");
  for (const [, macros] of [[], ...source.matchAll(/holds with (.*)/g)]) {
    const isCiOnly = !process.env.CI && model === LARGEST_MODEL && !macros;
    test(`${model} holds${macros ? ` with ${macros}` : ""}`, {
      skip: skip || (isCiOnly && "runs in CI"),
    }, async (t) => {
      const report = await runVerifier(model, macros?.split(" ") ?? []);
      assert.match(report, /errors: 0/);
      assert.doesNotMatch(report, /Search not completed|depth too small|MEMLIM/);
      t.diagnostic(`${/(\S+) states, stored/.exec(report)[1]} states`);
    });
  }
  for (const [, macros, expectedError] of source.matchAll(/broken by (.*): ([a-z ]*[a-z])/g)) {
    test(`${model} is broken by ${macros}`, { skip }, async () => {
      assert.match(await runVerifier(model, macros.split(" ")), new RegExp(`pan:1: ${expectedError}`));
    });
  }
}

// A verifier is single-threaded. The largest starts first, so that the others run in parallel with it.
describe("Promela models", { concurrency: Math.min(4, availableParallelism()) }, () => {
  const models = globSync("*.pml", { cwd: import.meta.dirname }).sort();
  for (const model of new Set([LARGEST_MODEL, ...models])) defineModelTests(model);
});
