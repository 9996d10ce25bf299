// `waitAny` and `waitSome` on arrays that are long enough to be indexed.
import assert from "node:assert/strict";
import { commSelf, waitAny, waitSome, world } from "mpi4ts";
import { assertFails } from "../support/assertions.ts";
import { range } from "../support/data.ts";
import { Random } from "../support/random.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { receiveSignal, sendSignal } from "../support/sequencing.ts";

const MAX_READS_PER_ITEM = 60;
const message = new Int32Array(1);
const postReceive = (tag) => commSelf.irecv(new Int32Array(1), 0, tag);
const sendToSelf = (tag) => commSelf.isend(new Int32Array(1), 0, tag);
const WAITS = {
  waitAny: (requests) => [waitAny(requests)].filter((index) => index >= 0),
  waitSome,
};

function shuffleArray(array, random) {
  for (let index = array.length - 1; index > 0; index--) {
    const other = random.nextInt(index + 1);
    [array[index], array[other]] = [array[other], array[index]];
  }
  return array;
}

function createOrders(count) {
  return [range(count), range(count).reverse(), shuffleArray(range(count), new Random("order"))];
}

function countReads(array) {
  const counter = { readCount: 0 };
  counter.requests = new Proxy(array, {
    get(target, key) {
      if (key !== "length") counter.readCount++;
      return target[key];
    },
  });
  return counter;
}

/** Returns 100 pending receives with tags from 20 on, after 20 reported ones, in an array that has an index. */
function createIndexedArray() {
  const requests = range(120).map(postReceive);
  for (const tag of range(20)) {
    sendToSelf(tag);
    assert.equal(waitAny(requests), tag);
  }
  return requests;
}

function cancelAll(requests) {
  for (const request of requests) request.cancel();
}

