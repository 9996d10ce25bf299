// The values and errors that every route must deliver whole or refuse, and the checks that all routes share.
import assert from "node:assert/strict";
import { createHash, createSecretKey, generateKeyPairSync, KeyObject, X509Certificate } from "node:crypto";
import { BlockList, Socket, SocketAddress } from "node:net";
import * as os from "node:os";
import { createHistogram, monitorEventLoopDelay } from "node:perf_hooks";
import { Readable } from "node:stream";
import { rootCertificates } from "node:tls";
import { inspect, MIMEType } from "node:util";
import { runInNewContext } from "node:vm";
import { assertSameGraph } from "./same-graph.ts";

const EMPTY_WASM_MODULE = Uint8Array.of(0, 0x61, 0x73, 0x6d, 1, 0, 0, 0);

/** Returns an instance of each global class that can be constructed without arguments, by class name. */
function constructGlobalClasses() {
  const instances = {};
  for (const name of Object.getOwnPropertyNames(globalThis).filter((name) => /^[A-Z]/.test(name))) {
    // This constructor prints a deprecation warning.
    if (name === "Buffer") continue;
    try {
      instances[name] = new globalThis[name]();
    } catch {
      // The class needs arguments, or the global is a namespace. `createBuiltins` lists those.
    }
  }
  return instances;
}

/** The cloneable values that refer to memory of their process, so that they reach a thread but not another rank. */
function createNativeValues() {
  const blockList = new BlockList();
  blockList.addAddress("192.0.2.1");
  const histogram = createHistogram();
  histogram.record(5);
  const secretKey = createSecretKey(Buffer.alloc(16, 1));
  return {
    Blob: new Blob(["abc"], { type: "text/plain" }),
    File: new File(["abc"], "a.txt", { lastModified: 1 }),
    secretKey,
    ...generateKeyPairSync("ed25519"),
    CryptoKey: secretKey.toCryptoKey("AES-GCM", true, ["encrypt"]),
    X509Certificate: new X509Certificate(rootCertificates[0]),
    blockList,
    SocketAddress: new SocketAddress({ port: 80 }),
    histogram,
    eventLoopDelay: monitorEventLoopDelay(),
    wasmModule: new WebAssembly.Module(EMPTY_WASM_MODULE),
    sharedWasmMemory: new WebAssembly.Memory({ initial: 1, maximum: 1, shared: true }),
    SharedArrayBuffer: new SharedArrayBuffer(4),
    growableBuffer: new SharedArrayBuffer(4, { maxByteLength: 8 }),
  };
}

function createBuiltins() {
  const revocable = Proxy.revocable({}, {});
  revocable.revoke();
  class Point {
    x = 1;
    get y() {
      return 2;
    }
  }
  return {
    ...constructGlobalClasses(),
    boxed: [Object(1), Object("a"), Object(true), Object(1n)],
    RegExp: /a/dgimsvy,
    resizableBuffer: new ArrayBuffer(4, { maxByteLength: 8 }),
    views: [Float16Array.of(1.5), BigInt64Array.of(-1n), new DataView(new ArrayBuffer(2))],
    point: new Point(),
    mapSubclass: new (class extends Map {})([[1, 2]]),
    otherRealm: runInNewContext("({ list: [1], map: new Map([[1, {}]]), date: new Date(1), bytes: Int8Array.of(1) })"),
    taggedRecord: { [Symbol.toStringTag]: "Tagged", x: 1 },
    holeAndProperty: Object.assign(new Array(2), { 0: 1, extra: 2 }),
    longArrayWithProperty: Object.assign(new Array(300).fill(0.5), { extra: 2 }),
    longArrayWithHole: Object.assign(new Array(300).fill(0.5), { length: 301 }),
    arrayLike: Object.create(Array.prototype),
    wideRecord: Object.fromEntries(Array.from({ length: 300 }, (_, index) => [`key${index}`, index * 300])),
    Math,
    mimeType: new MIMEType("text/plain"),
    mark: new PerformanceMark("mark"),
    abortSignal: AbortSignal.abort(),
    symbol: Symbol("uncloneable"),
    boxedSymbol: Object(Symbol("uncloneable")),
    arguments: (function () {
      // biome-ignore lint/complexity/noArguments: the arguments object is the value under test.
      return arguments;
    })(),
    URL: new URL("file:///data"),
    urlSubclass: new (class extends URL {})("file:///data"),
    Request: new Request("file:///data"),
    Promise: Promise.resolve(),
    WeakRef: new WeakRef(Math),
    FinalizationRegistry: new FinalizationRegistry(() => {}),
    objectProxy: new Proxy({}, {}),
    arrayProxy: new Proxy([], {}),
    revokedProxy: revocable.proxy,
    iterator: [].values(),
    generator: (function* () {})(),
    moduleNamespace: os,
    collator: new Intl.Collator(),
    instant: Temporal.Instant.fromEpochMilliseconds(0),
    plainDate: Temporal.PlainDate.from("2000-01-01"),
    wasmMemory: new WebAssembly.Memory({ initial: 0 }),
    wasmInstance: new WebAssembly.Instance(new WebAssembly.Module(EMPTY_WASM_MODULE)),
    port: new MessageChannel().port1,
    readable: new Readable(),
    socket: new Socket(),
    hash: createHash("sha256"),
  };
}

