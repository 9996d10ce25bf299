// A rank module of deadlock.test.js. Each wake source in turn is all that can make a rank continue.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, watch } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { world } from "mpi4ts";

const DELAY_MS = 30;

/** Makes rank 1 run an action, so that rank 0 has no timer or handle for it. */
const runOnPeer = (action, argument) => world.sendObject({ action, argument }, 1);

const peerActions = {
  connect: (port) => void connect(port, "127.0.0.1").end(),
  broadcast(name) {
    const channel = new BroadcastChannel(name);
    channel.postMessage(1);
    channel.close();
  },
  createDirectory: (path) => mkdirSync(path),
};

/** Each function resolves after its event, and closes its handle. */
const wakeSources = {
  waitAsync: () => Atomics.waitAsync(new Int32Array(new SharedArrayBuffer(4)), 0, 0, DELAY_MS).value,
  timer: () => delay(DELAY_MS, undefined, { ref: false }),
  immediate: () => new Promise((resolve) => setImmediate(() => setImmediate(resolve).unref())),
  async server() {
    const server = createServer().listen(0, "127.0.0.1").unref();
    await once(server, "listening");
    runOnPeer("connect", server.address().port);
    const [socket] = await once(server, "connection");
    server.close();
    await once(socket.unref().resume(), "close");
  },
  async port() {
    const channel = new BroadcastChannel(`${process.pid}`);
    const received = once(channel, "message");
    channel.unref();
    runOnPeer("broadcast", channel.name);
    await received;
    channel.close();
  },
  worker() {
    const worker = new Worker("", { eval: true });
    worker.unref();
    return once(worker, "exit");
  },
  async watcher() {
    const directory = mkdtempSync(join(tmpdir(), "mpi4ts-watch-"));
    const watcher = watch(directory).unref();
    runOnPeer("createDirectory", join(directory, "new"));
    await once(watcher, "change");
    watcher.close();
    rmSync(directory, { recursive: true });
  },
  child() {
    const child = spawn(process.execPath, ["-e", ""], { stdio: "ignore" });
    child.unref();
    return once(child, "exit");
  },
};

async function servePeerActions() {
  for (let { value } = world.recvObject(0); value; { value } = await world.irecvObject(0)) {
    await delay(DELAY_MS);
    peerActions[value.action](value.argument);
  }
}

export default async function main() {
  if (world.rank === 1) return servePeerActions();
  for (const waitForEvent of Object.values(wakeSources)) {
    await waitForEvent();
    const request = world.irecv(new Int32Array(1), 0);
    void waitForEvent().then(() => world.send(new Int32Array(1), 0));
    await request;
  }
  world.sendObject(undefined, 1);
  createServer().listen(0, "127.0.0.1").unref();
  setInterval(() => {}, 1e6).unref();
}