for (const [call, waitForIndices] of Object.entries(WAITS)) {
  scenario(`${call} reads each item a constant number of times, in any order of completion`, { ranks: 2 }, () => {
    const count = 600;
    for (const order of createOrders(count)) {
      // Each request is in two arrays, which are used in turn.
      const array = range(count).map(postReceive);
      const counters = [countReads(array), countReads([...array])];
      for (const tag of order) {
        sendToSelf(tag);
        assert.deepEqual(waitForIndices(counters[tag % 2].requests), [tag]);
      }
      for (const { requests, readCount } of counters) {
        assert.ok(readCount < MAX_READS_PER_ITEM * count, `${readCount} reads of ${count} items`);
        assert.deepEqual(waitForIndices(requests), []);
      }
    }
  });

  scenario(`${call} does not reread the array for each replaced, restarted or appended item`, { ranks: 2 }, () => {
    const count = 600;
    const handles = range(count).map((tag) => commSelf.recvInit(new Int32Array(1), 0, tag));
    const array = handles.map((handle, tag) => (tag % 2 === 0 ? postReceive(tag) : handle.start()));
    const counter = countReads(array);
    for (const tag of createOrders(count).flat()) {
      sendToSelf(tag);
      assert.deepEqual(waitForIndices(counter.requests), [tag]);
      if (tag % 2 === 0) array[tag] = postReceive(tag);
      else handles[tag].start();
      if (tag % 10 !== 0) continue;
      array.push(postReceive(count));
      sendToSelf(count);
      assert.deepEqual(waitForIndices(counter.requests), [array.length - 1]);
    }
    assert.ok(counter.readCount < 3 * MAX_READS_PER_ITEM * count, `${counter.readCount} reads of ${count} items`);
    cancelAll(array);
    for (const handle of handles) handle.free();
  });

  scenario(`${call} blocks for requests that complete one at a time`, { ranks: 2 }, () => {
    const count = 400;
    const order = createOrders(count)[2];
    if (world.rank === 0) {
      for (const tag of order) {
        receiveSignal(1);
        world.send(message, 1, tag);
      }
      return;
    }
    const array = range(count).map((tag) => world.irecv(new Int32Array(1), 0, tag));
    const counter = countReads(array);
    const { requests } = counter;
    const startTime = performance.now();
    for (const tag of order) {
      // Awaiting a request must not hide its completion from a blocked wait.
      if (tag % 3 === 0) array[tag].then(() => {});
      sendSignal(0);
      assert.deepEqual(waitForIndices(requests), [tag]);
    }
    // A wait that lasts 0.25 µs per item reads the array once, so a slow peer raises the bound but cannot exceed it.
    const maxReadCount = MAX_READS_PER_ITEM * count + 4000 * (performance.now() - startTime);
    assert.ok(counter.readCount < maxReadCount, `${counter.readCount} reads of ${count} items`);
    assert.deepEqual(waitForIndices(requests), []);
  });

  scenario(`${call} agrees with a model while the array changes at random`, { ranks: 2 }, async () => {
    const random = new Random(call, world.rank);
    const models = new Map();
    const createItem = () => {
      const model = {
        tag: models.size,
        state: "pending",
        type: random.pick(["request", "request", "persistent", "user"]),
      };
      if (model.type === "request") model.request = postReceive(model.tag);
      if (model.type === "persistent") {
        model.handle = commSelf.recvInit(new Int32Array(1), 0, model.tag);
        model.request = model.handle.start();
      }
      const item = model.handle ?? model.request ?? { test: () => model.state !== "pending", wait() {} };
      models.set(item, model);
      return item;
    };
    const completeItem = (item) => {
      const model = models.get(item);
      if (model.state !== "pending") return;
      model.state = "complete";
      if (model.request) sendToSelf(model.tag);
    };
    const arrays = [range(150).map(createItem)];
    arrays.push([...arrays[0]]);
    const actions = [
      (array) => array.push(createItem()),
      (array) => array.splice(random.nextInt(array.length), 0, createItem()),
      (array) => array.length > 100 && array.splice(random.nextInt(array.length), 2),
      (array) => array.splice(random.nextInt(array.length), 1, createItem()),
      (array) => array.splice(random.nextInt(array.length), 1, random.pick(array)),
      (array) => array.splice(random.nextInt(array.length), 1, random.pick([...models.keys()])),
      (array) => random.isOneIn(10) && shuffleArray(array, random),
      (array) => completeItem(random.pick(array)),
      (array) => {
        const model = models.get(random.pick(array));
        if (!model.handle || model.state !== "reported") return;
        model.handle.start();
        model.state = "pending";
      },
      async (array) => {
        const item = random.pick(array);
        const model = models.get(item);
        if (!model.request) return;
        const settled = model.request.then(() => {});
        completeItem(item);
        await settled;
        model.state = "reported";
      },
    ];
    for (let step = 0; step < 1500; step++) {
      const array = random.pick(arrays);
      for (let remaining = random.nextInt(3); remaining > 0; remaining--) await random.pick(actions)(array);
      const findItems = (state) => array.filter((item) => models.get(item).state === state);
      if (findItems("complete").length === 0 && findItems("pending").length !== 0)
        completeItem(random.pick(findItems("pending")));
      const indices = waitForIndices(array);
      assert.equal(indices.length === 0, findItems("complete").length === 0, `step ${step}`);
      assert.equal(new Set(indices).size, indices.length, `step ${step}`);
      for (const index of indices) assert.equal(models.get(array[index]).state, "complete", `step ${step}`);
      for (const index of indices) models.get(array[index]).state = "reported";
    }
    for (const { request, handle } of models.values()) {
      request?.cancel();
      handle?.free();
    }
  });

  scenario(`${call} rejects an invalid item instead of blocking`, { ranks: 2 }, () => {
    for (const index of [19, 50, 120]) {
      const requests = createIndexedArray();
      const originals = [...requests];
      requests[index] = undefined;
      assertFails("ERR_REQUEST", () => waitForIndices(requests), new RegExp(`${call}: requests\\[${index}\\] must be`));
      cancelAll(originals);
    }
  });

  scenario(`${call} does not wait for requests that were removed from the array`, { ranks: 2 }, () => {
    const requests = createIndexedArray();
    const originals = [...requests];
    requests.fill(requests[0]);
    assert.deepEqual(waitForIndices(requests), []);
    cancelAll(originals);
  });
}

scenario("waitSome reports every index of a request that is in the array twice", { ranks: 2 }, () => {
  const requests = createIndexedArray();
  requests.push(requests[30]);
  sendToSelf(30);
  assert.deepEqual(waitSome(requests), [30, 120]);
  cancelAll(requests);
});

scenario("waitSome leaves the other completed requests unreported when one has failed", { ranks: 2 }, () => {
  const requests = createIndexedArray();
  const failure = new Error("failed");
  requests[19] = { test: () => true, wait: () => assert.fail(failure) };
  sendToSelf(30);
  while (!requests[30].test());
  assert.throws(() => waitSome(requests), failure);
  requests.reverse();
  assert.deepEqual(waitSome(requests), [119 - 30]);
  requests.splice(119 - 19, 1);
  cancelAll(requests);
});

scenario("a stream of completions does not starve an item that was replaced", { ranks: 2 }, () => {
  const requests = createIndexedArray();
  requests[3] = sendToSelf(1000);
  commSelf.recv(message, 0, 1000);
  let callCount = 0;
  do {
    assert.ok(++callCount < 1000, "index 3 was not reported");
    requests[19] = postReceive(19);
    sendToSelf(19);
    while (!requests[19].test());
  } while (waitAny(requests) !== 3);
  cancelAll(requests);
});

await runScenarios();