/** Each position is a function that wraps a value, a function that unwraps it, and its property path. */
const POSITIONS = [
  [(body) => ({ items: [0, 1, 2, { body }] }), (root) => root.items[3].body, ".items[3].body"],
  [(value) => new Map([["key", value]]), (root) => root.get("key"), ".get('key')"],
  [(value) => new Map([[value, 1]]), (root) => [...root.keys()][0], ".keys()[0]"],
  [(value) => new Set([0, value]), (root) => [...root][1], ".values()[1]"],
  [(cause) => new Error("outer", { cause }), (root) => root.cause, ".cause"],
  [(data) => [Object.assign(new Error("outer"), { data })], (root) => root[0].data, "[0].data"],
] as const;

function tryClone(value) {
  try {
    return { value: structuredClone(value) };
  } catch {
    return undefined;
  }
}

async function assertSameValue(actual, expected) {
  assertSameGraph(actual, expected);
  // `inspect` shows the internal state of Node's classes, and of buffers.
  if (!(expected instanceof Error)) assert.equal(inspect(actual), inspect(expected));
  if (expected instanceof ArrayBuffer) assert.equal(actual.maxByteLength, expected.maxByteLength);
  if (expected instanceof Blob) assert.equal(await actual.text(), await expected.text());
  if (expected instanceof KeyObject) assert.ok(actual.equals(expected));
}

/**
 * Checks that `roundTrip` returns each built-in value as `structuredClone` does, or refuses it with its path from
 * `rootName`. Only a route that `convertsToBytes` may refuse a cloneable value, and only a native one.
 */
export async function checkBuiltins(roundTrip, rootName, { convertsToBytes = false } = {}) {
  const nativeValues = createNativeValues();
  for (const [index, [name, value]] of Object.entries({ ...createBuiltins(), ...nativeValues }).entries()) {
    const expected = convertsToBytes && name in nativeValues ? undefined : tryClone(value);
    // Each value is sent in a plain tree, and in one of the other positions in rotation.
    for (const [wrap, unwrap, path] of [POSITIONS[0], POSITIONS[1 + (index % (POSITIONS.length - 1))]]) {
      // The wrapper keeps `await` from resolving a promise or reading a revoked proxy.
      const send = async () => roundTrip({ root: wrap(value) });
      try {
        if (expected && !(value instanceof Error)) await assertSameValue(unwrap((await send()).root), expected.value);
        else if (expected) assertSameError(unwrap((await send()).root), value);
        else await assert.rejects(send, createPathValidator(`${rootName}.root${path}`));
      } catch (cause) {
        throw new Error(`${name} at ${rootName}.root${path}`, { cause });
      }
    }
  }
}

function createPathValidator(path) {
  return (error) => error.code === "ERR_ARG" && error.message.includes(`cannot pass ${path}`);
}

