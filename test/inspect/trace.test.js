// `--trace`: the Chrome trace, the merging of several processes, and the HTML page.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { describe, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { launch } from "../../dist/index.js";
import { createProject } from "../support/project.js";

const HEADER = `import { isRankMain, thread, world } from "mpi4ts"; const { rank } = world, x = new Float64Array(125);\n`;

const ALL_EVENT_TYPES_PROGRAM = `${HEADER}export default () => world.sendObject("from a thread", 1, 7);
if (isRankMain) {
const win = world.allocateWindow(Float64Array, 125);
if (rank === 0) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
  world.send(x, 1);
  thread(import.meta.url).wait();
  using _ = win.lock(1);
  win.putNotify(x, 1, 0);
  win.get(x.subarray(0, 50), 1, 0);
} else {
  world.recv(x, 0, 0);
  await world.irecvObject(0, 7);
  win.waitNotify(0);
}
win.free();
}`;

async function runTraced(t, source, flags = []) {
  const { directory, mpi4ts } = createProject(t, { "a.ts": source });
  const result = await mpi4ts([...flags, "--trace", "t.json", "-n", "2", "a.ts"]);
  const { traceEvents: events } = JSON.parse(readFileSync(join(directory, "t.json"), "utf8"));
  const getMetadata = (metadataName, key, event) =>
    events.find((candidate) => candidate.name === metadataName && candidate[key] === event[key]).args.name;
  const getTrackName = (event) =>
    `${getMetadata("process_name", "pid", event)} ${getMetadata("thread_name", "tid", event)}`;
  const findEnclosingSlice = ({ tid, ts }) =>
    events.find(
      (candidate) =>
        candidate.ph === "X" &&
        candidate.tid === tid &&
        candidate.ts <= ts &&
        ts <= candidate.ts + candidate.dur + 0.002,
    );
  const flows = events.flatMap((flowEnd, index) => (flowEnd.ph === "f" ? [[events[index - 2], flowEnd]] : []));
  return { ...result, events, getTrackName, findEnclosingSlice, flows };
}

