// Completing, awaiting and canceling requests.
import assert from "node:assert/strict";
import { testAll, waitAll, waitAny, waitSome, world } from "mpi4ts";
import { assertElements, assertStatus, EMPTY_STATUS } from "../support/assertions.ts";
import { createPattern, LARGE_LENGTH, range } from "../support/data.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { receiveSignal, sendSignal, spinUntil } from "../support/sequencing.ts";

const { rank } = world;
const peer = 1 - rank;

/** Rank 0 sends each batch of tags when rank 1 signals; rank 1 runs `body` with a receive posted for every tag. */
function sendInBatches(batches, body) {
  if (rank === 1) return body(range(batches.flat().length).map((tag) => world.irecv(new Int32Array(1), 0, tag)));
  for (const batch of batches) {
    receiveSignal(1);
    for (const tag of batch) world.send(Int32Array.of(tag), 1, tag);
  }
}

scenario("test is false until the message arrives, and a request can be waited for again", { ranks: 2 }, () =>
  sendInBatches([[0]], async ([request]) => {
    assert.equal(request.test(), false);
    sendSignal(0);
    spinUntil(() => request.test());
    for (const status of [request.wait(), request.wait(), await request]) assertStatus(status, [0, 0, 1]);
    assert.equal(request.test(), true);
  }),
);

scenario("a status is not changed by later receives", { ranks: 2 }, () => {
  const tags = [1, 2, 3];
  const statuses = tags.map((tag) => world.sendrecv(new Int8Array(tag), peer, new Int8Array(3), peer, tag));
  for (const [i, tag] of tags.entries()) assertStatus(statuses[i], [peer, tag, tag]);
});

scenario("test alone drives a large transfer", { ranks: 2 }, () => {
  const received = new Float64Array(LARGE_LENGTH);
  const requests = [world.isend(createPattern(Float64Array, LARGE_LENGTH, rank), peer), world.irecv(received, peer)];
  spinUntil(() => testAll(requests));
  assertElements(received, createPattern(Float64Array, LARGE_LENGTH, peer));
});

scenario("await alone drives a large transfer", { ranks: 2 }, async () => {
  const received = new Float64Array(LARGE_LENGTH);
  await Promise.all([world.isend(createPattern(Float64Array, LARGE_LENGTH, rank), peer), world.irecv(received, peer)]);
  assertElements(received, createPattern(Float64Array, LARGE_LENGTH, peer));
});

scenario("await leaves the event loop running", { ranks: 2 }, () =>
  sendInBatches([[0]], async ([request]) => {
    setTimeout(() => sendSignal(0), 5);
    assertStatus(await request, [0, 0, 1]);
  }),
);

scenario("an awaited request settles when a blocking call has completed it", { ranks: 2 }, () =>
  sendInBatches([[0, 1]], async ([first, second]) => {
    const tag = first.then((status) => status.tag);
    sendSignal(0);
    second.wait();
    assert.equal(await tag, 0);
  }),
);

scenario("then, catch and finally chain as on a promise", { ranks: 2 }, () =>
  sendInBatches([[0]], async ([request]) => {
    const calls = [];
    const chains = [
      request.then((status) => status.count + 1),
      request.catch(() => calls.push("catch")),
      request.finally(() => calls.push("finally")),
    ];
    sendSignal(0);
    const [mapped, ...forwardedStatuses] = await Promise.all(chains);
    assert.deepEqual([mapped, calls], [2, ["finally"]]);
    for (const status of forwardedStatuses) assertStatus(status, [0, 0, 1]);
  }),
);

scenario("waitAny reports each request once, as it completes", { ranks: 2 }, () =>
  sendInBatches([[2], [0], [1]], (requests) => {
    for (const expected of [2, 0, 1]) {
      sendSignal(0);
      assert.equal(waitAny(requests), expected);
    }
    assert.equal(waitAny(requests), -1);
  }),
);

scenario("waitAny skips a request that wait has already reported", { ranks: 2 }, () =>
  sendInBatches([[0], [1]], (requests) => {
    sendSignal(0);
    requests[0].wait();
    sendSignal(0);
    assert.deepEqual([waitAny(requests), waitAny(requests)], [1, -1]);
  }),
);

scenario("waitSome reports all completed requests, and testAll does not block", { ranks: 2 }, () =>
  sendInBatches([[3, 1], [0], [2]], (requests) => {
    sendSignal(0);
    spinUntil(() => testAll([requests[1], requests[3]]));
    assert.deepEqual(waitSome(requests).sort(), [1, 3]);
    assert.equal(testAll(requests), false);
    for (const expected of [0, 2]) {
      sendSignal(0);
      assert.deepEqual(waitSome(requests), [expected]);
    }
    assert.equal(testAll(requests), true);
    assert.deepEqual(waitSome(requests), []);
  }),
);

scenario("an empty list of requests completes immediately", { ranks: 2 }, () => {
  waitAll([]);
  assert.deepEqual([waitAny([]), waitSome([]), testAll([])], [-1, [], true]);
});

scenario("a canceled receive matches no message", { ranks: 2 }, () => {
  const [untouched, received] = [Int32Array.of(-1, -1), new Int32Array(1)];
  const requests = [world.irecv(untouched.subarray(1), peer, 4), world.irecv(untouched.subarray(0, 1))];
  for (const request of requests) {
    assert.equal(request.cancel(), true);
    assert.equal(request.test(), true);
    assertStatus(request.wait(), EMPTY_STATUS);
  }
  world.barrier();
  world.sendrecv(Int32Array.of(9), peer, received, peer, 4);
  assert.deepEqual([...untouched, received[0]], [-1, -1, 9]);
});

scenario("a matched receive and a send cannot be canceled", { ranks: 2 }, () => {
  const received = new Int32Array(1);
  const sendRequest = world.issend(Int32Array.of(9), peer, 4);
  assert.equal(sendRequest.cancel(), false);
  const receiveRequest = world.irecv(received, peer, 4);
  spinUntil(() => receiveRequest.test());
  assert.equal(receiveRequest.cancel(), false);
  assertStatus(receiveRequest.wait(), [peer, 4, 1]);
  assertElements(received, [9]);
  sendRequest.wait();
});

await runScenarios();
