// A segment is a shared buffer: the heap, an overflow buffer of the arena, or a SharedArrayBuffer that the program
// created. Threads refer to a segment by id, because a buffer loses its identity when it is posted to another thread.

import { createExternalBuffer } from "#platform";
import type { ElementType, Numbers } from "../core/element-types.ts";
import { services } from "../core/runtime-services.ts";
import { getMapping } from "../core/shared-memory.ts";
import { HEAP_SEGMENT } from "./arena.ts";
import { JOB_LAST_SEGMENT } from "./heap-layout.ts";
import { addWord, heap } from "./thread-heap.ts";

export const NO_SEGMENT = -1;
/** Stands for the MPI library's memory, in which an offset is a native address. */
const NATIVE_SEGMENT = -(2 ** 30);

/** The property that caches the byte address of an array in the heap. Reading `buffer` and `byteOffset` costs 20 ns. */
export const ADDRESS = Symbol("address");
/** The property that is true for an array that the program may pass to `free`. */
export const IS_FREEABLE = Symbol("isFreeable");

export type TaggedArray = Numbers & { readonly [ADDRESS]?: number; readonly [IS_FREEABLE]?: boolean };

/** The segments that exist until the job ends, by id. */
const permanentBuffers = new Map<number, ArrayBufferLike>([[HEAP_SEGMENT, heap.buffer]]);
const permanentIds = new Map<ArrayBufferLike, number>();

function cacheSegment(id: number, buffer: ArrayBufferLike): void {
  permanentBuffers.set(id, buffer);
  permanentIds.set(buffer, id);
}

/** The ids of the program's own buffers are less than NO_SEGMENT. */
function isPermanentSegment(id: number): boolean {
  return id >= 0;
}

export function addSegment(buffer: SharedArrayBuffer, isPermanent: boolean): number {
  const sequenceNumber = addWord(JOB_LAST_SEGMENT, 1) + 1;
  const id = isPermanent ? sequenceNumber : NO_SEGMENT - sequenceNumber;
  services.publishSegment(id, buffer);
  if (isPermanent) cacheSegment(id, buffer);
  return id;
}

export function getSegmentBuffer(id: number): ArrayBufferLike {
  const cachedBuffer = permanentBuffers.get(id);
  if (cachedBuffer) return cachedBuffer;
  const buffer = services.fetchSegment(id);
  if (isPermanentSegment(id)) cacheSegment(id, buffer);
  return buffer;
}

/** Returns the buffer in which `buffer` is mapped, or `buffer` itself. Undefined for the MPI library's memory. */
function getStorage(buffer: ArrayBufferLike): ArrayBufferLike | undefined {
  const mapping = getMapping(buffer);
  return mapping === undefined ? buffer : mapping.storage;
}

/** Returns the id of the permanent segment that contains `buffer`, or NO_SEGMENT. */
export function findBufferSegment(buffer: ArrayBufferLike): number {
  const storage = getStorage(buffer);
  return storage === heap.buffer ? HEAP_SEGMENT : (permanentIds.get(storage as ArrayBufferLike) ?? NO_SEGMENT);
}

/** Returns the id of the permanent segment that contains `array`, or NO_SEGMENT. */
export function findSegment(array: TaggedArray): number {
  return array[ADDRESS] !== undefined ? HEAP_SEGMENT : findBufferSegment(array.buffer);
}

/** Returns the byte offset of `array` in its segment. */
export function getOffsetInSegment(array: TaggedArray): number {
  return array[ADDRESS] ?? (getMapping(array.buffer)?.offset ?? 0) + array.byteOffset;
}

/** Returns the heap address of the byte `offset` of `buffer`, or undefined if `buffer` is outside the heap. */
function findHeapAddress(buffer: ArrayBufferLike, offset: number): number | undefined {
  if (buffer === heap.buffer) return offset;
  const mapping = getMapping(buffer);
  return mapping?.storage === heap.buffer ? mapping.offset + offset : undefined;
}

/** Returns the byte address of `array` in the heap, or -1 if it is outside the heap. */
export function getHeapAddress(array: TaggedArray): number {
  const address = array[ADDRESS];
  if (address !== undefined) return address;
  const bufferAddress = findHeapAddress(array.buffer, 0);
  if (bufferAddress === undefined) return -1;
  cacheAddress(array);
  return bufferAddress + array.byteOffset;
}

/** Always defines both properties, in the same order, so that all tagged arrays of a type share a hidden class. */
function tagArray(array: Numbers, address: number | undefined, isFreeable: boolean): Numbers {
  Reflect.defineProperty(array, ADDRESS, { value: address });
  Reflect.defineProperty(array, IS_FREEABLE, { value: isFreeable });
  return array;
}

let randomState = 1;

/**
 * Returns true for one call in 32, so that a long-lived array is soon cached and a temporary one rarely costs anything.
 */
export function shouldSample(): boolean {
  randomState = (Math.imul(randomState, 1664525) + 1013904223) | 0;
  return randomState >>> 27 === 0;
}

/** On a sample of calls, caches the address of `array` if it is a view of the heap. */
export function cacheAddress(array: Numbers): void {
  const address = shouldSample() ? findHeapAddress(array.buffer, array.byteOffset) : undefined;
  if (address !== undefined) tagArray(array, address, false);
}

export function createView(
  type: ElementType,
  buffer: ArrayBufferLike,
  offset: number,
  length: number,
  isFreeable = false,
): Numbers {
  return tagArray(new type.Array(buffer, offset, length), findHeapAddress(buffer, offset), isFreeable);
}

/** The location of an array, valid on every thread. `offset` is in bytes. */
export interface SegmentOffset {
  readonly segment: number;
  readonly offset: number;
}

/** Makes an array in any shared buffer accessible to all threads, until `unregisterSegment`. */
export function registerSegment(array: Numbers): SegmentOffset {
  if (array.length === 0) return { segment: HEAP_SEGMENT, offset: 0 };
  const segment = findSegment(array);
  const offset = getOffsetInSegment(array);
  if (segment !== NO_SEGMENT) return { segment, offset };
  const storage = getStorage(array.buffer) as SharedArrayBuffer | undefined;
  return { segment: storage ? addSegment(storage, /* isPermanent */ false) : NATIVE_SEGMENT, offset };
}

/** Returns a view at a location from `registerSegment`. */
export function createSegmentView(type: ElementType, { segment, offset }: SegmentOffset, length: number): Numbers {
  if (segment !== NATIVE_SEGMENT) return createView(type, getSegmentBuffer(segment), offset, length);
  return createView(type, createExternalBuffer(BigInt(offset), length * type.size), 0, length);
}

export function unregisterSegment(segment: number): void {
  if (!isPermanentSegment(segment)) services.withdrawSegment(segment);
}