describe("--trace", { concurrency: 2 }, () => {
  test("has a track for each thread, with calls, waits, epochs and flow events", async (t) => {
    const { code, stderr, events, getTrackName, findEnclosingSlice, flows } = await runTraced(
      t,
      ALL_EVENT_TYPES_PROGRAM,
    );
    assert.equal(code, 0, stderr);
    const spans = events.filter(({ args }) => args?.at);
    const spanDescriptions = spans.map(
      (span) => `${getTrackName(span)}: ${span.cat} ${span.name} ${span.args.at.split(":", 2)}`,
    );
    for (const span of [
      "rank 0 main: wait send a.ts,7",
      "rank 0 main: epoch exclusive lock on rank 1 a.ts,9",
      "rank 0 main: call putNotify a.ts,10",
      "rank 0 main: wait unlock a.ts,9",
      "rank 0 thread 1: wait sendObject a.ts,2",
      "rank 1 main: wait recv a.ts,13",
      "rank 1 main: await await irecvObject a.ts,14",
    ])
      assert.ok(spanDescriptions.includes(span), `${span} is not in\n${spanDescriptions.join("\n")}`);
    const flowDescriptions = flows.map((flow) =>
      flow.map((end) => `${getTrackName(end)} ${findEnclosingSlice(end).name}`).join(" -> "),
    );
    assert.deepEqual(flowDescriptions.sort(), [
      "rank 0 main putNotify -> rank 1 main waitNotify",
      "rank 0 main send -> rank 1 main recv",
      "rank 0 thread 1 sendObject -> rank 1 main message",
    ]);
    for (const [flowStart, flowEnd] of flows) assert.ok(flowStart.id === flowEnd.id && flowStart.ts <= flowEnd.ts);
  });

  test("keeps the start and the end of a long run, and still matches sends with receives", async (t) => {
    const { events, findEnclosingSlice, flows } = await runTraced(
      t,
      `${HEADER}for (let i = 0; i < 50_000; i++) if (rank === 0) world.ssend(x, 1); else world.recv(x);
      world.barrier();`,
    );
    assert.ok(events.length < 50_000, `${events.length} events`);
    assert.equal(events.filter(({ cat }) => cat === "gap").length, 2);
    assert.equal(events.filter(({ name }) => name === "barrier").length, 2);
    assert.ok(flows.length > 4000);
    // A synchronous send and its receive overlap in time, which those of different messages need not.
    for (const [flowStart, flowEnd] of flows.slice(-200)) {
      const [send, receive] = [findEnclosingSlice(flowStart), findEnclosingSlice(flowEnd)];
      assert.ok(send.ts <= flowEnd.ts && receive.ts <= send.ts + send.dur + 0.002);
    }
  });

  test("is written when the job fails, with the calls that never returned", async (t) => {
    const { code, stderr, events } = await runTraced(t, `${HEADER}world.recv(x, 1 - rank);`, ["--check"]);
    assert.equal(code, 1);
    assert.match(stderr, /in recv at a\.ts:2:7, waits/);
    assert.equal(events.filter(({ name, dur }) => name === "recv" && dur > 0).length, 2);
  });

  test("rejects an unwritable path or a file that is not a trace, before the job runs", async (t) => {
    const source = `console.log("ran");`;
    const { directory, mpi4ts } = createProject(t, { "a.ts": source, "data.json": "{}" });
    for (const file of ["a.ts", "data.json", "missing/t.json", "."]) {
      const { code, stdout, stderr } = await mpi4ts(["--trace", file, "a.ts"]);
      assert.deepEqual({ code, stdout }, { code: 1, stdout: "" });
      assert.ok(stderr.startsWith(`MpiError [ERR_ARG]: the trace cannot be written to ${file}: `), stderr);
    }
    assert.equal(readFileSync(join(directory, "a.ts"), "utf8"), source);
    assert.deepEqual(readdirSync(directory).sort(), ["a.ts", "data.json"]);
  });

  test("replaces an older trace", async (t) => {
    const { directory } = createProject(t, { "a.ts": `${HEADER}export default () => world.barrier();` });
    const trace = join(directory, "t.json");
    for (const ranks of [3, 1])
      await launch(join(directory, "a.ts"), { ranks, trace, signal: AbortSignal.timeout(60_000) });
    assert.equal(
      JSON.parse(readFileSync(trace, "utf8")).traceEvents.filter(({ name }) => name === "barrier").length,
      1,
    );
  });

  test("merges the traces of several processes, also if one fails while another is running", async (t) => {
    const { directory } = createProject(t, {
      "a.ts": `${HEADER}export default async ({ ready, done, shouldFail }) => {
        world.barrier();
        Atomics.add(ready, 0, 1);
        while (Atomics.load(ready, 0) < 2);
        if (shouldFail) throw new Error("intentional");
        Atomics.wait(done, 0, 0);
      };`,
    });
    const trace = join(directory, "t.json");
    const readBarriers = () =>
      JSON.parse(readFileSync(trace, "utf8")).traceEvents.filter(({ name }) => name === "barrier");
    for (const shouldFail of [false, true]) {
      const [ready, done] = [0, 1].map(() => new Int32Array(new SharedArrayBuffer(4)));
      done[0] = shouldFail ? 0 : 1;
      const startProcess = (rank) => {
        const arg = { ready, done, shouldFail: shouldFail && rank === 0 };
        const signal = AbortSignal.timeout(60_000);
        return launch(join(directory, "a.ts"), { ranks: 1, trace, clusterProcess: { rank, size: 2 }, arg, signal });
      };
      writeFileSync(trace, "");
      const [first, second] = [startProcess(0), startProcess(1)];
      await (shouldFail ? assert.rejects(first, /intentional/) : Promise.all([first, second]));
      assert.equal(readBarriers().length, 2);
      Atomics.store(done, 0, 1);
      Atomics.notify(done, 0);
      await second;
      assert.deepEqual(readdirSync(directory).sort(), ["a.ts", "t.json"]);
    }
  });

  test("writes an HTML page that works in a browser and escapes the user's strings", {
    timeout: 120_000,
  }, async (t) => {
    const file = "<!--<script>/<img src=x onerror=fail()></script>.ts";
    const { directory, mpi4ts } = createProject(t, { [file]: ALL_EVENT_TYPES_PROGRAM });
    assert.equal((await mpi4ts(["-n", "2", "--trace", "t.html", file])).code, 0);

    const candidatePaths = process.env.PATH.split(delimiter).map((entry) => join(entry, "chromium"));
    const executablePath = process.env.CHROMIUM ?? candidatePaths.find(existsSync);
    assert.ok(executablePath, "put chromium on PATH, or name a browser in CHROMIUM");
    const browser = await chromium.launch({ executablePath });
    t.after(() => browser.close());
    const page = await browser.newPage();
    const url = pathToFileURL(join(directory, "t.html")).href;
    const unexpectedEvents = [];
    page.on("pageerror", (error) => unexpectedEvents.push(error));
    page.on("request", (request) => request.url() === url || unexpectedEvents.push(request.url()));
    await page.goto(url);

    const waits = await page.$$eval("#waits tr", (rows) =>
      rows.map(({ cells }) => [...cells].map((cell) => cell.textContent)),
    );
    assert.deepEqual(waits.find(([, call]) => call === "recv").slice(0, 3), [`${file}:13:9`, "recv", "1"]);

    const readHoverLabel = async (canvas, label, x, y) => {
      await page.hover(canvas, { position: { x, y } });
      return page.textContent(label);
    };
    assert.equal(await readHoverLabel("#traffic", "#cell", 58, 118), "rank 1 to rank 0: 400 B");
    assert.match(await readHoverLabel("#traffic", "#cell", 118, 58), /^rank 0 to rank 1: 2\.0\d kB$/);

    const { duration, strings, tracks } = JSON.parse(await page.textContent("#data"));
    const [, , , start, length] = tracks[2].spans.find(([, name]) => strings[name] === "recv");
    const { width } = await page.locator("#timeline").boundingBox();
    const [x, y] = [110 + ((start + length / 2) / duration) * (width - 110), 22 + 2.5 * 48];
    assert.ok((await readHoverLabel("#timeline", "#detail", x, y)).startsWith(`rank 1: recv at ${file}:13:9, `));
    const captureTimeline = () => page.$eval("#timeline", (canvas) => canvas.toDataURL());
    const initialImage = await captureTimeline();
    await page.mouse.wheel(0, -400);
    await page.waitForFunction((old) => document.getElementById("timeline").toDataURL() !== old, initialImage);
    await page.dblclick("#timeline");
    assert.equal(await captureTimeline(), initialImage);
    assert.deepEqual(unexpectedEvents, []);
  });
});
