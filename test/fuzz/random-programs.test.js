// Runs random programs for a minute in CI, and for a fifth of that elsewhere. `npm run soak` runs them for longer.
import assert from "node:assert/strict";
import { test } from "node:test";
import { forEachLibrary } from "../support/mpi-libraries.js";
import { createJobRunner } from "./job-runners.js";
import { describeFailure, searchForFailure } from "./search.js";
import { shrinkFailure } from "./shrink.js";

const seed = Number(process.env.SEED ?? 1);

function defineEngineTest(engine, secondsInCi) {
  test(`random programs agree with the serial model on ${engine}`, async (t) => {
    const seconds = process.env.CI ? secondsInCi : secondsInCi / 5;
    const { programCount, failure } = await searchForFailure(await createJobRunner(engine), { seed, seconds });
    if (failure) assert.fail(describeFailure(failure, engine));
    t.diagnostic(`${programCount} programs`);
  });
}

defineEngineTest("jitter", 25);
defineEngineTest("threads", 15);
forEachLibrary(({ name }) => defineEngineTest(name, 10));

test("shrinking keeps only the steps and ranks that a failure depends on", async () => {
  const createStep = (id) => ({ id, scale: 3, overlap: 2 });
  const steps = [
    createStep(0),
    createStep(1),
    { ...createStep(2), inner: [createStep(3), createStep(4)] },
    createStep(5),
  ];
  const collectIds = (list) => list.flatMap(({ id, inner = [] }) => [id, ...collectIds(inner)]);
  const isFailing = ({ ranks, program }) => ranks >= 3 && [1, 4].every((id) => collectIds(program.steps).includes(id));
  const { testCase } = await shrinkFailure(
    { testCase: { ranks: 8, initialCount: -4, program: { steps } } },
    isFailing,
    60,
  );
  assert.deepEqual([testCase.ranks, testCase.initialCount, collectIds(testCase.program.steps)], [3, 0, [1, 4]]);
  assert.ok(testCase.program.steps.every(({ scale }) => scale === 0));
});
