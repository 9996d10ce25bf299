// Prepares values for structured clone, by `postMessage` or by V8's byte format. Each value is checked and copied, and
// what structured clone would damage is replaced by a placeholder that the receiver recreates: errors, and objects that
// have a descriptor, such as windows and shared arrays.

import { getThreadSingleton, types } from "#platform";
import { getCloneCategory, isPlainObject } from "./clone-category.ts";
import { FREED, type Numbers } from "./element-types.ts";
import {
  createEmptyError,
  describeError,
  type ErrorDescriptor,
  isError,
  restoreErrorProperties,
} from "./error-serialization.ts";
import { createMpiError, formatValue } from "./errors.ts";
import { defineProperty, GraphCopier, type Properties } from "./graph-copier.ts";
import { isSharedMemory } from "./shared-memory.ts";

/** The keys of both maps are placeholders in `value`. Structured clone preserves their identity. */
export interface SerializedValue {
  readonly value: unknown;
  /** Each placeholder is an empty object. */
  readonly descriptors: Map<object, unknown> | undefined;
  /** Each placeholder has the properties of its error. */
  readonly errors?: Map<object, ErrorDescriptor> | undefined;
}

/** A thrown value, which need not be an error. */
export type SerializedError = SerializedValue;

/** Returns the descriptor of `value`, or undefined if it is to be cloned. May throw `NotTransferableError`. */
type DescriptorGetter = (value: object) => unknown;

/** A rank may be another process, so a value for it must be convertible to bytes. */
type Destination = "thread" | "rank";

/** The key of the method that returns a handle's descriptor, from which another thread of the rank recreates it. */
export const SERIALIZE = Symbol.for("mpi4ts.serialize");

/** Marks an object from another bundle that only its own thread can use. The property's value is its type name. */
const THREAD_BOUND = Symbol.for("mpi4ts.threadBound");

/** Marks a message of another bundle that holds a thrown value, and so is serialized as by `serializeError`. */
const HOLDS_THROWN = Symbol.for("mpi4ts.holdsThrown");

/** A message that overflows the receiver's stack is lost, and the main thread's stack is a quarter of a worker's. */
const MAX_DEPTH = 1000;
/** On a worker's stack V8 decodes about 9,500 levels. Restoring errors takes more stack, so they get MAX_DEPTH. */
const MAX_RANK_DEPTH = 8192;

/** Thrown for a value that cannot be passed to another thread. `message` describes the value: "a freed window". */
export const NotTransferableError = getThreadSingleton("NotTransferableError", () => class extends Error {});

/** Thrown for a freed or detached buffer, which is ERR_BUFFER. */
class InvalidBufferError extends NotTransferableError {}

function formatClassName(value: object): string {
  const tag = Object.prototype.toString.call(value).slice("[object ".length, -1);
  return `an instance of ${(tag === "Object" && value.constructor?.name) || tag}`;
}

/** The length of a detached or out-of-bounds buffer is 0, so only a copy attempt tells it from an empty one. */
function checkAttached(value: ArrayBuffer | ArrayBufferView): void {
  try {
    if (value.byteLength === 0) (types.isDataView(value) ? value.buffer : (value as Numbers)).slice(0, 0);
  } catch {
    throw new InvalidBufferError("a buffer that was detached or has shrunk");
  }
}

/** Returns `view`, or a copy of its elements if cloning it would copy a larger buffer or share memory. */
function isolateElements(view: ArrayBufferView): ArrayBufferView {
  if (view.byteLength === view.buffer.byteLength && !isSharedMemory(view.buffer)) return view;
  if (!types.isDataView(view)) return Uint8Array.prototype.slice.call(view);
  return new DataView(new Uint8Array(view.buffer, view.byteOffset, view.byteLength).slice().buffer);
}

class ValueSerializer extends GraphCopier {
  private descriptors: Map<object, unknown> | undefined = undefined;
  private errors: Map<object, ErrorDescriptor> | undefined = undefined;
  private reachedDepth = 0;
  protected maxDepth: number;
  readonly destination: Destination;
  private readonly getDescriptor: DescriptorGetter | undefined;

  constructor(destination: Destination, getDescriptor?: DescriptorGetter) {
    super();
    this.destination = destination;
    this.maxDepth = destination === "rank" ? MAX_RANK_DEPTH : MAX_DEPTH;
    this.getDescriptor = getDescriptor;
  }

  serializeRoot(root: unknown): SerializedValue {
    const value = this.visit(root);
    if (this.errors && this.reachedDepth > MAX_DEPTH)
      throw new NotTransferableError(`nested more than ${MAX_DEPTH} levels deep, and contains an error`);
    return { value, descriptors: this.descriptors, errors: this.errors };
  }

  override visit(value: unknown): unknown {
    if (typeof value === "function" || typeof value === "symbol") throw new NotTransferableError(`a ${typeof value}`);
    return super.visit(value);
  }

