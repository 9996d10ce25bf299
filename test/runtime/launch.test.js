// Tests launch(), pools in a separate host process, and programs started with plain node.
import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, test } from "node:test";
import { launch, MpiError } from "../../dist/index.js";
import { createProject, INDEX } from "../support/project.js";

const timeout = 60_000;

/** Writes a rank module in which `body` can use `mpi`, `world` and `rank`, and returns its path. */
function writeRankModule(t, body) {
  const source = `import * as mpi from "mpi4ts"; const { world } = mpi; const { rank } = world;\n${body}`;
  return join(createProject(t, { "ranks.ts": source }).directory, "ranks.ts");
}

test("launch returns the results in rank order", { timeout }, async (t) => {
  const module = writeRankModule(t, 'export default async (n: number) => [rank, world.allreduce(n, "sum")];');
  assert.deepEqual(await launch(module, { ranks: 3, arg: 2 }), [
    [0, 6],
    [1, 6],
    [2, 6],
  ]);
  assert.deepEqual(await launch(writeRankModule(t, "world.barrier();"), { ranks: 2 }), [undefined, undefined]);
});

test("shared arrays in arg stay shared; other arrays and all results are copies", { timeout }, async (t) => {
  const module = writeRankModule(
    t,
    `export default ({ nested: [shared], nonShared }) => {
      shared[rank] = nonShared[rank] = rank + 1;
      using win = world.createWindow(shared);
      return mpi.alloc(Int8Array, 8).fill(7).subarray(2, 4);
    };`,
  );
  const shared = new Float64Array(new SharedArrayBuffer(32), 16, 2);
  const nonShared = new Float64Array(2);
  const [result] = await launch(module, { ranks: 2, arg: { nested: [shared], nonShared } });
  assert.deepEqual([...shared, ...nonShared], [1, 2, 0, 0]);
  assert.deepEqual(result.buffer, Int8Array.of(7, 7).buffer);
});

test("a failed job rejects, and the next job gets zeroed memory and no stale messages", { timeout }, async (t) => {
  const module = writeRankModule(
    t,
    `export default (failure) => {
      const arrays = [mpi.alloc(Int32Array, 100), mpi.alloc(Int32Array, 3_000_000)];
      const isClean = arrays.every((array) => array.every((value) => value === 0)) && !world.iprobe();
      world.barrier();
      for (const array of arrays) array.fill(9);
      world.send(arrays[0], 1 - rank);
      if (failure === "none") return isClean;
      if (rank === 0) world.barrier();
      if (failure === "throw") throw Object.assign(new TypeError("oops"), { code: "USER_CODE" });
      if (failure === "invalid rank") world.send(arrays[0], 2);
      if (failure === "exit") process.exit(3);
      if (failure === "abort") mpi.abort(4, "why");
    };`,
  );
  const launchWithArg = (arg) => launch(module, { ranks: 2, arg });
  await assert.rejects(
    launchWithArg("throw"),
    (error) => error instanceof TypeError && error.code === "USER_CODE" && error.rank === 1,
  );
  await assert.rejects(
    launchWithArg("invalid rank"),
    (error) => error instanceof MpiError && error.code === "ERR_RANK" && error.rank === 1,
  );
  await assert.rejects(launchWithArg("exit"), { code: "ERR_ABORTED", rank: 1 });
  await assert.rejects(launchWithArg("abort"), { code: "ERR_ABORTED", rank: 1, message: /why/ });
  await assert.rejects(launchWithArg("return"), { code: "ERR_DEADLOCK" });
  assert.deepEqual(await launchWithArg("none"), [true, true]);
});

test("an AbortSignal terminates the job", { timeout }, async (t) => {
  const module = writeRankModule(t, "export default (flag) => { Atomics.store(flag, 0, 1); for (;;); };");
  const flag = new Int32Array(new SharedArrayBuffer(4));
  const controller = new AbortController();
  const job = launch(module, { ranks: 2, arg: flag, signal: controller.signal });
  while (Atomics.load(flag, 0) === 0) await new Promise(setImmediate);
  controller.abort(new Error("aborted by the test"));
  await assert.rejects(job, /aborted by the test/);
  await assert.rejects(launch(module, { signal: controller.signal }), /aborted by the test/);
});

test("invalid arguments reject with their cause", { timeout }, async (t) => {
  const module = writeRankModule(t, "export default () => ({ f() {} });");
  await assert.rejects(launch(module, { ranks: 0 }), { code: "ERR_ARG", message: /not 0/ });
  await assert.rejects(launch(module, { arg: { a: [() => {}] } }), { code: "ERR_ARG", message: /arg\.a\[0\]/ });
  await assert.rejects(launch(module, { ranks: 1 }), { code: "ERR_ARG", message: /result\.f/ });
  await assert.rejects(launch(`${module}.missing`, { ranks: 1 }), { code: "ERR_MODULE_NOT_FOUND" });
});

test("a rejection that a job leaves unhandled fails that job", { timeout }, async (t) => {
  const module = writeRankModule(t, 'export default () => { Promise.reject(new Error("not awaited")); return "ok"; };');
  await assert.rejects(launch(module, { ranks: 2 }), /not awaited/);
});

