// Checks, without building, that every patch still matches the source. `npm test` does not build the mutants, so a
// stale mutant would otherwise go unnoticed.
import assert from "node:assert/strict";
import { test } from "node:test";
import { applyPatches } from "./apply-patches.js";
import { JITTER_PATCHES, MUTANTS } from "./patches.js";

test("every patch of the jitter build applies exactly once", () => {
  applyPatches(JITTER_PATCHES);
});

for (const [bug, patches] of Object.entries(MUTANTS)) {
  test(`every patch applies exactly once for the mutant with ${bug}`, () => {
    assert.notDeepEqual(applyPatches([...JITTER_PATCHES, ...patches]), applyPatches(JITTER_PATCHES));
  });
}

test("a patch whose search text is missing or ambiguous is rejected", () => {
  const [[file]] = JITTER_PATCHES;
  assert.throws(() => applyPatches([[file, "text that is not in the source", ""]]), /has 0 occurrences/);
  assert.throws(() => applyPatches([[file, ";", ""]]), /has [1-9]\d* occurrences/);
});
