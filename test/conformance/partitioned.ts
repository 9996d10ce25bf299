// Partitioned point-to-point communication.
import assert from "node:assert/strict";
import { PROC_NULL, world } from "mpi4ts";
import { assertElements, assertFails, assertStatus, EMPTY_STATUS } from "../support/assertions.ts";
import { createPattern, range } from "../support/data.ts";
import { GuardedBuffer } from "../support/guarded-buffer.ts";
import { Random } from "../support/random.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { receiveSignal, sendSignal, spinUntil } from "../support/sequencing.ts";

const { rank } = world;

function transferPartitions({ length, sendPartitions, receivePartitions, memory }) {
  const random = new Random(length, sendPartitions);
  const buffer = new GuardedBuffer(Float64Array, length, { memory, margin: 1 });
  const sender = rank === 0 ? world.psendInit(buffer.data, sendPartitions, 1, 5) : undefined;
  const handle = sender ?? world.precvInit(buffer.data, receivePartitions, 0, 5);
  for (const iteration of range(3)) {
    const values = createPattern(Float64Array, length, iteration);
    handle.start();
    if (sender) {
      // Each partition is written only after `start`, immediately before it is marked ready.
      for (const partition of random.shuffle(range(sendPartitions))) {
        const offset = (partition * length) / sendPartitions;
        buffer.write(values.subarray(offset, offset + length / sendPartitions), offset);
        sender.ready(partition);
      }
      sender.wait();
    } else {
      assertStatus(handle.wait() as never, [0, 5, length]);
    }
    buffer.expect(values).verify();
  }
  handle.free();
  buffer.release();
}

scenario("partitions that are marked ready in any order arrive, in every iteration", { ranks: 2 }, () => {
  for (const memory of ["non-shared", "alloc"]) {
    for (const length of [0, 12, 1200, 300_000]) {
      for (const partitions of [1, 12])
        transferPartitions({ length, sendPartitions: partitions, receivePartitions: partitions, memory });
    }
  }
});

scenario("sender and receiver may use different partition counts", { ranks: 2 }, () => {
  for (const length of [12, 120_000]) {
    transferPartitions({ length, sendPartitions: 4, receivePartitions: 6, memory: "non-shared" });
    transferPartitions({ length, sendPartitions: 12, receivePartitions: 1, memory: "alloc" });
  }
});

scenario("a partition arrives while the others are not ready", { ranks: 2 }, () => {
  const data = new Int32Array(6);
  if (rank === 0) {
    using sender = world.psendInit(data, 3, 1);
    for (const iteration of [1, 2]) {
      sender.start();
      data.fill(iteration, 2, 4);
      sender.ready(1);
      receiveSignal(1);
      sender.ready(0);
      sender.ready(2);
      sender.wait();
    }
    return;
  }
  using receiver = world.precvInit(data, 3, 0, 0);
  for (const iteration of [1, 2]) {
    receiver.start();
    spinUntil(() => receiver.arrived(1));
    assertElements(data.subarray(2, 4), [iteration, iteration]);
    assert.deepEqual([receiver.arrived(0), receiver.arrived(2), receiver.test()], [false, false, false]);
    sendSignal(0);
    receiver.wait();
  }
});

scenario(
  "requests with the same tag match in initialization order, and never match a plain message",
  { ranks: 2 },
  () => {
    const arrays = [1, 2].map((value) => new Int32Array(2).fill(rank === 0 ? value : 0));
    if (rank === 0) {
      const senders = arrays.map((array) => world.psendInit(array, 1, 1, 3));
      const plain = world.isend(Int32Array.of(7, 7), 1, 3);
      for (const sender of [senders[1], senders[0]]) {
        sender.start();
        sender.ready(0);
      }
      for (const request of [...senders, plain]) request.wait();
      for (const sender of senders) sender.free();
      return;
    }
    const receivers = arrays.map((array) => world.precvInit(array, 1, 0, 3));
    for (const request of receivers.map((receiver) => receiver.start())) request.wait();
    assertElements(world.recvArray(Int32Array, 0, 3).value, [7, 7]);
    assertElements(arrays[0], [1, 1]);
    assertElements(arrays[1], [2, 2]);
    for (const receiver of receivers) receiver.free();
  },
);

scenario("a partitioned request with PROC_NULL as the peer completes", { ranks: 2 }, () => {
  using sender = world.psendInit(new Int32Array(2), 1, PROC_NULL);
  sender.start();
  sender.ready(0);
  sender.wait();
  using receiver = world.precvInit(new Int32Array(2), 1, PROC_NULL, 0);
  receiver.start();
  assert.equal(receiver.arrived(0), true);
  assertStatus(receiver.wait(), EMPTY_STATUS);
});

scenario("invalid partitions are rejected", { ranks: 2 }, () => {
  const data = new Int32Array(6);
  assertFails("ERR_COUNT", () => world.psendInit(data, 4, 1 - rank));
  assertFails("ERR_COUNT", () => world.precvInit(data, 4, 1 - rank, 0));
  assertFails(["ERR_ARG", "ERR_COUNT"], () => world.psendInit(data, 0, 1 - rank));
  if (rank === 0) {
    using sender = world.psendInit(data, 2, 1);
    assertFails("ERR_REQUEST", () => sender.ready(0));
    sender.start();
    for (const invalid of [-1, 2, 0.5]) assertFails("ERR_ARG", () => sender.ready(invalid));
    sender.ready(0);
    assertFails(["ERR_ARG", "ERR_REQUEST"], () => sender.ready(0));
    sender.ready(1);
    sender.wait();
  } else {
    using receiver = world.precvInit(data, 2, 0, 0);
    receiver.start();
    assertFails("ERR_ARG", () => receiver.arrived(2));
    receiver.wait();
  }
});

await runScenarios();
