// Staging buffers. JavaScript cannot pin an ArrayBuffer, so an operation that would access a non-shared array while the
// program runs uses a copy that the program cannot detach or resize.

import type { ElementType, Numbers } from "../core/element-types.ts";
import { throwMpiError } from "../core/errors.ts";
import { type Data, getArray, isRegion } from "../core/layout.ts";
import { isSharedMemory } from "../core/shared-memory.ts";
import { copiers, copyElements } from "./element-copy.ts";
import { createView } from "./segments.ts";
import { allocateBlock, freeBlock, heap, worldSize } from "./thread-heap.ts";

/** Buffers of size class `n` have 2^n bytes. */
const MIN_SIZE_CLASS = 7;
/** The limit on this thread's pooled buffers, idle or in use. Further buffers are ordinary, garbage-collected arrays. */
const MAX_POOL_BYTES = heap.buffer.byteLength / 32 / worldSize;
const MAX_IDLE_BUFFERS_PER_CLASS = 2048;
/** V8 keeps an array of up to this size in its own heap. Reading its `buffer` moves it, which costs more than a copy. */
const MAX_INLINE_ARRAY_BYTES = 64;
const UNPOOLED = -1;

/** Indexed by size class. */
const idleBuffers: StagingBuffer[][] = Array.from({ length: 32 }, () => []);
let poolBytes = 0;

export class StagingBuffer {
  /** May be longer than requested. Its initial contents are undefined. */
  array: Numbers;
  private type: ElementType;
  private readonly sizeClass: number;
  private readonly block: number;

  /** `count` applies only if `sizeClass` is UNPOOLED. */
  private constructor(type: ElementType, sizeClass: number, count: number) {
    this.type = type;
    this.sizeClass = sizeClass;
    this.block = sizeClass === UNPOOLED ? 0 : allocateBlock(1 << sizeClass);
    this.array = sizeClass === UNPOOLED ? allocateArray(type, count) : this.createHeapView();
    if (sizeClass !== UNPOOLED) poolBytes += 1 << sizeClass;
  }

  /** Returns a buffer of at least `count` elements. Pooled buffers are in the heap, where peers can copy directly. */
  static acquire(type: ElementType, count: number): StagingBuffer {
    const bytes = count * type.size;
    if (bytes > MAX_POOL_BYTES) return StagingBuffer.createUnpooled(type, count);
    const sizeClass = bytes <= 1 << MIN_SIZE_CLASS ? MIN_SIZE_CLASS : 32 - Math.clz32(bytes - 1);
    const buffer = idleBuffers[sizeClass].pop();
    if (buffer === undefined) return StagingBuffer.create(type, sizeClass, count);
    if (buffer.type !== type) {
      buffer.type = type;
      buffer.array = buffer.createHeapView();
    }
    return buffer;
  }

  /** Returns a buffer that needs no `release`. */
  static createUnpooled(type: ElementType, count: number): StagingBuffer {
    return new StagingBuffer(type, UNPOOLED, count);
  }

  private static create(type: ElementType, sizeClass: number, count: number): StagingBuffer {
    const exceedsLimit = (): boolean => poolBytes + (1 << sizeClass) > MAX_POOL_BYTES;
    for (const buffers of idleBuffers) while (buffers.length !== 0 && exceedsLimit()) buffers.pop()?.free();
    return new StagingBuffer(type, exceedsLimit() ? UNPOOLED : sizeClass, count);
  }

  private createHeapView(): Numbers {
    return createView(this.type, heap.buffer, 4 * this.block, (1 << this.sizeClass) / this.type.size);
  }

  /** Copies `count` elements of `data`, from `offset`, to the start of this buffer. */
  copyFrom(data: Data, offset: number, count: number): this {
    copyElements(this.type, this.array, 0, data, offset, count);
    return this;
  }

  /** The inverse of `copyFrom`. Returns false, having copied nothing, if `data` has been detached or has shrunk. */
  copyTo(data: Data, offset: number, count: number): boolean {
    if (!isIntact(this.type, data, offset, count)) return false;
    copyElements(this.type, data, offset, this.array, 0, count);
    return true;
  }

  /** Must be called only when neither the MPI library nor a peer can still access the buffer. */
  release(): void {
    if (this.sizeClass === UNPOOLED) return;
    const buffers = idleBuffers[this.sizeClass];
    if (buffers.length < MAX_IDLE_BUFFERS_PER_CLASS) buffers.push(this);
    else this.free();
  }

  private free(): void {
    freeBlock(this.block, 1 << this.sizeClass);
    poolBytes -= 1 << this.sizeClass;
  }
}

function allocateArray(type: ElementType, count: number): Numbers {
  try {
    return new type.Array(count);
  } catch {
    throwMpiError("ERR_NO_MEM", `failed to allocate a staging buffer of ${count * type.size} bytes`);
  }
}

/**
 * Whether `count` elements of `data` from `offset`, or all elements of a region, still exist. Reads an element, because
 * optimized code may report a detached array's former length.
 */
export function isIntact(type: ElementType, data: Data, offset: number, count: number): boolean {
  if (count === 0) return true;
  const copier = copiers[type.id];
  if (isRegion(data)) return copier.read(data.array, data.offset + data.layout.span - 1) !== undefined;
  return copier.read(data, offset + count - 1) !== undefined;
}

/** Whether `count` elements of `data` must be staged if they are accessed after the call returns. */
export function needsStaging(type: ElementType, data: Data, count: number): boolean {
  const array = getArray(data);
  if (count === 0 || copiers[type.id].getCachedAddress(array) !== undefined) return false;
  return count * type.size <= MAX_INLINE_ARRAY_BYTES || !isSharedMemory(array.buffer);
}

/** A resizable buffer can shrink and grow back, which zeroes its elements and which `isIntact` cannot detect. */
export function isResizable(data: Data): boolean {
  return (getArray(data).buffer as ArrayBuffer).resizable === true;
}