  protected convertObject(value: object): unknown {
    if (types.isProxy(value)) throw new NotTransferableError("a Proxy");
    const depth = this.path.length;
    if (depth > this.maxDepth) throw new NotTransferableError(`nested more than ${this.maxDepth} levels deep`);
    if (depth > this.reachedDepth) this.reachedDepth = depth;
    if (isPlainObject(value)) return this.copyRecord(value);
    if (FREED in value) throw new InvalidBufferError("a freed array");
    if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer) checkAttached(value);
    const descriptor = this.getDescriptor?.(value);
    if (descriptor !== undefined) {
      const placeholder = this.registerCopy(value, {});
      this.descriptors ??= new Map();
      this.descriptors.set(placeholder, descriptor);
      return placeholder;
    }
    if (ArrayBuffer.isView(value)) {
      // The byte format writes only the elements of a view, so it needs no copy.
      return this.destination === "rank" ? value : this.registerCopy(value, isolateElements(value));
    }
    if (THREAD_BOUND in value)
      throw new NotTransferableError(`a ${value[THREAD_BOUND]}, which only its own thread can use`);
    if (SERIALIZE in value) throw new NotTransferableError("a handle, which only its own rank can use");
    return this.copyCollection(value) ?? (isError(value) ? this.copyError(value) : this.copyInstance(value));
  }

  private copyInstance(value: object): object {
    const category = getCloneCategory(value);
    if (category === "record") return this.copyRecord(value);
    if (category === "uncloneable") throw new NotTransferableError(`${formatClassName(value)}, which is not cloneable`);
    if (category === "native" && this.destination === "rank")
      throw new NotTransferableError(`${formatClassName(value)}, which cannot be converted to bytes`);
    return this.registerCopy(value, value);
  }

  private copyError(error: Error): object {
    const { descriptor, keys } = describeError(error);
    const placeholder = this.registerCopy(error, {});
    this.errors ??= new Map();
    this.errors.set(placeholder, descriptor);
    for (const key of keys) defineProperty(placeholder, key, this.visitChild(key, this.readErrorProperty(error, key)));
    return placeholder;
  }

  protected readErrorProperty(error: Error, key: string): unknown {
    return Reflect.get(error, key);
  }
}

/** A thrown value must always arrive, so each part of it that cannot be passed is replaced by its description. */
class ThrownValueSerializer extends ValueSerializer {
  protected override maxDepth = MAX_DEPTH;

  override visit(value: unknown): unknown {
    const depth = this.path.length;
    try {
      return super.visit(value);
    } catch {
      this.path.length = depth;
    }
    try {
      return formatValue(value);
    } catch {
      return `[${typeof value}]`;
    }
  }

  protected override readErrorProperty(error: Error, key: string): unknown {
    try {
      return super.readErrorProperty(error, key);
    } catch {
      return "[Getter]";
    }
  }
}

function serializeOrThrow(
  call: string,
  rootName: string,
  value: unknown,
  serializer: ValueSerializer,
): SerializedValue {
  try {
    return serializer.serializeRoot(value);
  } catch (cause) {
    const prefix = `${call}: cannot pass ${rootName}${serializer.formatPath()} to another ${serializer.destination}`;
    if (cause instanceof NotTransferableError)
      throw createMpiError(
        cause instanceof InvalidBufferError ? "ERR_BUFFER" : "ERR_ARG",
        `${prefix}: it is ${cause.message}`,
      );
    // A getter threw, or the nesting overflowed the stack.
    const description = cause instanceof Error ? `${cause}` : formatValue(cause);
    throw Object.assign(createMpiError("ERR_ARG", `${prefix}: reading it threw ${description}`), { cause });
  }
}

/**
 * Serializes `value` for `postMessage`. Error messages call it `rootName`, and give the path to the part that cannot be
 * passed.
 */
export function serialize(
  call: string,
  rootName: string,
  value: unknown,
  getDescriptor: DescriptorGetter,
): SerializedValue {
  return serializeOrThrow(call, rootName, value, new ValueSerializer("thread", getDescriptor));
}

/** As `serialize`, for V8's byte format. The result has no descriptors, and refers to the typed arrays of `value`. */
export function serializeForRank(call: string, rootName: string, value: unknown): SerializedValue {
  const holdsThrown = typeof value === "object" && value !== null && !types.isProxy(value) && HOLDS_THROWN in value;
  return serializeOrThrow(call, rootName, value, new (holdsThrown ? ThrownValueSerializer : ValueSerializer)("rank"));
}

/** Serializes a thrown value for `postMessage`. Never throws. */
export function serializeError(error: unknown): SerializedError {
  return new ThrownValueSerializer("thread").serializeRoot(error);
}

type DescriptorReader = (descriptor: unknown) => unknown;

class ValueDeserializer extends GraphCopier {
  private readonly serialized: SerializedValue;
  private readonly deserializeDescriptor: DescriptorReader | undefined;

  constructor(serialized: SerializedValue, deserializeDescriptor: DescriptorReader | undefined) {
    super();
    this.serialized = serialized;
    this.deserializeDescriptor = deserializeDescriptor;
  }

  protected convertObject(value: object): unknown {
    const descriptor = this.serialized.descriptors?.get(value);
    if (descriptor !== undefined) return this.registerCopy(value, this.deserializeDescriptor?.(descriptor));
    const errorDescriptor = this.serialized.errors?.get(value);
    if (errorDescriptor) return this.restoreError(errorDescriptor, value as Properties);
    if (Object.getPrototypeOf(value) === Object.prototype) return this.copyRecord(value);
    return this.copyCollection(value) ?? value;
  }

  private restoreError(descriptor: ErrorDescriptor, placeholder: Properties): Error {
    const error = this.registerCopy(placeholder, createEmptyError(descriptor, placeholder));
    const properties = Object.entries(placeholder).map(([key, item]): [string, unknown] => [key, this.visit(item)]);
    restoreErrorProperties(error, descriptor, properties);
    return error;
  }
}

/** `deserializeDescriptor` is required if the value was serialized with descriptors. */
export function deserialize(serialized: SerializedValue, deserializeDescriptor?: DescriptorReader): unknown {
  if (serialized.descriptors === undefined && serialized.errors === undefined) return serialized.value;
  return new ValueDeserializer(serialized, deserializeDescriptor).visit(serialized.value);
}

export function deserializeError(serialized: SerializedError): unknown {
  return deserialize(serialized);
}