test("no result references the job's memory or handles, and invalid options are rejected", { timeout }, async (t) => {
  const module = writeRankModule(
    t,
    `import { Counter } from "mpi4ts/tools";
    export default (resultName) => {
      const { buffer, byteOffset } = mpi.alloc(Int8Array, 4).fill(5);
      return { view: new DataView(buffer, byteOffset, 4), comm: { world }, tool: [new Counter(world)] }[resultName];
    };`,
  );
  const launchWithArg = (arg) => launch(module, { ranks: 1, arg });
  assert.equal((await launchWithArg("view"))[0].getInt8(3), 5);
  await assert.rejects(launchWithArg("comm"), { code: "ERR_ARG", message: /result\.world to/ });
  await assert.rejects(launchWithArg("tool"), { code: "ERR_ARG", message: /result\[0\].*Counter/ });
  await assert.rejects(launch(module, 3), { code: "ERR_ARG", message: /options/ });
  await assert.rejects(launch(module, { signal: new AbortController() }), { code: "ERR_ARG", message: /AbortSignal/ });
});

test("an idle pool flushes a partial line, and an import after the job does not keep the host process alive", async (t) => {
  const { node } = createProject(t, {
    "host.mjs": `import { pool } from "${INDEX}";
      const flag = new Int32Array(new SharedArrayBuffer(4));
      await pool("job.ts", { ranks: 1 }).run(flag);
      while (Atomics.load(flag, 0) === 0) await new Promise(setImmediate);`,
    "job.ts": `export default (flag) => {
      process.stdout.write("42");
      setTimeout(() => import("./lazy-module.ts").then(() => Atomics.store(flag, 0, 1)), 100);
    };`,
    "lazy-module.ts": "export {};",
  });
  assert.deepEqual(await node(["host.mjs"]), { code: 0, stdout: "42", stderr: "" });
});

test("a pool does not reuse an array that a rank blocked in a system call may still write to", async (t) => {
  const { start } = createProject(t, {
    "host.mjs": `import { pool } from "${INDEX}";
      const [rankPool, controller] = [pool("job.ts", { ranks: 1 }), new AbortController()];
      const first = rankPool.alloc(Uint8Array, 4);
      const { buffer } = first;
      const job = rankPool.run(first, { signal: controller.signal });
      while (Atomics.load(first, 0) === 0) await new Promise(setImmediate);
      setTimeout(() => controller.abort(), 200);
      await job.catch(() => {});
      rankPool.free(first);
      await rankPool.close();
      console.log("reused:", rankPool.alloc(Uint8Array, 4).buffer === buffer);`,
    "job.ts": 'import { readSync } from "node:fs"; export default (array) => readSync(0, array.fill(1));',
  });
  const { child, waitForOutput: printed, ended } = start(["host.mjs"]);
  await printed("\n");
  child.stdin.end();
  assert.equal((await ended).stdout, "reused: false\n");
});

describe("without launch()", { concurrency: 2 }, () => {
  test("under plain node, the world has one rank, which can start threads", async (t) => {
    const { node } = createProject(t, {
      "main.mjs": `import { alloc, engine, isRankMain, thread, world } from "${INDEX}";
      export default (win) => { console.log("in a thread"); win.lock(0); win.put(5, 0, 0); win.unlock(0); return world.size; };
      if (isRankMain) {
        const win = world.createWindow(new Int32Array(new SharedArrayBuffer(4)));
        console.log(engine, world.rank, world.size, world.allreduce(3, "sum"));
        try { world.recv(alloc(Int8Array, 1)); } catch (error) { console.log(error.code); }
        console.log(await thread(import.meta.url, win), win.local[0]);
        win.free();
      }`,
    });
    const stdout = "threads 0 1 3\nERR_DEADLOCK\nin a thread\n1 5\n";
    assert.deepEqual(await node(["main.mjs"]), { code: 0, stdout, stderr: "" });
  });

  test("under plain node, process.exit in a thread terminates a process whose main thread is blocked", async (t) => {
    const { node } = createProject(t, {
      "main.mjs": `import { thread, world } from "${INDEX}"; thread("exits.ts"); world.recv(new Int8Array(1));`,
      "exits.ts": "export default () => process.exit(3);",
    });
    const { code, stderr } = await node(["main.mjs"]);
    assert.equal(code, 3);
    assert.match(stderr, /a thread of rank 0 exited with code 3/);
  });

  test("a job works without koffi", async (t) => {
    const { mpi4ts, directory } = createProject(t, {
      "hide-koffi.cjs": `const Module = require("node:module"); const load = Module._load;
      Module._load = (name, ...rest) => { if (name !== "koffi") return load(name, ...rest); globalThis.wasKoffiHidden = true; throw new Error("koffi is not installed"); };`,
      "main.ts": `import { alloc, free, world } from "mpi4ts";
      let sum = 0;
      for (let i = 0; i < 200; i++) sum += world.allreduce(1, "sum");
      for (let i = 0; i < 3; i++) { const largeArray = alloc(Int32Array, 20_000_000); sum += largeArray[12_345_678]++; free(largeArray); }
      if (!world.rank) console.log(sum, globalThis.wasKoffiHidden);`,
    });
    const env = { NODE_OPTIONS: `--require ${JSON.stringify(join(directory, "hide-koffi.cjs"))}` };
    assert.deepEqual(await mpi4ts(["-n", "6", "main.ts"], { env }), { code: 0, stdout: "1200 true\n", stderr: "" });
  });
});
