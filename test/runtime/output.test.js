// Tests that the ranks' output arrives unchanged, in order and in bounded memory.
import assert from "node:assert/strict";
import { once } from "node:events";
import { describe, test } from "node:test";
import { startProcess } from "../support/job.js";
import { createLocalLauncher, forEachLibrary } from "../support/mpi-libraries.js";
import { CLI, createProject, INDEX, splitLines } from "../support/project.js";

const PRELUDE = 'import { isRankMain, thread, world } from "mpi4ts"; const { rank, size } = world;\n';
const getCommandArgs = (...flags) => [CLI, "-n", "3", ...flags, "main.ts"];
const HOSTS = {
  "the command": getCommandArgs(),
  launch: ["launch.mjs"],
  "a pool": ["pool.mjs"],
};

/** Starts Node with `args` in a project whose ranks run `body`. Its stdout is decoded as latin1, which keeps bytes. */
function startRanks(t, body, args, { redirection = "", files, launcher } = {}) {
  const { directory } = createProject(t, {
    "ranks.ts": `${PRELUDE}export default function run(arg) { ${body} }`,
    "main.ts": 'import run from "./ranks.ts"; run();',
    "launch.mjs": `import { launch } from "${INDEX}"; await launch("ranks.ts", { ranks: 3 }); process.exit();`,
    "pool.mjs": `import { pool } from "${INDEX}"; await pool("ranks.ts", { ranks: 3 }).run(); process.exit();`,
    ...files,
  });
  const prefix = launcher ? [...launcher.argv, "-n", "1"] : [];
  const argv = ["sh", "-c", `exec "$@" ${redirection}`, "sh", ...prefix, process.execPath, ...args];
  const job = startProcess(argv, { cwd: directory, env: launcher?.env, timeout: 60 });
  job.child.stdout.setEncoding("latin1");
  return job;
}

/** Compares long strings without printing them. */
function assertSameText(actual, expected) {
  if (actual === expected) return;
  let index = 0;
  while (actual[index] === expected[index]) index++;
  assert.fail(`at byte ${index}: ${JSON.stringify([actual, expected].map((text) => text.slice(index, index + 20)))}`);
}

// The larger writes exceed a pipe's capacity, so the streams have to queue them.
const LENGTHS = [1, 3, 300_000, 2, 70_000, 1, 1_200_000, 5, 400_000];
const WRITE_IN_TURNS = `const writeTurn = (turn) => {
    const stream = turn % 2 === 0 ? process.stderr : process.stdout;
    stream.write(Buffer.alloc(${JSON.stringify(LENGTHS)}[turn], Uint8Array.of(0xf0 + turn, 10, 0)));
  };
  if (!isRankMain) return writeTurn(arg);
  for (let turn = 0; turn < ${LENGTHS.length}; turn++) {
    if (turn % size === rank) turn === 3 ? thread(import.meta.url, turn).wait() : writeTurn(turn);
    world.barrier();
  }`;
const TURNS = LENGTHS.map((length, turn) => Buffer.alloc(length, Uint8Array.of(0xf0 + turn, 10, 0)).toString("latin1"));