class ParseError extends SyntaxError {
  line = 3;
  override get name() {
    return "ParseError";
  }
  get code() {
    return "E_PARSE";
  }
}

/** `MpiError` is a parameter, because a host and a rank import it from different specifiers. */
export function createErrors(MpiError) {
  const inner = Object.assign(new TypeError("inner"), { code: "E_INNER", data: { bytes: Uint8Array.of(1) } });
  const cyclic = new Error("cyclic");
  cyclic.cause = new AggregateError([cyclic], "aggregate", { cause: cyclic });
  const captureError = (call) => {
    try {
      call();
    } catch (error) {
      return error;
    }
  };
  return [
    new Error("outer", { cause: { nested: new Map([[inner, new Set([inner])]]) } }),
    new AggregateError([inner, new ParseError("second"), "third"], "all failed"),
    new SuppressedError(inner, new RangeError("suppressed"), "disposal failed"),
    Object.assign(new DOMException("timed out", { name: "TimeoutError", cause: inner }), { attempt: 2 }),
    new QuotaExceededError("full", { quota: 1, requested: 2 }),
    new MpiError("ERR_TAG", 0, "rank 0: send: invalid tag"),
    new ParseError("unexpected token", { cause: undefined }),
    new WebAssembly.RuntimeError("unreachable"),
    Object.defineProperty(new Error("hidden data"), "detail", { value: [1] }),
    captureError(() => Buffer.alloc(-1)),
    captureError(() => os.getPriority(2 ** 31 - 1)),
    cyclic,
  ];
}

/** The classes that errors of these names arrive as, because the receiver does not have their own. */
const BASE_CLASSES = { ParseError: SyntaxError, SystemError: Error };

export function assertSameError(actual, expected, visited = new Map()) {
  if (visited.has(expected)) return assert.equal(actual, visited.get(expected));
  if (Object(expected) !== expected || ArrayBuffer.isView(expected)) return assert.deepEqual(actual, expected);
  visited.set(expected, actual);
  if (expected instanceof Map || expected instanceof Set) return assertSameError([...actual], [...expected], visited);
  const keys = Object.getOwnPropertyNames(expected);
  if (expected instanceof Error) {
    assert.ok(Error.isError(actual));
    const expectedClass = BASE_CLASSES[expected.name] ?? expected.constructor;
    assert.ok(actual instanceof expectedClass, `${expected.name} lost its class`);
    keys.push("name", "message", "code", "cause", "errors", "quota", "requested");
  }
  assert.deepEqual(Object.keys(actual), Object.keys(expected));
  for (const key of keys) assertSameError(actual[key], expected[key], visited);
}

/** Checks that `roundTrip` keeps errors whole, and reads a getter as `structuredClone` does. */
export async function checkErrorsAndGetters(roundTrip, rootName, MpiError) {
  const errors = createErrors(MpiError);
  assertSameError(await roundTrip({ errors }), { errors });
  let readCount = 0;
  const counter = {
    get count() {
      return ++readCount;
    },
  };
  assert.deepEqual(await roundTrip(counter), { count: 1 });
  const throwing = {
    get field() {
      throw new RangeError("unreadable");
    },
  };
  await assert.rejects(async () => roundTrip({ throwing }), createPathValidator(`${rootName}.throwing`));
}

/** An error whose properties cannot all be cloned. */
export function createUncloneableError() {
  const cause = Object.assign(new TypeError("inner"), { code: "E_INNER", retry() {} });
  const error = Object.assign(new RangeError("outer", { cause }), { data: { size: 1, cache: new WeakMap() } });
  return Object.defineProperty(error, "unreadable", { get: () => assert.fail("unreadable"), enumerable: true });
}

export function validateUncloneableError(error) {
  assert.ok(error instanceof RangeError && error.cause instanceof TypeError);
  assert.deepEqual({ ...error.cause }, { code: "E_INNER", retry: "[Function: retry]" });
  assert.deepEqual(Reflect.get(error, "data"), { size: 1, cache: "WeakMap { <items unknown> }" });
  return true;
}
