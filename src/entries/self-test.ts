// The program that `mpi4ts doctor` runs on two ranks.

import assert from "node:assert/strict";
import { threadIdentity } from "../core/thread-identity.ts";
import type { ProcessInfo } from "../engines/mpi/process-info.ts";
import type { Library } from "./library.ts";

const { world, engine } = Reflect.get(globalThis, Symbol.for("mpi4ts")) as Library;
const { rank } = world;
const processInfo = threadIdentity.processInfo as ProcessInfo | undefined;
const peer = 1 - rank;

if (rank === 0) {
  console.log(`engine: ${engine}`);
  if (processInfo) {
    const { library, isSerialized } = processInfo;
    console.log(`library: ${library.version}, ${library.path}`);
    console.log(`ABI: ${library.abi}; threads in a rank: ${isSerialized ? "no" : "yes"}`);
  }
}
assert.equal(world.size, 2, "the number of ranks");

const received = new Int32Array(1);
world.sendrecv(Int32Array.of(rank + 1), peer, received, peer);
assert.equal(received[0], peer + 1, "a message");
assert.equal(world.allreduce(rank + 1, "sum"), 3, "a reduction");

const win = world.allocateWindow(Int32Array, 1);
win.lock(peer);
win.putNotify(rank + 1, peer, 0);
win.unlock(peer);
win.waitNotify(peer);
assert.equal(win.local[0], peer + 1, "a put");
win.free();
