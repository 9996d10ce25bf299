// Runs the examples on the mpi engine, with each MPI library.
import assert from "node:assert/strict";
import { test } from "node:test";
import { runJob } from "../../support/job.js";
import { createLocalLauncher, forEachLibrary } from "../../support/mpi-libraries.js";
import { defineInputFileTests } from "./input-files.js";
import { defineProgramTests } from "./programs.js";

forEachLibrary((library) => {
  const launcher = createLocalLauncher(library);
  test("the launcher selects the mpi engine", async () => {
    const { stdout, stderr } = await runJob(new URL("./print-engine.ts", import.meta.url), { launcher });
    assert.equal(stdout, "mpi\n", stderr);
  });
  defineProgramTests(launcher);
  // Reading the files does not depend on the library.
  if (process.env.CI && library.name === "mpich") defineInputFileTests(launcher);
});
