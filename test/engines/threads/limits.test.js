// Tests that each limit of docs/limits.md can be reached, and that exceeding it gives a clear error.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { CLI, createProject, INDEX } from "../../support/project.js";
import { defineSuite } from "../../support/suite.js";

await defineSuite(new URL("./limits/", import.meta.url), { timeout: 60 });

const PRELUDE = 'import { alloc, world } from "mpi4ts"; const peer = 1 - world.rank;\n';
const KIB_PER_GIB = 2 ** 20;

/** Runs `body` on 2 ranks with a simulated container limit of 256 MiB: setting a real one needs privileges. */
function runWithMemoryLimit(t, body) {
  const { directory, mpi4ts } = createProject(t, {
    "memory-limit.cjs": "process.constrainedMemory = () => 256 * 2 ** 20;",
    "main.ts": PRELUDE + body,
  });
  const env = { NODE_OPTIONS: `--require ${JSON.stringify(join(directory, "memory-limit.cjs"))}` };
  return mpi4ts(["-n", "2", "main.ts"], { env });
}

for (const [resource, statement] of [
  ["communicators", "world.dup().barrier();"],
  ["windows", "world.allocateWindow(Int8Array, 1);"],
  ["unreceived messages", "world.isend(new Int8Array(1000), peer);"],
  ["persistent collectives", "world.barrierInit().run();"],
  ["arrays", "(globalThis.retained ??= []).push(alloc(Int8Array, 2 ** 24));"],
]) {
  test(`under a memory limit, creating ${resource} in an endless loop throws ERR_NO_MEM`, async (t) => {
    const { code, stderr } = await runWithMemoryLimit(t, `for (;;) ${statement}`);
    assert.equal(code, 1);
    assert.match(
      stderr,
      /^MpiError \[ERR_NO_MEM\]: rank \d: .*(MiB for|of the machine's|failed to allocate an array).*\n.*main\.ts/,
    );
  });
}

test("under a memory limit, a job continues after an allocation fails", async (t) => {
  const body = `try { world.allocateWindow(Int8Array, world.rank * 2 ** 29); } catch (error) { console.log(error.code); }
    using win = world.allocateWindow(Int8Array, 2 ** 26);`;
  assert.deepEqual(await runWithMemoryLimit(t, body), { code: 0, stdout: "ERR_NO_MEM\nERR_NO_MEM\n", stderr: "" });
});

const ULIMIT_PROGRAMS = {
  "main.ts": `${PRELUDE}const sum = world.allreduce(1, "sum"); if (world.rank === 0) console.log(sum);`,
  "job.ts": `import { world } from "mpi4ts"; export default () => world.size;`,
  "host.mjs": `import { launch, pool } from "${INDEX}";
    const report = (results) => results.then(([size]) => size, (error) => error.code).then(console.log);
    await report(launch("job.ts", { ranks: 64 }));
    await using oversized = pool("job.ts", { ranks: 64 });
    await report(oversized.run());
    await report(launch("job.ts", { ranks: 2 }));`,
  "sleep.ts": "export default () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);",
  "threads.ts": `import { thread } from "mpi4ts";
    await Promise.all(Array.from({ length: 64 }, () => thread(new URL("./sleep.ts", import.meta.url))));`,
  "objects.ts": "for (let list; ; ) list = { next: list, values: new Array(1000).fill(0) };",
};

/** Runs node with `args` under `ulimit <option>` of `limitGiB`. */
function runWithUlimit(t, option, limitGiB, args) {
  const { directory } = createProject(t, ULIMIT_PROGRAMS);
  const script = `ulimit ${option} ${limitGiB * KIB_PER_GIB} && exec "$@"`;
  const options = { cwd: directory, encoding: "utf8", timeout: 60_000, killSignal: "SIGKILL" };
  return spawnSync("bash", ["-c", script, "bash", process.execPath, ...args], options);
}

const linuxOnly = { skip: process.platform !== "linux" && "only Linux enforces these limits" };

for (const [option, limitGiB, ranks] of [
  ["-v", 4, 4],
  ["-v", 8, 16],
  ["-d", 1, 2],
]) {
  test(`under ulimit ${option} of ${limitGiB} GiB, ${ranks} ranks run`, linuxOnly, (t) => {
    const { status, stdout, stderr } = runWithUlimit(t, option, limitGiB, [CLI, "-n", `${ranks}`, "main.ts"]);
    assert.deepEqual([status, stdout, stderr], [0, `${ranks}\n`, ""]);
  });
}

for (const [subject, option, limitGiB, args, expectedMessage] of [
  ["a job", "-v", 4, ["-n", "64", "main.ts"], "cannot start a job of 64 ranks"],
  ["a job", "-d", 1, ["-n", "64", "main.ts"], "cannot start a job of 64 ranks"],
  ["a thread", "-v", 2.5, ["-n", "1", "threads.ts"], "cannot start a thread"],
  ["a JavaScript heap", "-v", 2.5, ["-n", "2", "objects.ts"], "the JavaScript heap exceeded"],
]) {
  test(`${subject} that exceeds ulimit ${option} gets ERR_NO_MEM, which names the limit`, linuxOnly, (t) => {
    const { status, stderr } = runWithUlimit(t, option, limitGiB, [CLI, ...args]);
    assert.equal(status, 1, stderr);
    const limit = `\`ulimit ${option}\` of ${limitGiB * 1024} MiB`;
    assert.match(stderr, new RegExp(`^MpiError \\[ERR_NO_MEM\\].*${expectedMessage}.*${limit}`));
  });
}

test("a host survives a launch and a pool that exceed ulimit -v, and can run a smaller job", linuxOnly, (t) => {
  const { status, stdout, stderr } = runWithUlimit(t, "-v", 4, ["host.mjs"]);
  assert.deepEqual([status, stdout, stderr], [0, "ERR_NO_MEM\nERR_NO_MEM\n2\n", ""]);
});
