// Runs the mpi engine with element counts that do not fit the C int of the MPI interface.
import assert from "node:assert/strict";
import { test } from "node:test";
import { runJob } from "../support/job.js";
import { createLocalLauncher, forEachLibrary } from "../support/mpi-libraries.js";

forEachLibrary((library) => {
  test("element counts above 2^31 are supported", async () => {
    const options = { ranks: 2, launcher: createLocalLauncher(library), timeout: 600 };
    const { code, stderr } = await runJob(new URL("../engines/mpi/long-counts.ts", import.meta.url), options);
    assert.deepEqual([code, stderr], [0, ""]);
  });
});
