// Writes trees of plain objects, dense arrays, typed arrays and primitives as MessagePack, for msgpackr to read.
// msgpackr's own writer alters other values silently. Checking first would read each property twice, and a getter can
// return a different value each time, so this writer checks and writes in one pass.

import { types } from "#platform";
import { getArrayValues, isPlainObject } from "../core/clone-category.ts";
import { getElementType, type Numbers } from "../core/element-types.ts";

// biome-ignore format: a table
const Tag = {
  FIXMAP: 0x80, FIXARRAY: 0x90, FIXSTR: 0xa0, NIL: 0xc0, FALSE: 0xc2, TRUE: 0xc3, EXT32: 0xc9, FLOAT64: 0xcb,
  UINT16: 0xcd, INT32: 0xd2, FIXEXT1: 0xd4, STR32: 0xdb, ARRAY32: 0xdd, MAP32: 0xdf,
} as const;
const MAX_FIXINT = 0x7f;
const MAX_FIXSTR_LENGTH = 31;
const MAX_FIXARRAY_LENGTH = 15;
const MAX_FIXMAP_SIZE = 15;
const MAX_UINT16 = 0xffff;
/** msgpackr's extension for `undefined`. */
const UNDEFINED_EXTENSION = 0;
/** msgpackr's extension for typed arrays. Its data is an index in `TYPED_ARRAY_NAMES`, and then the elements. */
const TYPED_ARRAY_EXTENSION = 0x74;
const TYPED_ARRAY_NAMES = "Int8 Uint8 Uint8Clamped Int16 Uint16 Int32 Uint32 Float32 Float64 BigInt64 BigUint64"
  .split(" ")
  .map((name) => `${name}Array`);
const BYTE_ORDER_MARK = 0xfeff;

const CHUNK_BYTES = 8192;
/** An upper bound on a number, a short string or the header of any other value. */
const MAX_HEADER_BYTES = 40;
const MAX_NUMBER_BYTES = 9;
/** Larger values use V8's format, whose buffer grows without a copy. */
const MAX_PACKED_BYTES = 2 ** 24;
const MAX_DEPTH = 64;
const MAX_LINEAR_SEARCH_LENGTH = 32;

/** Consecutive values share a chunk. Written bytes are never overwritten, because a pending send may refer to them. */
let chunk = Buffer.allocUnsafeSlow(0);
let chunkView = new DataView(chunk.buffer);
/** The offsets in `chunk` of the current value and of its next byte. */
let start = 0;
let position = 0;
let isPacking = false;
/** The first objects of the current value, and a set of the others. */
const visitedList: object[] = [];
let visitedSet: Set<object> | undefined;

/** Moves the current value to a new chunk that has `byteCount` more bytes. Returns false if it would be too large. */
function growChunk(byteCount: number): boolean {
  const length = position - start;
  if (length + byteCount > MAX_PACKED_BYTES) return false;
  const grown = Buffer.allocUnsafeSlow(2 * length + byteCount + CHUNK_BYTES);
  chunk.copy(grown, 0, start, position);
  chunk = grown;
  chunkView = new DataView(grown.buffer);
  start = 0;
  position = length;
  return true;
}

function reserveBytes(byteCount: number): boolean {
  return position + byteCount <= chunk.length || growChunk(byteCount);
}

function writeHeader16(tag: number, value: number): void {
  chunk[position] = tag;
  chunkView.setUint16(position + 1, value);
  position += 3;
}

function writeHeader32(tag: number, value: number): void {
  chunk[position] = tag;
  chunkView.setInt32(position + 1, value);
  position += 5;
}

/** Returns false if `value` was visited before. MessagePack would turn the second reference into a copy. */
function markVisited(value: object): boolean {
  if (visitedList.includes(value)) return false;
  if (visitedList.length < MAX_LINEAR_SEARCH_LENGTH) return visitedList.push(value) > 0;
  visitedSet ??= new Set();
  return visitedSet.size < visitedSet.add(value).size;
}

function writeNumber(value: number): void {
  if (!Object.is(value, value | 0)) {
    chunk[position] = Tag.FLOAT64;
    chunkView.setFloat64(position + 1, value);
    position += MAX_NUMBER_BYTES;
  } else if (value < 0 || value > MAX_UINT16) writeHeader32(Tag.INT32, value);
  else if (value > MAX_FIXINT) writeHeader16(Tag.UINT16, value);
  else chunk[position++] = value;
}

function writeString(text: string): boolean {
  const { length } = text;
  if (length <= MAX_FIXSTR_LENGTH) {
    const bytes = chunk;
    const offset = position + 1;
    let combinedBits = 0;
    for (let index = 0; index < length; index++) {
      const codeUnit = text.charCodeAt(index);
      bytes[offset + index] = codeUnit;
      combinedBits |= codeUnit;
    }
    if (combinedBits < 0x80) {
      bytes[position] = Tag.FIXSTR | length;
      position = offset + length;
      return true;
    }
  }
  // UTF-8 cannot represent a lone surrogate, and the decoder drops a leading byte order mark.
  if (!text.isWellFormed() || text.charCodeAt(0) === BYTE_ORDER_MARK || !reserveBytes(5 + 3 * length)) return false;
  const byteCount = chunk.write(text, position + 5);
  writeHeader32(Tag.STR32, byteCount);
  position += byteCount;
  return true;
}

