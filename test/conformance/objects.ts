// Point-to-point transfers of JavaScript values.
import assert from "node:assert/strict";
import { alloc, free, world } from "mpi4ts";
import { assertElements } from "../support/assertions.ts";
import { createPattern, ELEMENT_TYPES, getBoundaryLengths, range } from "../support/data.ts";
import { GuardedBuffer, MEMORY_TYPES } from "../support/guarded-buffer.ts";
import { assertSameGraph } from "../support/same-graph.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import { receiveSignal, sendSignal } from "../support/sequencing.ts";

const { rank } = world;
const peer = 1 - rank;

/** Sends `value` to the peer, and returns the value that the peer sent. */
function exchangeWithPeer(value) {
  const request = world.isendObject(value, peer);
  const received = world.recvObject<typeof value>(peer).value;
  request.wait();
  return received;
}

scenario("values that serializers often alter are received unchanged", { ranks: 2 }, () => {
  class Point {
    x = 1;
    get y() {
      return 2;
    }
  }
  const cycle = { self: undefined };
  cycle.self = cycle;
  const shared = new Float32Array(2);
  const values = [
    -0,
    [-0, 0],
    "\ud800",
    { "\udc00": "a\udbffb\0" },
    JSON.parse('{"__proto__": {"polluted": true}}'),
    Object.assign(new Array(5), { 1: undefined, extra: 1 }),
    Object.assign([1, 2], { extra: 1 }),
    Object.assign(Object.create(null), { bare: 1 }),
    { toJSON: 1, missing: undefined, [Symbol("dropped")]: 1 },
    new Point(),
    new Date(NaN),
    new RangeError("outer", { cause: new Error("inner") }),
    new DataView(Uint8Array.of(1, 2, 3).buffer),
    Buffer.from("a Buffer becomes a Uint8Array"),
    -(2n ** 200n),
    cycle,
    [shared, shared, cycle, cycle],
    range(500).reduce((inner) => ({ inner }), {}),
  ];
  for (const value of values) assertSameGraph(exchangeWithPeer(value), structuredClone(value));
});

scenario("a typed array arrives as a copy of just its own elements", { ranks: 2 }, () => {
  for (const type of ELEMENT_TYPES) {
    for (const memory of MEMORY_TYPES) {
      const values = createPattern(type, 5, memory);
      const part = new GuardedBuffer(type, 5, { memory, margin: 3 }).write(values);
      const nested = exchangeWithPeer({ map: new Map([[1, [part.data]]]) });
      const copies = [exchangeWithPeer(part.data), nested.map.get(1)[0]];
      part.reset();
      world.barrier();
      for (const copy of copies) {
        assert.deepEqual([copy.constructor, copy.buffer.constructor], [type, ArrayBuffer]);
        assert.equal(copy.buffer.byteLength, values.byteLength);
        assertElements(copy, values);
      }
      part.release();
    }
  }
});

scenario("objects of every size are delivered", { ranks: 2 }, () => {
  for (const length of getBoundaryLengths(Uint8Array)) {
    const text = "abcdefg".repeat(length / 7 + 1).slice(0, length);
    assert.ok(exchangeWithPeer(text) === text, `a string of ${length} characters changed`);
  }
  const large = alloc(Float64Array, 2 ** 21);
  large.set(createPattern(Float64Array, large.length, "large"));
  assertElements(exchangeWithPeer({ large }).large, large);
  free(large);
  const records = range(20_000).map((id) => ({ id, name: `n${id}` }));
  assert.deepEqual(exchangeWithPeer(records), records);
});

scenario("objects match by tag and keep their order among arrays", { ranks: 2 }, async () => {
  if (rank === 0) {
    receiveSignal(1);
    world.sendObject("first", 1);
    world.send(Int32Array.of(2), 1);
    world.sendObject("third", 1);
    await world.isendObject("tagged", 1, 9);
    return;
  }
  const request = world.irecvObject(0, 9);
  assert.equal(request.test(), false);
  sendSignal(0);
  const first = world.recvObject();
  assert.deepEqual([first.value, first.source, first.tag], ["first", 0, 0]);
  assertElements(world.recvArray(Int32Array).value, [2]);
  assert.equal(world.recvObject().value, "third");
  const { value, source, tag } = await request;
  assert.deepEqual([value, source, tag], ["tagged", 0, 9]);
});

scenario("a value that cannot be cloned is rejected, and nothing is sent", { ranks: 2 }, () => {
  for (const value of [() => {}, Symbol("no"), { deep: [new WeakMap()] }, { method() {} }]) {
    assert.throws(() => world.sendObject(value, peer));
  }
  assert.equal(exchangeWithPeer("next"), "next");
});

await runScenarios();
