// Serializes communicators, windows, persistent requests, groups, layouts and shared arrays, so that another thread of
// the rank receives usable handles instead of copies.

import type { ArrayDescriptor } from "../../core/array-descriptor.ts";
import { getElementType, type Numbers, UINT8 } from "../../core/element-types.ts";
import { engine } from "../../core/engine.ts";
import { Layout } from "../../core/layout.ts";
import { Reduction } from "../../core/ops.ts";
import {
  deserialize,
  NotTransferableError,
  SERIALIZE,
  type SerializedValue,
  serialize,
} from "../../core/serialization.ts";
import { getBuffer, isSharedMemory, MAPPING } from "../../core/shared-memory.ts";
import { CommBase } from "../comm/comm-base.ts";
import { Group } from "../group.ts";
import { RequestImpl } from "../requests/request.ts";
import { type SerializableHandle, SharedState, type SharedStateDescriptor } from "../shared-state.ts";

interface SerializedHandle {
  readonly type: "handle";
  readonly handleType: string;
  /** Identifies the handle on every thread of the rank. */
  readonly key: string;
  readonly state: SharedStateDescriptor;
  readonly factoryArgument: SerializedValue;
}

type Descriptor =
  | { readonly type: "array"; readonly array: ArrayDescriptor }
  | { readonly type: "buffer"; readonly array: ArrayDescriptor }
  | { readonly type: "layout"; readonly layout: ConstructorParameters<typeof Layout>[0] }
  | { readonly type: "group"; readonly members: readonly number[] }
  | SerializedHandle;

export type HandleFactories = Record<string, (argument: never, state: SharedState) => SerializableHandle>;

let handleFactories: HandleFactories;

/** The factories are injected because they import `Comm`, whose `icall` imports this module. */
export function setHandleFactories(factories: HandleFactories): void {
  handleFactories = factories;
}

/** Every handle that this thread has sent or received, by key, so that receiving it again yields the same object. */
const handlesByKey = new Map<string, SerializableHandle>();
const descriptorCache = new WeakMap<SerializableHandle, Descriptor>();
let sizeAfterPruning = 0;

/** Also removes the freed handles whenever the map has doubled in size. */
function registerHandle(key: string, handle: SerializableHandle): void {
  if (handlesByKey.size > 2 * sizeAfterPruning + 16) {
    for (const [otherKey, other] of handlesByKey) if (!other.state?.isAlive) handlesByKey.delete(otherKey);
    sizeAfterPruning = handlesByKey.size;
  }
  handlesByKey.set(key, handle);
}

function serializeHandle(handle: SerializableHandle): Descriptor {
  const cached = descriptorCache.get(handle);
  if (cached && handle.state?.isAlive) return cached;
  const serialized = handle[SERIALIZE]();
  const { state } = serialized;
  const handleType = serialized.handleType;
  const key = `${state.generation}@${handle.state?.words.byteOffset}`;
  const factoryArgument = serialize(handleType, "arguments", serialized.factoryArgument, findDescriptor);
  const descriptor: SerializedHandle = { type: "handle", handleType, key, state, factoryArgument };
  descriptorCache.set(handle, descriptor);
  registerHandle(key, handle);
  return descriptor;
}

/** Returns undefined for a value that is not a handle and is copied. */
function findDescriptor(value: object): Descriptor | undefined {
  const type = getElementType(value);
  if (type) {
    const array = value as Numbers;
    return isSharedMemory(array.buffer)
      ? { type: "array", array: engine.memory.serializeArray(type, array) }
      : undefined;
  }
  if (MAPPING in value)
    return {
      type: "buffer",
      array: engine.memory.serializeArray(UINT8, new Uint8Array(value as unknown as ArrayBuffer)),
    };
  if (value instanceof Layout) return { type: "layout", layout: { ...value } };
  if (value instanceof Group) return { type: "group", members: value.members };
  if (value instanceof RequestImpl)
    throw new NotTransferableError("a request; only the thread that started it can wait for it");
  if (value instanceof Reduction) throw new NotTransferableError("an op from defineOp; define it on that thread");
  return SERIALIZE in value ? serializeHandle(value as SerializableHandle) : undefined;
}

function deserializeDescriptor(descriptor: Descriptor): unknown {
  if (descriptor.type === "array") return engine.memory.deserializeArray(descriptor.array);
  if (descriptor.type === "buffer") return getBuffer(engine.memory.deserializeArray(descriptor.array));
  if (descriptor.type === "layout") return new Layout(descriptor.layout);
  if (descriptor.type === "group") return new Group(descriptor.members, engine.world.rank);
  const handle =
    handlesByKey.get(descriptor.key) ??
    handleFactories[descriptor.handleType](
      deserializeWithHandles(descriptor.factoryArgument) as never,
      SharedState.deserialize(descriptor.state),
    );
  registerHandle(descriptor.key, handle);
  return handle;
}

/** Rejects a freed communicator that the program passes directly. One inside a persistent request is allowed. */
function findArgumentDescriptor(value: object): Descriptor | undefined {
  if (value instanceof CommBase && !value.state.isAlive) throw new NotTransferableError("a freed communicator");
  return findDescriptor(value);
}

export function serializeWithHandles(call: string, rootName: string, value: unknown): SerializedValue {
  return serialize(call, rootName, value, findArgumentDescriptor);
}

export function deserializeWithHandles(serialized: SerializedValue): unknown {
  return deserialize(serialized, (descriptor) => deserializeDescriptor(descriptor as Descriptor));
}

/** This worker thread's latest result. It keeps its shared arrays alive until the caller has mapped them. */
const retainedResults: SerializedValue[] = [];

export function serializeResult(call: string, rootName: string, value: unknown): SerializedValue {
  retainedResults[0] = serializeWithHandles(call, rootName, value);
  return retainedResults[0];
}

/** Called at the start of an invocation. */
export function deserializeArgument(serialized: SerializedValue): unknown {
  retainedResults.length = 0;
  engine.memory.sweep();
  return deserializeWithHandles(serialized);
}
