// The deadlock report: when it is produced, and its table of blocked ranks.
import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { setTimeout as delay } from "node:timers/promises";
import { launch } from "mpi4ts";
import { CLI, createProject, splitLines } from "../support/project.js";

/** Writes a.ts, in which `body` starts at line 2. */
function createDeadlockProject(t, body) {
  const names = "isRankMain, thread, waitAny, world";
  const header = `import { ${names} } from "mpi4ts"; const { rank, size } = world, x = new Int32Array(1);`;
  return createProject(t, { "a.ts": `${header}\n${body.join("\n")}\n` });
}

const removeColumns = (stderr) => splitLines(stderr.replace(/(\.ts:\d+):\d+/g, "$1"));

function testDeadlock(name, ranks, body, expectedTable) {
  test(name, async (t) => {
    const { code, stderr } = await createDeadlockProject(t, body).mpi4ts(["-n", `${ranks}`, "a.ts"]);
    assert.deepEqual(removeColumns(stderr), ["MpiError [ERR_DEADLOCK]: no rank can go on", ...expectedTable]);
    assert.equal(code, 1);
  });
}

const WAKE_SOURCES = join(import.meta.dirname, "wake-sources.ts");
const SHORT_STALL_FLAGS = [
  "--import",
  `data:text/javascript,globalThis[Symbol.for("mpi4ts.threadSingletons")] = new Map([["stallReportDelayMs", 200]]);`,
];
const WINDOW = "const win = world.allocateWindow(Int32Array, 1);";

