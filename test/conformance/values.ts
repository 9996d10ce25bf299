// On every route between ranks and threads, a value arrives whole or is refused with its property path.
import assert from "node:assert/strict";
import { MpiError, PROC_NULL, thread, world } from "mpi4ts";
import { assertFails } from "../support/assertions.ts";
import { range } from "../support/data.ts";
import { runScenarios, scenario } from "../support/scenario.ts";
import {
  assertSameError,
  checkBuiltins,
  checkErrorsAndGetters,
  createErrors,
  createUncloneableError,
  validateUncloneableError,
} from "../support/value-cases.ts";

const peer = 1 - world.rank;

/** The entry point of `thread`, which passes one argument, and of `icall`, which passes a communicator first. */
export default function handleRequest(...args) {
  const request = args.at(-1);
  if (request.action === "throw uncloneable") throw createUncloneableError();
  if (request.action === "throw") throw request.error;
  return request.action === "return URL" ? { urls: [new URL("file:///data")] } : request;
}

function exchangeWithPeer(value) {
  const request = world.isendObject(value, peer);
  const received = world.recvObject(peer).value;
  request.wait();
  return received;
}

const echoOnThread = (value) => thread(import.meta.url, value).wait();
/** Each rank has its own random keys and timestamps, so it compares only values that it has sent itself. */
const echoOnPeer = (value) => exchangeWithPeer(exchangeWithPeer(value));

scenario("sendObject delivers or refuses each built-in value", { ranks: 2 }, async () => {
  await checkBuiltins(echoOnPeer, "value", { convertsToBytes: true });
  await checkErrorsAndGetters(echoOnPeer, "value", MpiError);
  assertFails("ERR_ARG", () => world.sendObject({ world }, peer), /value\.world to another rank/);
  assertFails("ERR_ARG", () => world.sendObject([Symbol()], PROC_NULL), /value\[0\]/);
});

scenario("the sender refuses a value that is too deep for the receiver", { ranks: 2 }, () => {
  const createList = (depth) => range(depth).reduce((next) => ({ next }), null);
  let depth = 0;
  for (let node = exchangeWithPeer(createList(5000)); node; node = node.next) depth++;
  assert.equal(depth, 5000);
  assertFails("ERR_ARG", () => world.sendObject(createList(9000), PROC_NULL), /value\.next/);
  assertFails("ERR_ARG", () => world.sendObject([createList(1001), new Error()], PROC_NULL), /1000 levels.*an error/);
});

scenario("the object collectives keep errors whole, and name the refused value", { ranks: 2 }, async () => {
  const { rank } = world;
  for (const [rootName, roundTrip] of [
    ["value", (value) => world.allgatherObject(value)[rank]],
    ["values[1]", (value) => world.alltoallObject(world.alltoallObject([0, value]))[1]],
  ] as const) {
    await checkErrorsAndGetters(roundTrip, rootName, MpiError);
  }
});

scenario("pending sends keep their values while later ones are encoded", { ranks: 2 }, () => {
  const values = range(60).map((index) => ({ index, data: new Float64Array(index ** 2 + 1).fill(index) }));
  const requests = values.map((value) => world.isendObject(value, peer));
  for (const value of values) assert.deepEqual(world.recvObject(peer).value, value);
  for (const request of requests) request.wait();
});

scenario("a getter can send an object while its own object is encoded", { ranks: 2 }, () => {
  const value = {
    first: "outer",
    get second() {
      return exchangeWithPeer({ inner: [1] });
    },
  };
  assert.deepEqual(exchangeWithPeer(value), { first: "outer", second: { inner: [1] } });
});

scenario("thread delivers or refuses each built-in value", { ranks: 1 }, async () => {
  await checkBuiltins(echoOnThread, "arg");
  await checkErrorsAndGetters(echoOnThread, "arg", MpiError);
  assertFails("ERR_ARG", () => echoOnThread({ action: "return URL" }), /result\.urls\[0\] .*URL/);
});

scenario("an error that thread or icall throws arrives whole", { ranks: 1 }, () => {
  for (const run of [echoOnThread, (value) => world.icall(import.meta.url, value).wait()]) {
    for (const error of createErrors(MpiError)) {
      assert.throws(
        () => run({ action: "throw", error }),
        (thrown) => assertSameError(thrown, error) ?? true,
      );
    }
    assert.throws(() => run({ action: "throw uncloneable" }), validateUncloneableError);
  }
});

await runScenarios();
