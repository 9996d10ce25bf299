// Message matching: tags, sources, wildcards, ordering and probes.
import assert from "node:assert/strict";
import { ANY_SOURCE, ANY_TAG, engine, waitAll, world } from "mpi4ts";
import { assertElements, assertFails, assertStatus } from "../support/assertions.ts";
import { createPattern, ELEMENT_TYPES, getBoundaryLengths, LARGE_LENGTH, range } from "../support/data.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { receiveSignal, sendSignal, spinUntil } from "../support/sequencing.ts";
import { floodSlowReceiver } from "../support/workloads.ts";

const { rank, size } = world;

scenario("a receive matches by tag past earlier messages, small or large", { ranks: 2 }, () => {
  const messages = [1, LARGE_LENGTH, 0, 5000, 2].map((length, tag) => createPattern(Float64Array, length, tag));
  if (rank === 0) waitAll(messages.map((message, tag) => world.isend(message, 1, tag)));
  else for (const tag of [4, 1, 3, 0, 2]) assertElements(world.recvArray(Float64Array, 0, tag).value, messages[tag]);
});

scenario("a message matches the earliest posted receive, with or without wildcards", { ranks: 2 }, () => {
  if (rank === 0) {
    receiveSignal(1);
    for (const [i, tag] of [5, 5, 5, 5, 5, 6].entries()) world.send(Int32Array.of(i), 1, tag);
    return;
  }
  const sources = [0, ANY_SOURCE, 0, 0, ANY_SOURCE, 0];
  const tags = [6, 5, 5, ANY_TAG, ANY_TAG, 5];
  const received = new Int32Array(6);
  const requests = tags.map((tag, i) => world.irecv(received.subarray(i, i + 1), sources[i], tag));
  sendSignal(0);
  waitAll(requests);
  assertElements(received, [5, 0, 1, 2, 3, 4]);
});

scenario("a receive matches by source", { ranks: 4 }, () => {
  if (rank > 0) world.send(Int32Array.of(rank), 0);
  else for (const source of [3, 1, 2]) assertElements(world.recvArray(Int32Array, source).value, [source]);
});

scenario("ANY_SOURCE keeps each sender's order", { ranks: 4 }, () => {
  const MESSAGE_COUNT = 3000;
  const message = new Int32Array(2);
  if (rank > 0) {
    for (const i of range(MESSAGE_COUNT)) world.send(Int32Array.of(rank, i), 0, i % 7);
    return;
  }
  const receivedCounts = new Int32Array(size);
  for (const _ of range(MESSAGE_COUNT * (size - 1))) {
    const { source, tag } = world.recv(message);
    assert.equal(tag, receivedCounts[source] % 7);
    assertElements(message, [source, receivedCounts[source]++]);
  }
});

scenario("200,000 messages of mixed sizes reach wildcard receives in order", { ranks: 2 }, () => {
  const [allLengths, smallLengths] = [getBoundaryLengths(Int32Array), getBoundaryLengths(Int32Array, 2 ** 15)];
  const buffer = new Int32Array(allLengths.at(-1));
  for (let i = 0; i < 200_000; i++) {
    let length = i % 19;
    if (i % 20 === 0) length = smallLengths[(i / 20) % smallLengths.length];
    if (i % 2000 === 0) length = allLengths[(i / 2000) % allLengths.length];
    const last = Math.max(length - 1, 0);
    if (rank === 0) {
      buffer[0] = buffer[last] = i;
      world.send(buffer.subarray(0, length), 1, i % 1000);
      continue;
    }
    const { tag, count } = world.recv(buffer);
    if (tag !== i % 1000 || count !== length || (length > 0 && (buffer[0] !== i || buffer[last] !== i))) {
      assert.fail(
        `message ${i} of ${length} elements arrived with tag ${tag}, ${count} elements and first element ${buffer[0]}`,
      );
    }
  }
});

// A matcher that searches a list needs 5 billion steps here, and exceeds the timeout.
scenario(
  "100,000 isends with distinct tags are received in reverse",
  { ranks: 2, needs: "matching in linear time" },
  () => {
    const tags = range(100_000);
    const values = Int32Array.from(tags);
    if (rank === 0) {
      waitAll(tags.map((tag) => world.isend(values.subarray(tag, tag + 1), 1, tag)));
      return;
    }
    const received = new Int32Array(1);
    for (const tag of tags.reverse()) {
      world.recv(received, 0, tag);
      assert.equal(received[0], tag);
    }
  },
);

scenario("a slow receiver loses nothing", { ranks: 2 }, () => floodSlowReceiver(100_000));

scenario("two ranks that flood each other both finish", { ranks: 2 }, () => {
  const messages = range(2000).map((i) => createPattern(Int32Array, (i * 37) % 1500, i % 10));
  const requests = messages.map((message) => world.isend(message, 1 - rank));
  for (const message of messages) assertElements(world.recvArray(Int32Array, 1 - rank).value, message);
  waitAll(requests);
});

scenario("the maximum tag is accepted", { ranks: 2, needs: "31-bit tags" }, () => {
  if (rank === 0) world.send(new Int8Array(1), 1, 2 ** 31 - 1);
  else assertStatus(world.recv(new Int8Array(1)), [0, 2 ** 31 - 1, 1]);
});

scenario("a probe returns the next message's status without receiving it", { ranks: 2 }, () => {
  for (const length of [0, 6, LARGE_LENGTH]) {
    if (rank === 0) {
      receiveSignal(1);
      world.send(new Float64Array(length), 1, 8);
      continue;
    }
    assert.equal(world.iprobe(), undefined);
    sendSignal(0);
    spinUntil(() => world.iprobe(0, 8));
    assert.equal(world.iprobe(0, 9), undefined);
    const wildcardArgs = [ANY_SOURCE, ANY_TAG, Float64Array] as const;
    const probed = [world.probe(...wildcardArgs), world.iprobe(...wildcardArgs), world.probe(0, 8, Float64Array)];
    const untyped = world.probe();
    if (engine === "threads" || length === 0) probed.push(untyped);
    else assertFails("ERR_TYPE", () => untyped.count, /Pass the type, as in probe/);
    for (const status of [...probed, world.recv(new Float64Array(length))]) assertStatus(status, [0, 8, length]);
  }
});

scenario("recvArray allocates an array of the message's type and length", { ranks: 2 }, () => {
  for (const type of ELEMENT_TYPES) {
    for (const length of [0, 3, 70_000]) {
      const values = createPattern(type, length, "recvArray");
      if (rank === 0) {
        world.send(values, 1, length);
        continue;
      }
      const { value, source, tag } = world.recvArray<typeof values>(type);
      assert.deepEqual([value.constructor, source, tag], [type, 0, length]);
      assertElements(value, values);
    }
  }
});

scenario("a wildcard receive never matches a collective's messages", { ranks: [2, 4] }, () => {
  const request = world.irecv(new Float64Array(1));
  assert.equal(world.allreduce(1, "sum"), size);
  assert.equal(world.bcastObject("text", 0), "text");
  assert.equal(request.test(), false);
  world.barrier();
  world.send(new Float64Array(1), (rank + 1) % size, 3);
  assertStatus(request.wait(), [(rank + size - 1) % size, 3, 1]);
});

await runScenarios();
