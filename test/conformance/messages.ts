// Point-to-point transfers of every type, size, allocator and send mode.
import assert from "node:assert/strict";
import { ANY_SOURCE, ANY_TAG, PROC_NULL, world } from "mpi4ts";
import { assertElements, assertStatus, EMPTY_STATUS } from "../support/assertions.ts";
import { createPattern, ELEMENT_TYPES, getBoundaryLengths, LARGE_LENGTH } from "../support/data.ts";
import { GuardedBuffer, MEMORY_TYPES } from "../support/guarded-buffer.ts";
import { Random } from "../support/random.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { receiveSignal, sendSignal, sleepSeconds, spinUntil } from "../support/sequencing.ts";

const { rank, size } = world;

/** Transfers one message from rank 0 to rank 1. `receiveFirst` says whether the receive is posted before the send. */
function transferMessage(type, length, { memoryKinds, margins, receiveFirst }) {
  const values = createPattern(type, length, length);
  const buffer = new GuardedBuffer(type, length, { memory: memoryKinds[rank], margin: margins[rank] });
  if (rank === 0 && receiveFirst) {
    receiveSignal(1);
    world.send(buffer.write(values).data, 1, 7);
  } else if (rank === 0) {
    const request = world.isend(buffer.write(values).data, 1, 7);
    sendSignal(1);
    request.wait();
  } else if (receiveFirst) {
    const request = world.irecv(buffer.expect(values).data, 0, 7);
    sendSignal(0);
    assertStatus(request.wait(), [0, 7, length]);
  } else {
    receiveSignal(0);
    assertStatus(world.recv(buffer.expect(values).data, 0, 7), [0, 7, length]);
  }
  buffer.verify().release();
}

scenario("a message of every element type is delivered", { ranks: 2 }, () => {
  const random = new Random("types");
  for (const type of ELEMENT_TYPES) {
    for (const length of getBoundaryLengths(type, 2 ** 16)) {
      const memoryKinds = [random.pick(MEMORY_TYPES), random.pick(MEMORY_TYPES)];
      transferMessage(type, length, {
        memoryKinds,
        margins: [random.nextInt(3), random.nextInt(3)],
        receiveFirst: random.isOneIn(2),
      });
    }
  }
});

for (const from of ["non-shared", "alloc"]) {
  for (const to of ["non-shared", "alloc"]) {
    scenario(`a message of every size is delivered, from ${from} to ${to} memory`, { ranks: 2 }, () => {
      const random = new Random(from, to);
      for (const length of getBoundaryLengths(Uint8Array)) {
        for (const receiveFirst of [true, false]) {
          const margins = [random.pick([0, 0, 1, 4]), random.pick([0, 0, 3, 4])];
          transferMessage(Uint8Array, length, { memoryKinds: [from, to], margins, receiveFirst });
        }
      }
    });
  }
}

scenario("floats are transferred bit for bit", { ranks: 2 }, () => {
  const values = Float64Array.of(-0, NaN, -Infinity, Number.MIN_VALUE);
  const received = new Float64Array(4);
  world.sendrecv(values, 1 - rank, received, 1 - rank);
  assertElements(received, values);
});

scenario("a short message does not modify the rest of the buffer, and its tag is 0 by default", { ranks: 2 }, () => {
  for (const length of [0, 3, LARGE_LENGTH]) {
    const values = createPattern(Float64Array, length, "short");
    const into = new GuardedBuffer(Float64Array, length + 5);
    if (rank === 0) world.send(values, 1);
    else assertStatus(world.recv(into.expect(values).data), [0, 0, length]);
    into.verify();
  }
});

scenario("the sender may overwrite its buffer once send returns", { ranks: 2 }, () => {
  for (const memory of MEMORY_TYPES) {
    for (const length of [1, 300, 20_000, LARGE_LENGTH]) {
      const values = createPattern(Float64Array, length, memory);
      const buffer = new GuardedBuffer(Float64Array, length, { memory });
      if (rank === 0) {
        world.send(buffer.write(values).data, 1);
        buffer.reset();
      } else {
        sleepSeconds(0.002);
        world.recv(buffer.expect(values).data, 0);
      }
      buffer.verify().release();
    }
  }
});