describe("a deadlock", { concurrency: 4 }, () => {
  testDeadlock(
    "in a ring is reported in one row",
    6,
    ["world.recv(x, (rank + size - 1) % size, 4);"],
    ["  ranks r = 0-5: in recv at a.ts:2, waits for a message from rank r-1 with tag 4"],
  );

  testDeadlock(
    "reports a message with another tag",
    2,
    ["if (rank === 0) world.send(x, 1, 3);", "else world.recv(x, 0, 4);"],
    [
      "  rank 0: has finished",
      "  rank 1: in recv at a.ts:3, waits for a message from rank 0 with tag 4",
      "not received:",
      "  rank 1: has a message from rank 0 with tag 3",
    ],
  );

  testDeadlock(
    "reports a message on another communicator",
    2,
    ["const other = world.dup();", "if (rank === 0) other.ssend(x, 1);", "else world.recvObject();"],
    [
      "  rank 0: in ssend at a.ts:3, waits for rank 1 to receive its message with tag 0",
      "  rank 1: in recvObject at a.ts:4, waits for a message from any rank",
      "not received:",
      "  rank 1: has a message from rank 0 with tag 0 on another communicator",
    ],
  );

  testDeadlock(
    "in a collective names the ranks that have not entered it",
    7,
    ["if (rank !== 5) world.allreduce(1, 'sum');"],
    ["  ranks 0-4, 6: in allreduce at a.ts:2, waits for rank 5 to join", "  rank 5: has finished"],
  );

  testDeadlock(
    "between a fence and a probe",
    3,
    [WINDOW, "if (rank === 0) world.probe(1);", "else win.fence();"],
    [
      "  rank 0: in probe at a.ts:3, waits for a message from rank 1",
      "  ranks 1-2: in fence at a.ts:4, waits for rank 0 to join",
    ],
  );

  testDeadlock(
    "on locks names their holders",
    2,
    [WINDOW, "win.lock(rank); world.barrier();", "win.lock(1 - rank, rank ? 'shared' : 'exclusive');"],
    [
      "  rank 0: in lock at a.ts:4, waits for an exclusive lock on rank 1, held by rank 1",
      "  rank 1: in lock at a.ts:4, waits for a shared lock on rank 0, held by rank 0",
    ],
  );

  testDeadlock(
    "on a lock whose holder has finished",
    3,
    [WINDOW, "if (rank === 2) win.lock(0, 'shared'); world.barrier();", "if (rank < 2) win.lock(0);"],
    ["  ranks 0-1: in lock at a.ts:4, waits for an exclusive lock on rank 0, held by rank 2", "  rank 2: has finished"],
  );

  testDeadlock(
    "in post, start, complete and wait",
    2,
    [WINDOW, "if (rank === 0) { win.start([1]); win.put(1, 1, 0); }", "else { win.post([1]); win.wait(); }"],
    [
      "  rank 0: in put at a.ts:3, waits for rank 1 to call post",
      "  rank 1: in wait at a.ts:4, waits for rank 1 to call complete",
    ],
  );

  testDeadlock(
    "on notifications",
    2,
    [WINDOW, "win.waitNotify(0, 2);"],
    ["  ranks 0-1: in waitNotify at a.ts:3, waits for 2 notifications on counter 0"],
  );

  testDeadlock(
    "in a disposal names a line of the program",
    2,
    ["if (rank === 0) {", "using win = world.allocateWindow(Int32Array, 1); }", `else { ${WINDOW} }`],
    ["  rank 0: in free at a.ts:3, waits for rank 1 to join", "  rank 1: has finished"],
  );

  testDeadlock(
    "in threads",
    2,
    ["export default () => world.recv(x, rank, 1);", "if (isRankMain && rank === 0) thread(import.meta.url).wait();"],
    [
      "  rank 0: in wait at a.ts:3, waits for its thread on a.ts",
      "  rank 0, in a thread: in recv at a.ts:2, waits for a message from rank 0 with tag 1",
      "  rank 1: has finished",
    ],
  );

  testDeadlock(
    "in awaited requests names the lines that await",
    4,
    [
      "async function fetch() {",
      "  await world.irecv(x, 1); }",
      "if (rank === 0) await fetch();",
      "if (rank === 1) await world.ibarrier();",
      "if (rank === 2) await Promise.all([world.irecv(x, 0, 1), world.irecv(x, 0, 2)]);",
      "if (rank === 3) waitAny([world.irecv(x, 0)]);",
    ],
    [
      "  rank 0: in await at a.ts:3, waits for a message from rank 1",
      "  rank 1: in await at a.ts:5, waits for rank 2 to join its barrier",
      "  rank 2: in await at a.ts:6, waits for a message from rank 0 with tag 1, or a message from rank 0 with tag 2",
      "  rank 3: in waitAny at a.ts:7, waits for a message from rank 0, or another of its requests",
    ],
  );

  testDeadlock(
    "on a send that was never waited for",
    2,
    ["if (rank === 0) world.isend(new Int32Array(1e5), 1, 2);"],
    ["  rank 0: at its end, waits for rank 1 to receive its message with tag 2", "  rank 1: has finished"],
  );

  testDeadlock(
    "on a collective that was never waited for",
    2,
    ["if (rank === 1) world.ibcast(x, 0);"],
    ["  rank 0: has finished", "  rank 1: at its end, waits for rank 0 to join its bcast"],
  );

  testDeadlock(
    "is detected after the unref'd timers have fired or been cleared",
    2,
    [
      "const beat = setInterval(() => {}, 10).unref(); setTimeout(() => clearInterval(beat), 200).unref();",
      "await world.irecv(x, 0, 5);",
    ],
    ["  ranks 0-1: in await at a.ts:3, waits for a message from rank 0 with tag 5"],
  );

  testDeadlock(
    "is detected although the ranks have had wake sources, and have a port without a listener",
    2,
    [
      "clearTimeout(setTimeout(() => {}, 1e6).unref()); const { port1 } = new MessageChannel();",
      "const closed = new MessageChannel().port1; closed.on('message', () => {}).unref(); closed.close();",
      "(await import('node:net')).createServer().listen(0, '127.0.0.1').unref().close();",
      "new (await import('node:worker_threads')).Worker('', { eval: true }).unref();",
      "await Atomics.waitAsync(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1).value;",
      "await world.irecv(x, 0, 5);",
    ],
    ["  ranks 0-1: in await at a.ts:7, waits for a message from rank 0 with tag 5"],
  );

  testDeadlock(
    "in process.exit, on a send that is never received",
    2,
    ["if (rank === 0) { world.isend(new Int32Array(1e5), 1, 2); process.exit(0); }"],
    ["  rank 0: at its end, waits for rank 1 to receive its message with tag 2", "  rank 1: has finished"],
  );

  test("is not reported while a wake source exists, and the finished program exits", async (t) => {
    const { code, stderr } = await createProject(t, {
      "a.ts": `import main from ${JSON.stringify(WAKE_SOURCES)}; await main();`,
    }).mpi4ts(["-n", "2", "a.ts"]);
    assert.deepEqual({ code, stderr }, { code: 0, stderr: "" });
  });

  test("is not reported under launch while a wake source exists", { timeout: 60_000 }, async () => {
    assert.deepEqual(await launch(WAKE_SOURCES, { ranks: 2 }), [undefined, undefined]);
  });

  test("is not reported while a function that has returned has left a timer", { timeout: 60_000 }, async (t) => {
    const { directory } = createDeadlockProject(t, [
      "export default () => {",
      "  if (!isRankMain) return void setTimeout(() => world.send(x, 0), 400);",
      "  if (rank === 1) return void setTimeout(() => world.send(x, 0), 400).unref();",
      "  world.recv(x, 1); thread(import.meta.url).wait(); return world.recv(x, 0).source; };",
    ]);
    assert.deepEqual(await launch(join(directory, "a.ts"), { ranks: 2 }), [0, undefined]);
  });

  testDeadlock(
    "in a callback of a function that has returned",
    1,
    [
      "export default () => void setTimeout(() => world.recv(x, 0, 1), 20);",
      "if (isRankMain) { thread(import.meta.url).wait(); world.recv(x, 0, 2); }",
    ],
    [
      "  rank 0: in recv at a.ts:3, waits for a message from rank 0 with tag 2",
      "  rank 0, in a thread: in recv at a.ts:2, waits for a message from rank 0 with tag 1",
    ],
  );

  test("is reported only when the awaited requests of a function that has returned cannot complete", async (t) => {
    const { code, stdout, stderr } = await createDeadlockProject(t, [
      "const { setTimeout: delay } = await import('node:timers/promises');",
      "async function serve() { for (;;) { await world.irecv(x, 0, 1); await delay(400); world.send(x, 0, 2); } }",
      "export default () => void serve();",
      "if (isRankMain) { thread(import.meta.url).wait(); await delay(100); world.send(x, 0, 1); world.recv(x, 0, 2);",
      "  console.log('replied'); world.recv(x, 0, 2); }",
    ]).mpi4ts(["-n", "1", "a.ts"]);
    assert.deepEqual([code, stdout], [1, "replied\n"]);
    assert.deepEqual(removeColumns(stderr).slice(1), [
      "  rank 0: in recv at a.ts:6, waits for a message from rank 0 with tag 2",
      "  rank 0, in a thread: in await at a.ts:3, waits for a message from rank 0 with tag 1",
    ]);
  });

  test("that a wake source hides prints the table once per stall, and the job continues", async (t) => {
    const { start, directory } = createDeadlockProject(t, [
      "const { watch } = await import('node:fs'), { once } = await import('node:events');",
      "const watcher = watch('.').unref(); world.barrier();",
      "for (const tag of [1, 2]) {",
      "  if (rank === 0) { await once(watcher, 'change'); world.send(x, 1, tag); world.send(x, 2, tag); }",
      "  if (rank === 1) await world.irecv(x, 0, tag);",
      "  if (rank === 2) world.recv(x, 0, tag); }",
    ]);
    const { child, ended } = start([...SHORT_STALL_FLAGS, CLI, "-n", "3", "a.ts"]);
    for (const tag of [1, 2]) {
      await once(child.stderr, "data");
      // Leaves time for a repeated report, which would be an error.
      if (tag === 1) await delay(600);
      mkdirSync(join(directory, `${tag}`));
    }
    const { code, stderr } = await ended;
    const expectedLines = [1, 2].flatMap((tag) => [
      "mpi4ts: the job has stalled for 0.2 s; only unref'd handles, timers or Atomics.waitAsync can wake a rank",
      "  rank 0: awaits a promise",
      `  rank 1: in await at a.ts:6, waits for a message from rank 0 with tag ${tag}`,
      `  rank 2: in recv at a.ts:7, waits for a message from rank 0 with tag ${tag}`,
    ]);
    assert.deepEqual([code, removeColumns(stderr)], [0, expectedLines]);
  });

  test("that a wake source hides fails the job with an error that unwinds into a collective free", async (t) => {
    const { code, stderr } = await createDeadlockProject(t, [
      "setInterval(() => {}, 1e6).unref(); using win = world.allocateWindow(Int32Array, 1);",
      "if (rank === 0) throw new Error('missing input');",
      "await world.irecv(x, 0);",
    ]).node([...SHORT_STALL_FLAGS, CLI, "-n", "2", "a.ts"]);
    assert.deepEqual([code, splitLines(stderr)[0]], [1, "mpi4ts: rank 0 failed: Error: missing input"]);
  });

  test("that a wake source hides lists the unobserved error of a thread", async (t) => {
    const { child, ended } = createDeadlockProject(t, [
      "export default () => { throw new Error('missing input'); };",
      "if (isRankMain) { setInterval(() => {}, 1e6).unref(); thread(import.meta.url); await world.irecv(x, 0); }",
    ]).start([...SHORT_STALL_FLAGS, CLI, "-n", "1", "a.ts"]);
    await Promise.race([once(child.stderr, "data"), ended]);
    child.kill("SIGINT");
    const { stderr } = await ended;
    assert.equal(stderr.match(/^pending errors:\n {2}rank 0: Error: missing input$/gm)?.length, 2, stderr);
  });

  for (const ranks of [1, 2]) {
    test(`is not reported on ${ranks} rank(s) while an unref'd timer can end an await`, async (t) => {
      const { code, stdout, stderr } = await createDeadlockProject(t, [
        "const { once } = await import('node:events');",
        "if (rank === 0) {",
        "  const request = world.irecv(x, size - 1);",
        "  await Promise.race([request, once(AbortSignal.timeout(600), 'abort')]);",
        "  console.log(request.cancel());",
        "}",
        "setInterval(() => {}, 1e6).unref();",
        "await world.ibarrier();",
      ]).mpi4ts(["-n", `${ranks}`, "a.ts"]);
      assert.deepEqual({ code, stdout, stderr }, { code: 0, stdout: "true\n", stderr: "" });
    });
  }

  test("is not reported while a rank computes, or awaits a timer or a child process", async (t) => {
    const { code, stderr } = await createDeadlockProject(t, [
      "const sleep = () => new Promise((done) => setTimeout(done, 600));",
      "const compute = () => { for (const end = Date.now() + 600; Date.now() < end; ); };",
      "const child = await import('node:child_process');",
      "const read = () => new Promise((done) => child.execFile(process.execPath, ['-e', 'setTimeout(Date, 600)'], done));",
      "for (const busy of [sleep, compute, read]) {",
      "  const barrier = rank === 0 ? busy() : world.ibarrier();",
      "  if (rank === 1) barrier.wait(); else await barrier;",
      "  if (rank === 0) await world.ibarrier();",
      "}",
    ]).mpi4ts(["-n", "3", "a.ts"]);
    assert.deepEqual({ code, stderr }, { code: 0, stderr: "" });
  });

  test("under --check is attributed to buffering only if the sender waits for its send", async (t) => {
    const getFirstLine = async (beforeWait) => {
      const { stderr } = await createDeadlockProject(t, [
        `if (rank === 0) { const send = world.isend(x, 1, 7); ${beforeWait} send.wait(); }`,
        "else world.recv(x, 0, 1);",
      ]).mpi4ts(["-n", "2", "--check", "a.ts"]);
      return removeColumns(stderr)[0];
    };
    assert.equal(await getFirstLine("world.barrier();"), "MpiError [ERR_DEADLOCK]: no rank can go on");
    assert.match(await getFirstLine(""), /isend at a\.ts:2 could finish only by being buffered/);
  });
});

test("Ctrl-C prints the deadlock table, also for ranks whose event loops are active", async (t) => {
  const job = createDeadlockProject(t, [
    "setInterval(() => {}, 1e6);",
    "if (rank === 0) { world.recv(x, 1); world.recv(x, 2); console.log('ready'); for (;;) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0); }",
    "if (rank === 1) { setImmediate(() => world.send(x, 0)); await world.irecv(x, 0); }",
    "if (rank === 2) world.sendrecv(x, 0, new Int32Array(1), 0);",
  ]).start([CLI, "-n", "3", "a.ts"]);
  await job.waitForOutput("ready");
  job.child.kill("SIGINT");
  const { code, stderr } = await job.ended;
  assert.deepEqual(removeColumns(stderr), [
    "MpiError [ERR_ABORTED]: the job was interrupted by SIGINT",
    "  rank 0: is running",
    "  rank 1: in await at a.ts:4, waits for a message from rank 0",
    "  rank 2: in sendrecv at a.ts:5, waits for a message from rank 0",
  ]);
  assert.equal(code, 130);
});
