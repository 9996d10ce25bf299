// Runs the examples on the threads engine.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { decode } from "fast-png";
import { runJob } from "../../support/job.js";
import { createProject } from "../../support/project.js";
import { defineInputFileTests } from "./input-files.js";
import { defineProgramTests, EXAMPLES_DIRECTORY, PROGRAM_CASES } from "./programs.js";

defineProgramTests();
defineInputFileTests();

test("heat.ts writes its result as a PNG image", async (t) => {
  const path = join(createProject(t, {}).directory, "images/plate.png");
  const args = ["--size", "50", "--steps", "5", "--sync", "fence", "--png", path];
  const { code, stderr } = await runJob(new URL("heat.ts", EXAMPLES_DIRECTORY), { ranks: 2, args });
  assert.equal(code, 0, stderr);
  const { width, height, data } = decode(readFileSync(path));
  assert.deepEqual([width, height], [50, 50]);
  const getColor = (row, column) => [...data.subarray(3 * (50 * row + column)).subarray(0, 3)];
  // The center of a hot square is nearly white, and the center of a cold square is dark red.
  assert.ok(Math.min(...getColor(15, 25)) > 200, `${getColor(15, 25)}`);
  assert.deepEqual(getColor(25, 25).map(Math.sign), [1, 0, 0]);
});

test("every example has a test", () => {
  // input-files.js runs kmers.ts, and service.test.js runs service.ts.
  const tested = new Set([...PROGRAM_CASES.map(([command]) => command.split(" ")[0]), "kmers.ts", "service.ts"]);
  const programs = readdirSync(EXAMPLES_DIRECTORY).filter((file) => file.endsWith(".ts"));
  assert.deepEqual([...tested].sort(), programs.sort());
});