function writeTypedArray(array: Numbers): boolean {
  const type = getElementType(array);
  const typeIndex = type ? TYPED_ARRAY_NAMES.indexOf(type.name) : -1;
  // A freed array has a negative length. A detached one has a length of 0, like an empty one.
  if (!type || typeIndex < 0 || type.getLength(array) <= 0) return false;
  const { byteLength } = array;
  if (!reserveBytes(MAX_HEADER_BYTES + byteLength)) return false;
  writeHeader32(Tag.EXT32, 1 + byteLength);
  chunk[position++] = TYPED_ARRAY_EXTENSION;
  chunk[position++] = typeIndex;
  chunk.set(new Uint8Array(array.buffer, array.byteOffset, byteLength), position);
  position += byteLength;
  return true;
}

function writeArray(array: unknown[], depth: number): boolean {
  const items = getArrayValues(array);
  const { length } = items;
  if (length !== array.length || !reserveBytes(MAX_HEADER_BYTES + length * MAX_NUMBER_BYTES)) return false;
  if (length <= MAX_FIXARRAY_LENGTH) chunk[position++] = Tag.FIXARRAY | length;
  else writeHeader32(Tag.ARRAY32, length);
  for (let index = 0; index < length; index++) {
    if (!(index in array)) return false;
    const item = items[index];
    // Passing a number to `writeValue` would allocate it on the heap.
    if (typeof item === "number" && position + MAX_NUMBER_BYTES <= chunk.length) writeNumber(item);
    else if (!writeValue(item, depth)) return false;
  }
  return true;
}

/** Widens the one-byte header of a record whose entries have been written. */
function insertMap32Header(headerOffset: number, size: number): boolean {
  if (!reserveBytes(4)) return false;
  const end = position;
  position = start + headerOffset;
  chunk.copyWithin(position + 5, position + 1, end);
  writeHeader32(Tag.MAP32, size);
  position = end + 4;
  return true;
}

function writeRecord(record: Record<string, unknown>, depth: number): boolean {
  // The offset is relative, because the value may move to another chunk.
  const headerOffset = position++ - start;
  let size = 0;
  for (const key in record) {
    // biome-ignore lint/suspicious/noPrototypeBuiltins: V8 eliminates this form of the test in a for-in loop.
    if (!Object.prototype.hasOwnProperty.call(record, key)) continue;
    // msgpackr renames `__proto__`.
    if (key === "__proto__" || !reserveBytes(MAX_HEADER_BYTES)) return false;
    if (!writeString(key) || !writeValue(record[key], depth)) return false;
    size++;
  }
  if (size > MAX_FIXMAP_SIZE) return insertMap32Header(headerOffset, size);
  chunk[start + headerOffset] = Tag.FIXMAP | size;
  return true;
}

function writeObject(value: object, depth: number): boolean {
  if (depth > MAX_DEPTH || !markVisited(value)) return false;
  if (ArrayBuffer.isView(value)) return writeTypedArray(value as Numbers);
  if (types.isProxy(value)) return false;
  if (Array.isArray(value)) return writeArray(value, depth + 1);
  return isPlainObject(value) && writeRecord(value as Record<string, unknown>, depth + 1);
}

function writeValue(value: unknown, depth: number): boolean {
  if (!reserveBytes(MAX_HEADER_BYTES)) return false;
  if (typeof value === "number") writeNumber(value);
  else if (typeof value === "string") return writeString(value);
  else if (typeof value === "boolean") chunk[position++] = value ? Tag.TRUE : Tag.FALSE;
  else if (value === null) chunk[position++] = Tag.NIL;
  else if (value === undefined) writeHeader16(Tag.FIXEXT1, UNDEFINED_EXTENSION << 8);
  else return typeof value === "object" && writeObject(value, depth);
  return true;
}

/** Returns the encoding of `value`, or undefined unless decoding it gives the same result as a structured clone. */
export function tryPack(value: unknown): Uint8Array | undefined {
  // A getter of the value that is being written may send an object itself.
  if (isPacking) return undefined;
  isPacking = true;
  try {
    if (!writeValue(value, 0)) return undefined;
    const bytes = new Uint8Array(chunkView.buffer, start, position - start);
    start = position;
    return bytes;
  } catch {
    // A getter threw. The general serializer reports that with the property path.
    return undefined;
  } finally {
    isPacking = false;
    position = start;
    visitedSet = undefined;
    while (visitedList.length !== 0) visitedList.pop();
    if (chunk.length > 2 * CHUNK_BYTES) growChunk(0);
  }
}
