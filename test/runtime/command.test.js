// Tests the mpi4ts command: options, standard streams, signals and exit codes.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { describe, test } from "node:test";
import { CLI, createProject, splitLines } from "../support/project.js";

const PRELUDE = 'import { abort, world } from "mpi4ts"; const { rank } = world;\n';
const BLOCK_FOREVER = "world.recv(new Int8Array(1));";
const SPIN_FOREVER = "for (;;);";
const linuxOnly = { skip: process.platform !== "linux" && "the test reads /proc" };

/** Runs PRELUDE + `body` as main.ts, with `args` as the options of the command. */
function runProgram(t, body, args, options) {
  return createProject(t, { "main.ts": PRELUDE + body }).mpi4ts([...args, "main.ts"], options);
}

describe("the mpi4ts command", { concurrency: 2 }, () => {
  test("options precede the program, and later arguments are passed to the program", async (t) => {
    const { mpi4ts } = createProject(t, {
      "main.ts": `${PRELUDE}if (!rank) console.log(world.size, ...process.argv.slice(2));`,
    });
    assert.equal((await mpi4ts(["-np", "3", "main.ts", "-np", "--help", "a b"])).stdout, "3 -np --help a b\n");
    assert.equal((await mpi4ts(["--timeout", "50", "-n", "2", "main.ts"])).stdout, "2\n");
    const rankCount = Number((await mpi4ts(["main.ts"])).stdout);
    assert.ok(rankCount >= 1 && rankCount <= availableParallelism(), `${rankCount} ranks by default`);
  });

  test("--help lists the options, and --version prints the package version", async (t) => {
    const { mpi4ts } = createProject(t, {});
    const { version } = JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8"));
    assert.equal((await mpi4ts(["--version"])).stdout, `${version}\n`);
    assert.match((await mpi4ts(["--help"])).stdout, /--tag-output[\s\S]*--timeout/);
  });

  test("an invalid command line is rejected with its cause", async (t) => {
    const { mpi4ts } = createProject(t, { "main.ts": "console.log('ran');" });
    for (const [args, expectedError] of [
      [["-n", "0", "main.ts"], /from 1 to 1024/],
      [["-n", "2.5", "main.ts"], /from 1 to 1024/],
      [["-n", "100000", "main.ts"], /from 1 to 1024/],
      [["--timeout", "soon", "main.ts"], /number of seconds/],
      [["--tag", "main.ts"], /unknown option/],
      [["mian.ts"], /no file .*mian\.ts/],
      [[], /program/],
    ]) {
      const { code, stdout, stderr } = await mpi4ts(args);
      assert.deepEqual([code, stdout], [1, ""], args.join(" "));
      assert.match(stderr, expectedError);
    }
  });

  test("only rank 0 receives stdin", async (t) => {
    const body =
      'let text = ""; for await (const chunk of process.stdin) text += chunk; console.log(rank, text.length);';
    const { stdout } = await runProgram(t, body, ["-n", "3"], { input: "x".repeat(300_000) });
    assert.deepEqual(splitLines(stdout).sort(), ["0 300000", "1 0", "2 0"]);
  });

  test("the command leaves stdin in blocking mode, as readFileSync(0) requires", linuxOnly, async (t) => {
    const body = `import { constants, readFileSync } from "node:fs";
      const [, octalFlags] = /^flags:\\s*(\\d+)$/m.exec(readFileSync("/proc/self/fdinfo/0", "utf8"));
      console.log("O_NONBLOCK:", (Number.parseInt(octalFlags, 8) & constants.O_NONBLOCK) !== 0);`;
    assert.deepEqual(await runProgram(t, body, ["-n", "1"]), { code: 0, stdout: "O_NONBLOCK: false\n", stderr: "" });
  });

  test("a prompt is flushed before stdin is read, and an open stdin does not keep the job alive", async (t) => {
    const main = `${PRELUDE}import { createInterface } from "node:readline/promises";
    if (!rank) {
      const reader = createInterface({ input: process.stdin, output: process.stdout });
      console.log("got", await reader.question("size? "));
      reader.close();
    }`;
    const {
      child,
      waitForOutput: printed,
      ended,
    } = createProject(t, { "main.ts": main }).start([CLI, "-n", "2", "main.ts"]);
    await printed("size? ");
    child.stdin.write("12\n");
    assert.deepEqual(await ended, { code: 0, stdout: "size? got 12\n", stderr: "" });
  });

  test("with --tag-output, lines written in fragments are not interleaved, reordered or lost", async (t) => {
    const body = `for (let i = 0; i < 3000; i++) for (const part of [rank, " ", i, " ", "é".repeat(i % 700), "\\n"]) process.stdout.write(String(part));
    if (!rank) console.error("x".repeat(3_000_000));`;
    const { stdout, stderr } = await runProgram(t, body, ["-n", "4", "--tag-output"]);
    for (const rank of [0, 1, 2, 3]) {
      const rankLines = splitLines(stdout).filter((line) => line.startsWith(`[${rank}] `));
      const expected = Array.from({ length: 3000 }, (_, i) => `[${rank}] ${rank} ${i} ${"é".repeat(i % 700)}`);
      assert.deepEqual(rankLines, expected);
    }
    assert.equal(stderr, `[0] ${"x".repeat(3_000_000)}\n`);
  });

  test("output that barriers order across ranks appears in that order", async (t) => {
    const body = "for (let i = 0; i < 400; i++) { if (i % 4 === rank) console.log(i); world.barrier(); }";
    const { stdout } = await runProgram(t, body, ["-n", "4"]);
    assert.deepEqual(splitLines(stdout).map(Number), [...Array(400).keys()]);
  });

  for (const [signal, expectedCode] of [
    ["SIGINT", 130],
    ["SIGTERM", 143],
  ]) {
    test(`output of a blocked or spinning rank is flushed, and ${signal} terminates the job`, async (t) => {
      const main = `${PRELUDE}console.log("a"); console.log("b", rank); if (rank) ${BLOCK_FOREVER} ${SPIN_FOREVER}`;
      const {
        child,
        waitForOutput: printed,
        ended,
      } = createProject(t, { "main.ts": main }).start([CLI, "-n", "2", "main.ts"]);
      await Promise.all([printed("b 0\n"), printed("b 1\n")]);
      child.kill(signal);
      const result = await ended;
      assert.equal(result.code, expectedCode);
      assert.match(result.stderr, new RegExp(`interrupted by ${signal}[\\s\\S]*ranks? 0(-1)?: is running`));
    });
  }

  for (const [failure, statement, expectedCode, expectedError] of [
    ["an error", 'throw new RangeError("oops");', 1, /rank 1 failed: RangeError: oops\n.*main\.ts:3:/],
    ["a thrown string", 'throw "oops";', 1, /rank 1 failed: 'oops'/],
    ["an unhandled rejection", 'Promise.reject(new Error("oops"));', 1, /rank 1 failed: Error: oops/],
    ["an error in a timer", 'setTimeout(() => { throw new Error("oops"); });', 1, /rank 1 failed: Error: oops/],
    [
      "a stack overflow",
      "const recurse = () => 1 + recurse(); recurse();",
      1,
      /rank 1 failed: RangeError: Maximum call stack/,
    ],
    ["process.exit", "process.exit(7);", 7, /rank 1 exited with code 7/],
    ["process.exitCode", "process.exitCode = 9;", 9, /rank 1 exited with code 9/],
    ["abort", 'abort(5, "no input");', 5, /rank 1: abort with exit code 5: no input/],
    ["abort(0)", "abort(0);", 1, /rank 1: abort/],
    [
      "an invalid argument",
      "world.send([1], 0);",
      1,
      /^MpiError \[ERR_BUFFER\]: rank 1: send: the buffer must be .*\n.*main\.ts:3:/,
    ],
    ["an unsettled top-level await", "await new Promise(() => {});", 1, /rank 1: .*nothing can settle/],
  ]) {
    test(`${failure} terminates the job, names the rank and loses no output`, async (t) => {
      const body = `world.barrier(); if (rank === 0) ${SPIN_FOREVER} if (rank === 2) ${BLOCK_FOREVER} process.stdout.write("one\\ntwo\\nlast");\n${statement}`;
      const result = await runProgram(t, body, ["-n", "3"]);
      assert.deepEqual([result.code, result.stdout], [expectedCode, "one\ntwo\nlast"]);
      assert.match(result.stderr, expectedError);
    });
  }

  test("an error is reported although `using` blocks in the collective free of a window", async (t) => {
    const body = 'using win = world.allocateWindow(Int8Array, 1); if (rank) throw new Error("oops"); world.barrier();';
    const { code, stderr } = await runProgram(t, body, ["-n", "2"]);
    assert.equal(code, 1);
    assert.match(stderr, /rank 1 failed: Error: oops/);
  });

  test("a rank blocked in a system call does not keep a failed job alive", async (t) => {
    const main = `${PRELUDE}import { readFileSync } from "node:fs"; world.barrier(); if (rank) throw new Error("oops"); readFileSync(0);`;
    const { code, stderr } = await createProject(t, { "main.ts": main }).start([CLI, "-n", "2", "main.ts"]).ended;
    assert.equal(code, 1);
    assert.match(stderr, /oops/);
  });

  test("process.exit(0) terminates only the calling rank", async (t) => {
    const body = 'if (!rank) { world.sendObject("bye", 1); process.exit(0); } console.log(world.recvObject().value);';
    assert.deepEqual(await runProgram(t, body, ["-n", "2"]), { code: 0, stdout: "bye\n", stderr: "" });
  });

  test("--timeout terminates a job that exceeds it", async (t) => {
    const { code, stderr } = await runProgram(t, SPIN_FOREVER, ["-n", "2", "--timeout", "0.5"]);
    assert.equal(code, 124);
    assert.match(stderr, /timed out after 0.5 s/);
  });

  test("a closed stdout pipe terminates the job with exit code 141 and no message", async (t) => {
    const {
      child,
      waitForOutput: printed,
      ended,
    } = createProject(t, { "main.ts": "for (;;) console.log('y');" }).start([CLI, "main.ts"]);
    await printed("y\n");
    child.stdout.destroy();
    const { code, stderr } = await ended;
    assert.deepEqual([code, stderr], [141, ""]);
  });

  test("a job leaves no temporary file, whether it fails or not", async (t) => {
    const { directory, mpi4ts } = createProject(t, { "good.ts": "", "bad.ts": "throw 1;", "tmp/existing": "" });
    for (const name of ["good.ts", "bad.ts"])
      await mpi4ts(["-n", "2", name], { env: { TMPDIR: join(directory, "tmp") } });
    assert.deepEqual(readdirSync(join(directory, "tmp")), ["existing"]);
  });
});