scenario("issend is incomplete until the matching receive is posted", { ranks: 2 }, () => {
  for (const length of [0, 1, LARGE_LENGTH]) {
    const values = createPattern(Float64Array, length, "issend");
    if (rank === 0) {
      const request = world.issend(values, 1, 2);
      receiveSignal(1);
      assert.equal(request.test(), false);
      sendSignal(1);
      spinUntil(() => request.test());
    } else {
      world.probe(0, 2);
      sendSignal(0);
      receiveSignal(0);
      assertElements(world.recvArray(Float64Array, 0, 2).value, values);
    }
  }
});

scenario("ssend returns only after the matching receive is posted", { ranks: 2 }, () => {
  if (rank === 0) {
    world.ssend(Int32Array.of(1), 1, 1);
    world.send(Int32Array.of(2), 1, 2);
    return;
  }
  world.probe(0, 1);
  sleepSeconds();
  assert.equal(world.iprobe(0, 2), undefined);
  for (const tag of [1, 2]) assertElements(world.recvArray(Int32Array, 0, tag).value, [tag]);
});

scenario("sendrecv shifts one array around a ring, in place", { ranks: [1, 2, 3] }, () => {
  const [left, right] = [(rank + size - 1) % size, (rank + 1) % size];
  for (const memory of ["non-shared", "alloc"]) {
    for (const length of [0, 1, 3000, LARGE_LENGTH]) {
      const buffer = new GuardedBuffer(Float64Array, length, { memory }).write(
        createPattern(Float64Array, length, rank),
      );
      assertStatus(world.sendrecv(buffer.data, right, buffer.data, left, 3), [left, 3, length]);
      buffer.expect(createPattern(Float64Array, length, left));
      buffer.verify().release();
    }
  }
});

scenario("a rank sends to itself", { ranks: [1, 2] }, () => {
  for (const length of [0, 5, LARGE_LENGTH]) {
    const [values, received] = [createPattern(Float64Array, length, "self"), new Float64Array(length)];
    const sendRequest = world.isend(values, rank);
    assertStatus(world.recv(received, rank), [rank, 0, length]);
    sendRequest.wait();
    assertElements(received, values);

    const receiveRequest = world.irecv(received.fill(0), rank);
    world.ssend(values, rank);
    receiveRequest.wait();
    assertElements(received, values);
  }
});

scenario("a call with PROC_NULL as the peer completes immediately, in every form", { ranks: 1 }, () => {
  const buffer = new GuardedBuffer(Int32Array, 4);
  const { data } = buffer;
  world.send(data, PROC_NULL);
  world.ssend(data, PROC_NULL);
  world.sendObject({}, PROC_NULL);
  const sender = world.sendInit(data, PROC_NULL);
  const receiver = world.recvInit(data, PROC_NULL, 5);
  const sends = [world.isend(data, PROC_NULL), world.issend(data, PROC_NULL), world.isendObject({}, PROC_NULL)];
  const receives = [world.irecv(data, PROC_NULL, 5), receiver.start()];
  for (const request of [...sends, sender.start(), ...receives]) assert.equal(request.test(), true);

  const statuses = [
    ...receives.map((request) => request.wait()),
    receiver.run(),
    world.recv(data, PROC_NULL, 5),
    world.sendrecv(data, PROC_NULL, data, PROC_NULL, 5),
    world.probe(PROC_NULL, 5),
    world.iprobe(PROC_NULL, 5),
  ];
  for (const status of statuses) assertStatus(status, EMPTY_STATUS);
  for (const { value, source, tag } of [world.recvObject(PROC_NULL), world.irecvObject(PROC_NULL).wait()]) {
    assert.deepEqual([value, source, tag], [undefined, PROC_NULL, ANY_TAG]);
  }
  const { value, source, tag } = world.recvArray(Int32Array, PROC_NULL);
  assertStatus({ source, tag, count: value.length }, EMPTY_STATUS);

  assert.equal(world.iprobe(ANY_SOURCE), undefined);
  buffer.verify();
  sender.wait();
  sender.free();
  receiver.free();
});

await runScenarios();
