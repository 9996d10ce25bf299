// Checks that a long-running host application leaks no memory, whether its jobs succeed or fail.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { MATRIX, SMALL_HEAP } from "../../runtime/failures/matrix.js";
import { splitLines } from "../../support/project.js";
import { assertNoMemoryGrowth } from "../resident-memory.js";

const skip = "TOPIC" in process.env;

async function runHost(file, args, env = {}) {
  const options = { timeout: 1_200_000, env: { ...process.env, ...env } };
  const path = fileURLToPath(new URL(file, import.meta.url));
  return splitLines((await promisify(execFile)(process.execPath, [path, ...args], options)).stdout).map(JSON.parse);
}

for (const [api, jobCount] of [
  ["pool", 10_000],
  ["launch", 1000],
]) {
  test(`${jobCount} jobs under ${api} leak no memory`, { skip }, async (t) => {
    assertNoMemoryGrowth(await runHost("./host.js", [api, `${jobCount}`]), (line) => t.diagnostic(line));
  });

  test(`every fault three times under ${api} leaks no memory`, { skip }, async (t) => {
    const cases = [MATRIX, MATRIX, MATRIX].flat();
    const outcomes = await runHost("../../runtime/failures/host.js", [api, JSON.stringify(cases)], SMALL_HEAP);
    for (const { next } of outcomes) assert.deepEqual(next, [6, 6, 6]);
    const samples = outcomes.filter((_, i) => i % 18 === 17).map(({ residentMiB }) => residentMiB);
    assertNoMemoryGrowth(samples, (line) => t.diagnostic(line));
  });
}
