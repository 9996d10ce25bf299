// Invalid arguments to point-to-point calls, truncation and type mismatches.
import assert from "node:assert/strict";
import { ANY_SOURCE, ANY_TAG, world } from "mpi4ts";
import { assertElements, assertFails, assertFilled, createErrorValidator } from "../support/assertions.ts";
import { createPattern, LARGE_LENGTH } from "../support/data.ts";
import { GuardedBuffer } from "../support/guarded-buffer.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { receiveSignal, sendSignal } from "../support/sequencing.ts";

const { rank, size } = world;
const peer = 1 - rank;
const data = new Int32Array(1);

const SENDS = ["send", "ssend", "isend", "issend", "sendInit"];
const RECEIVES = ["recv", "irecv", "recvInit"];

function assertNothingWasSent() {
  world.barrier();
  assert.equal(world.iprobe(), undefined);
}

scenario("an invalid peer is ERR_RANK", { ranks: 2 }, () => {
  for (const invalid of [size, -77, 0.5, NaN]) {
    for (const call of [...SENDS, ...RECEIVES, "sendObject"]) assertFails("ERR_RANK", () => world[call](data, invalid));
    for (const call of ["probe", "iprobe", "recvObject"]) assertFails("ERR_RANK", () => world[call](invalid));
    assertFails("ERR_RANK", () => world.recvArray(Int32Array, invalid));
    assertFails("ERR_RANK", () => world.sendrecv(data, peer, data, invalid));
    assertFails("ERR_RANK", () => world.sendrecv(data, invalid, data, peer));
  }
  for (const call of SENDS) assertFails("ERR_RANK", () => world[call](data, ANY_SOURCE));
  assertNothingWasSent();
});

scenario("an invalid tag is ERR_TAG", { ranks: 2 }, () => {
  for (const invalid of [2 ** 31, -77, 0.5, NaN]) {
    for (const call of [...SENDS, ...RECEIVES, "sendObject"])
      assertFails("ERR_TAG", () => world[call](data, peer, invalid));
    for (const call of ["probe", "iprobe", "recvObject"]) assertFails("ERR_TAG", () => world[call](peer, invalid));
  }
  for (const call of SENDS) assertFails("ERR_TAG", () => world[call](data, peer, ANY_TAG));
  assertNothingWasSent();
});

scenario("anything but a typed array or a region is ERR_BUFFER", { ranks: 2 }, () => {
  for (const invalid of [
    [1, 2],
    "text",
    3,
    null,
    undefined,
    {},
    new ArrayBuffer(8),
    new DataView(new ArrayBuffer(8)),
  ]) {
    for (const call of [...SENDS, ...RECEIVES]) assertFails("ERR_BUFFER", () => world[call](invalid, peer));
  }
  assertNothingWasSent();
});

scenario("a message longer than the buffer is ERR_TRUNCATE, and the next message is intact", { ranks: 2 }, () => {
  for (const memory of ["non-shared", "alloc"]) {
    for (const length of [1, 200, 20_000, LARGE_LENGTH]) {
      const next = createPattern(Float64Array, length, "next");
      const buffer = new GuardedBuffer(Float64Array, length, { memory });
      if (rank === 0) {
        world.send(buffer.data, 1);
        world.send(next, 1);
      } else {
        const capacity = length >> 1;
        assertFails("ERR_TRUNCATE", () => world.recv(buffer.data.fill(-1).subarray(0, capacity), 0));
        // Open MPI copies all of a long message before it reports the error: see test/engines/mpi/library-bugs.c.
        if (length <= 200 || !process.env.OMPI_COMM_WORLD_SIZE) assertFilled(buffer.data.subarray(capacity), -1);
        assertElements(world.recvArray(Float64Array, 0).value, next);
      }
      buffer.release();
    }
  }
});

scenario("a request reports ERR_TRUNCATE to every wait and await", { ranks: 2 }, async () => {
  if (rank === 0) {
    receiveSignal(1);
    world.send(new Int32Array(2), 1);
    return;
  }
  const request = world.irecv(data, 0);
  sendSignal(0);
  assertFails("ERR_TRUNCATE", () => request.wait());
  assertFails("ERR_TRUNCATE", () => request.wait());
  await assert.rejects(async () => await request, createErrorValidator("ERR_TRUNCATE"));
  assert.equal(await request.catch((error) => error.code), "ERR_TRUNCATE");
});

scenario(
  "a different element type is ERR_TYPE, and the next message is intact",
  { ranks: 2, needs: "typed messages" },
  () => {
    for (const length of [2, LARGE_LENGTH]) {
      const next = createPattern(Int32Array, length, "next");
      if (rank === 0) {
        for (const message of [new Float32Array(length), new Uint32Array(length), next]) world.send(message, 1);
        continue;
      }
      const into = new GuardedBuffer(Int32Array, length, { margin: 2 });
      assertFails("ERR_TYPE", () => world.recv(into.data, 0), /Float32/, /Int32/);
      assertFails("ERR_TYPE", () => world.recvArray(Int32Array, 0));
      world.recv(into.expect(next).data, 0);
      into.verify();
    }
  },
);

scenario(
  "receiving an object as an array, or an array as an object, is ERR_TYPE",
  { ranks: 2, needs: "typed messages" },
  () => {
    if (rank === 0) {
      world.sendObject("text", 1);
      world.send(new Uint8Array(8), 1);
    } else {
      assertFails("ERR_TYPE", () => world.recv(new Uint8Array(100), 0));
      assertFails("ERR_TYPE", () => world.recvObject(0));
    }
  },
);

await runScenarios();
