// Tests the progress bar of `farm`.
import assert from "node:assert/strict";
import { test } from "node:test";
import { createProject } from "../support/project.js";

/** Makes the command's stderr report that it is a terminal. The ranks inherit these properties. */
const MOCK_TTY = "Object.assign(process.stderr, { isTTY: true, columns: 80, getColorDepth: () => 1 });";

function createProgram(options) {
  return `
    import { world } from "mpi4ts";
    import { farm } from "mpi4ts/tools";
    const results = farm(world, 40, (index) => index, ${options});
    if (results) console.log(results.length);`;
}

for (const [name, options, preload, stderrPattern] of [
  ["draws a bar on a terminal", "{ progress: true }", MOCK_TTY, / 0\/40.*100%.* 40\/40.*\n$/s],
  ["draws no bar by default", "{}", MOCK_TTY, /^$/],
  ["draws no bar if stderr is a pipe", "{ progress: true }", "", /^$/],
]) {
  test(`farm ${name}`, async (t) => {
    const { mpi4ts } = createProject(t, { "farm.ts": createProgram(options), "preload.cjs": preload });
    const env = { NODE_OPTIONS: "--require ./preload.cjs" };
    const { code, stdout, stderr } = await mpi4ts(["-n", "2", "farm.ts"], { env });
    assert.deepEqual({ code, stdout }, { code: 0, stdout: "40\n" });
    assert.match(stderr, stderrPattern);
  });
}