describe("output", { concurrency: 2 }, () => {
  for (const [host, args] of Object.entries(HOSTS)) {
    test(`${host} preserves synchronized binary writes of ranks and threads to one file`, async (t) => {
      const { code, stdout } = await startRanks(t, WRITE_IN_TURNS, args, { redirection: "2>&1" }).ended;
      assertSameText(stdout, TURNS.join(""));
      assert.equal(code, 0);
    });
  }

  test("concurrent lines of ranks and of the host do not mix, even if they exceed the ring", async (t) => {
    const body = `world.barrier();
      for (const length of [1, 70_000, 2_500_000, 9, 1_100_000]) console.log(String(rank).repeat(length));
      for (let line = 0; line < 500; line++) {
        process.stdout.cork();
        for (const part of [rank, rank, "\\n"]) process.stdout.write(String(part));
        process.stdout.uncork();
      }`;
    const host = `import { launch } from "${INDEX}";
      setInterval(() => console.log("h"), 1).unref();
      await launch("ranks.ts", { ranks: 3 });`;
    const { stdout } = await startRanks(t, body, ["host.mjs"], { files: { "host.mjs": host } }).ended;
    const lines = splitLines(stdout).filter((line) => line !== "h");
    for (const line of lines) assertSameText(line, line[0].repeat(line.length));
    for (const rank of ["0", "1", "2"]) {
      const lengths = lines.filter((line) => line[0] === rank).map((line) => line.length);
      assert.deepEqual(lengths, [1, 70_000, 2_500_000, 9, 1_100_000, ...Array(500).fill(2)]);
    }
  });

  test("under plain node, the writes of the main thread and of threads are ordered and do not mix", async (t) => {
    const program = `import { isRankMain, thread, waitAll } from "${INDEX}";
      export default function writeLines(letter) {
        for (let line = 0; line < 4; line++) console.log(letter.repeat(500_000));
      }
      if (isRankMain) {
        writeLines("a");
        const requests = ["b", "c"].map((letter) => thread(import.meta.url, letter));
        writeLines("d");
        waitAll(requests);
        console.log("e");
      }`;
    const { code, stdout } = await startRanks(t, "", ["plain.mjs"], { files: { "plain.mjs": program } }).ended;
    const lines = splitLines(stdout);
    for (const line of lines.slice(0, -1)) assertSameText(line, line[0].repeat(500_000));
    assert.match(lines.map((line) => line[0]).join(""), /^aaaa[bcd]{12}e$/);
    assert.equal(code, 0);
  });

  for (const flags of [[], ["--tag-output"]]) {
    test(`a line is streamed before it ends, and its writer blocks for the reader [${flags}]`, async (t) => {
      const body = `if (rank !== 0) return;
        for (let count = 0; count < 256; count++) process.stdout.write("x".repeat(1 << 16));
        console.error("written");`;
      const { child, ended } = startRanks(t, body, getCommandArgs(...flags));
      let byteCount = 0;
      child.stdout.on("data", (text) => {
        byteCount += text.length;
      });
      await once(child.stderr, "data");
      assert.ok(byteCount > 12 << 20, `the writer finished after ${byteCount} of ${16 << 20} bytes had been read`);
      assertSameText((await ended).stdout, (flags.length === 0 ? "" : "[0] ") + "x".repeat(16 << 20));
    });
  }

  test("with --tag-output, a long line that another rank interrupts continues under its tag", async (t) => {
    const body = `if (rank === 0) process.stdout.write("a".repeat(70_000));
      world.barrier();
      if (rank === 1) process.stderr.write(Uint8Array.of(0xff, 10, 10));
      world.barrier();
      if (rank === 0) process.stdout.write("c\\nd");`;
    const { stdout } = await startRanks(t, body, getCommandArgs("--tag-output"), { redirection: "2>&1" }).ended;
    assertSameText(stdout, `[0] ${"a".repeat(70_000)}\n[1] \xff\n[1] \n[0] c\n[0] d`);
  });

  const WRITE_AND_FAIL = 'if (rank === 1) { process.stdout.write("x".repeat(900_000)); throw new Error("oops"); }';

  test("a failure report follows the output, on a new line", async (t) => {
    const { stdout } = await startRanks(t, WRITE_AND_FAIL, getCommandArgs(), { redirection: "2>&1" }).ended;
    assertSameText(stdout.slice(0, 900_022), `${"x".repeat(900_000)}\nmpi4ts: rank 1 failed`);
  });

  test("a host that dies of a rank's error has written that rank's output", async (t) => {
    const { code, stdout } = await startRanks(t, WRITE_AND_FAIL, HOSTS.launch).ended;
    assertSameText(stdout, "x".repeat(900_000));
    assert.equal(code, 1);
  });
});

forEachLibrary((library) => {
  test("a process's bytes are unchanged under mpiexec", async (t) => {
    const body = 'process.stdout.write(Uint8Array.of(0xff, 10, 0)); process.stderr.write("no newline");';
    const { ended } = startRanks(t, body, [CLI, "main.ts"], { launcher: createLocalLauncher(library) });
    assert.deepEqual(await ended, { code: 0, stdout: "\xff\n\0", stderr: "no newline" });
  });
});
