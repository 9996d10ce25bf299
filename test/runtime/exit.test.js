// Tests that a rank's pending operations reach their peers when the rank ends, on both engines.
import assert from "node:assert/strict";
import { test } from "node:test";
import { runJob } from "../support/job.js";
import { createLocalLauncher, forEachLibrary } from "../support/mpi-libraries.js";

const PROGRAM = new URL("./exit/pending-operations.ts", import.meta.url);

function testPendingOperations(ending, launcher) {
  test(`pending operations reach the peer after a rank's ${ending}`, async () => {
    const result = await runJob(PROGRAM, { ranks: 2, args: [ending], launcher });
    assert.deepEqual(result, { code: 0, stdout: "received\n", stderr: "" });
  });
}

testPendingOperations("return");
testPendingOperations("exit");
forEachLibrary((library) => testPendingOperations("exit", createLocalLauncher(library)));
