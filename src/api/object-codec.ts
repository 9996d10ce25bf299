// Encodes the values of `sendObject` and the object collectives as bytes. Values that MessagePack preserves exactly use
// it, because it is many times faster. All others use V8's structured clone format.

import type * as Msgpackr from "msgpackr";
import { Deserializer, loadPackage, Serializer } from "#platform";
import { throwMpiError } from "../core/errors.ts";
import { deserialize, type SerializedValue, serializeForRank } from "../core/serialization.ts";
import { tryPack } from "./message-pack-writer.ts";

/** The first byte of V8's format. In MessagePack it is the complete value -1, so it starts no longer encoding. */
const V8_FORMAT_TAG = 0xff;

/** A view is written as its index in this table, its length in bytes, and its bytes. */
const VIEW_CLASSES: readonly (new (buffer: ArrayBuffer) => ArrayBufferView)[] = [
  DataView,
  Int8Array,
  Uint8Array,
  Uint8ClampedArray,
  Int16Array,
  Uint16Array,
  Int32Array,
  Uint32Array,
  Float16Array,
  Float32Array,
  Float64Array,
  BigInt64Array,
  BigUint64Array,
];

let unpackr: Msgpackr.Unpackr | undefined;

function getUnpackr(): Msgpackr.Unpackr {
  unpackr ??= new (loadPackage<typeof Msgpackr>("msgpackr").Unpackr)({ useRecords: false });
  return unpackr;
}

/** Serializes only the bytes that a typed array or DataView covers, rather than its entire ArrayBuffer. */
class ObjectSerializer extends Serializer {
  constructor() {
    super();
    (
      this as unknown as { _setTreatArrayBufferViewsAsHostObjects(flag: boolean): void }
    )._setTreatArrayBufferViewsAsHostObjects(true);
  }

  _writeHostObject(view: Uint8Array): void {
    const className = view[Symbol.toStringTag];
    this.writeUint32(VIEW_CLASSES.findIndex(({ name }) => name === className));
    this.writeDouble(view.byteLength);
    this.writeRawBytes(view);
  }
}

class ObjectDeserializer extends Deserializer {
  _readHostObject(): ArrayBufferView {
    const View = VIEW_CLASSES[this.readUint32()];
    return new View(new Uint8Array(this.readRawBytes(this.readDouble())).buffer);
  }
}

/** Error messages refer to `value` as `value`, or as `values[index]` if `index` is given. */
export function encodeObject(call: string, value: unknown, index?: number): Uint8Array {
  const packed = tryPack(value);
  if (packed) return packed;
  const rootName = index === undefined ? "value" : `values[${index}]`;
  const serialized = serializeForRank(call, rootName, value);
  try {
    const serializer = new ObjectSerializer();
    serializer.writeHeader();
    serializer.writeValue(serialized.value);
    serializer.writeValue(serialized.errors);
    return serializer.releaseBuffer();
  } catch (error) {
    throwMpiError("ERR_ARG", `${call}: cannot pass ${rootName} to another rank: ${(error as Error).message}`);
  }
}

/** Decodes the value in `bytes` from offset `start` up to, but excluding, `end`. */
export function decodeObject<T>(bytes: Uint8Array, start: number, end: number): T {
  if (bytes[start] !== V8_FORMAT_TAG || end - start === 1) return getUnpackr().unpack(bytes, { start, end });
  const deserializer = new ObjectDeserializer(bytes.subarray(start, end));
  deserializer.readHeader();
  const value: unknown = deserializer.readValue();
  const errors: SerializedValue["errors"] = deserializer.readValue();
  return deserialize({ value, descriptors: undefined, errors }) as T;
}
