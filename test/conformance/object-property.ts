// Property tests: a value that is sent with sendObject arrives as structuredClone would copy it.
import * as fc from "fast-check";
import { world } from "mpi4ts";
import { SEED } from "../support/random.ts";
import { assertSameGraph } from "../support/same-graph.ts";
import { runScenarios, scenario } from "../support/scenario.ts";

const codeUnit = fc.oneof(fc.nat(0xff), fc.nat(0xffff), fc.integer({ min: 0xd800, max: 0xdfff }));
const text = fc.oneof(fc.string(), fc.string({ unit: codeUnit.map((unit) => String.fromCharCode(unit)) }));
const key = fc.oneof(text, fc.constantFrom("__proto__", "constructor", "toString", "length", "", "0", "7", "-1"));
const errorType = fc.constantFrom(Error, TypeError, RangeError);

const leaf = fc.oneof(
  fc.constantFrom(undefined, null, true, false, -0, NaN, Infinity, 2 ** 31, -(2 ** 31), 2 ** 53),
  fc.integer(),
  fc.double(),
  fc.bigInt(),
  text,
  fc.date({ noInvalidDate: false }),
  fc.constantFrom(/a+/giu, /[^/]\d/sy),
  fc.tuple(errorType, text).map(([type, message]) => new type(message)),
  fc.oneof(fc.double(), fc.string(), fc.boolean(), fc.bigInt()).map(Object),
  fc.oneof(fc.int8Array(), fc.uint8ClampedArray(), fc.uint16Array(), fc.float64Array(), fc.bigInt64Array()),
  fc.uint8Array().map((bytes) => bytes.buffer),
);

const { tree } = fc.letrec((tie) => ({
  tree: fc.oneof(
    { maxDepth: 4, depthSize: "medium" },
    leaf,
    fc.array(tie("tree"), { maxLength: 5 }),
    fc.sparseArray(tie("tree"), { maxLength: 40, maxNumElements: 3 }),
    fc.array(fc.tuple(key, tie("tree")), { maxLength: 5 }).map(Object.fromEntries),
    fc.array(fc.tuple(tie("tree"), tie("tree")), { maxLength: 3 }).map((entries) => new Map(entries)),
    fc.array(tie("tree"), { maxLength: 3 }).map((items) => new Set(items)),
  ),
}));

/** Copies `trees` and adds `edges` between their objects, which creates cycles and shared references. */
function linkTrees(trees, edges) {
  const root = structuredClone(trees);
  const objects = new Set<object>([root]);
  for (const object of objects) {
    if (ArrayBuffer.isView(object)) continue;
    const children = object instanceof Map || object instanceof Set ? [...object.values()] : Object.values(object);
    for (const child of children) if (Object(child) === child) objects.add(child);
  }
  const all = [...objects];
  for (const [from, to] of edges) {
    const [parent, target] = [all[from % all.length], all[to % all.length]];
    if (parent instanceof Map) parent.set(target, target);
    else if (parent instanceof Set) parent.add(target);
    else if (Array.isArray(parent)) parent.push(target);
    else if (Object.getPrototypeOf(parent) === Object.prototype) Object.assign(parent, { [`edge${to}`]: target });
  }
  return root;
}

const [VALUE_TAG, STOP_TAG] = [1, 2];

// Rank 1 only echoes, so that rank 0 alone runs the property and can shrink a failure.
function checkRoundTrips(arbitrary, build) {
  if (world.rank === 1) {
    for (let received = world.recvObject(0); received.tag === VALUE_TAG; received = world.recvObject(0))
      world.sendObject(received.value, 0);
    return;
  }
  const property = fc.property(arbitrary, (input) => {
    const value = build(input);
    world.sendObject(value, 1, VALUE_TAG);
    assertSameGraph(world.recvObject(1).value, structuredClone(value));
  });
  fc.assert(property, { seed: SEED, numRuns: 500, includeErrorInReport: true });
  world.sendObject(null, 1, STOP_TAG);
}

scenario("any value is received as its structured clone", { ranks: 2 }, () => {
  checkRoundTrips(fc.oneof(leaf, tree), (value) => value);
});

scenario("cycles and shared references are received as in a structured clone", { ranks: 2 }, () => {
  const graph = fc.tuple(
    fc.array(tree, { maxLength: 4 }),
    fc.array(fc.tuple(fc.nat(50), fc.nat(50)), { minLength: 1 }),
  );
  checkRoundTrips(graph, ([trees, edges]) => linkTrees(trees, edges));
});

await runScenarios();
