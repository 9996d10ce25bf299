// `npm run mutation`: builds each mutant of patches.js, and fails unless the random programs detect its bug.
import assert from "node:assert/strict";
import { test } from "node:test";
import { createJitterBuild } from "./jitter-build.js";
import { createCliRunner } from "./job-runners.js";
import { MUTANTS } from "./patches.js";
import { describeFailure, searchForFailure } from "./search.js";

for (const [bug, patches] of Object.entries(MUTANTS)) {
  test(`random programs detect ${bug}`, async (t) => {
    const runJob = createCliRunner(await createJitterBuild("mutant", patches));
    const options = { seed: Number(process.env.SEED ?? 1), seconds: 120, shrinkSeconds: 10 };
    const { programCount, failure } = await searchForFailure(runJob, options);
    assert.ok(failure, `the mutant survived ${programCount} programs`);
    // Any other error, such as a ReferenceError, means that the patch itself is broken.
    assert.match(failure.original.report, /AssertionError|expected ERR_BUFFER, got|ERR_DEADLOCK|timed out/);
    t.diagnostic(`after ${programCount} programs: ${describeFailure(failure, "jitter").split("\nTo reproduce")[0]}`);
  });
}
