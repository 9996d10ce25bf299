// A guarded buffer that may be freed, detached or resized at any time, and whose model accounts for that.
import assert from "node:assert/strict";
import { assertElements, assertFails, assertFilled, createErrorValidator, getBytes } from "../support/assertions.ts";
import { GuardedBuffer } from "../support/guarded-buffer.ts";

const OVERWRITE_BYTE = 0xee;
const MAX_STALE_VIEWS = 16;

/** The names of the invalidations that each type of memory supports. */
export const INVALIDATIONS_BY_MEMORY = {
  alloc: [],
  shared: [],
  "non-shared": ["detach"],
  resizable: ["detach", "shrink", "grow", "shrink and grow back"],
};

/** This thread's most recent views of freed memory. */
const staleViews = [];

/** Calls `freeMemory`, which must empty every view of `array`, and retains one such view for `writeStaleViews`. */
export function freeAndRetainView(array, freeMemory) {
  const { byteLength } = array;
  const [view, subarray] = [new Uint8Array(array.buffer), array.subarray(0)];
  freeMemory();
  assert.deepEqual([view.length, subarray.length], [0, 0], "a view of freed memory is not empty");
  if (staleViews.push({ view, byteLength }) > MAX_STALE_VIEWS) staleViews.shift();
}

/** If one of these writes reaches reused memory, the verification of the later allocation fails. */
export function writeStaleViews() {
  for (const { view, byteLength } of staleViews)
    for (const index of [0, byteLength >> 1, byteLength - 1]) view[index] = OVERWRITE_BYTE;
}

/** Returns the ERR_BUFFER that `call` throws, or undefined if it succeeds. */
export function catchBufferError(call) {
  try {
    call();
    return undefined;
  } catch (error) {
    createErrorValidator("ERR_BUFFER")(error);
    return error;
  }
}

export class InvalidatableBuffer extends GuardedBuffer {
  memoryType;
  isEmpty;
  isFreed = false;
  /** The name of the invalidation that has been applied, if any. */
  invalidation;
  #margin;
  /** One past the last element of `allocation` that `data` selects. */
  #endIndex;
  #hasFailed = false;
  /** The contents just before a detach or shrink. */
  #snapshot;
  /** The memory that a detach moved to a new ArrayBuffer. No operation may write to it. */
  #transferredBytes;

  constructor(type, length, options) {
    super(type, length, options);
    this.memoryType = options.memory;
    this.isEmpty = length === 0;
    this.#margin = options.margin ?? 0;
    this.#endIndex = this.#margin + (options.shape?.layout.span ?? length);
  }

  /** Whether elements of `data` no longer exist. */
  get isTruncated() {
    return !this.isEmpty && (this.isFreed || this.#snapshot !== undefined);
  }

  /** `newLengthFraction`, from 0 to below 1, determines the length after a shrink. */
  invalidate(invalidation, newLengthFraction = 0) {
    const { allocation } = this;
    const { buffer, byteLength, BYTES_PER_ELEMENT } = allocation;
    this.invalidation = invalidation;
    if (invalidation === "detach" || invalidation === "shrink") this.#snapshot = allocation.slice();
    if (invalidation === "detach") this.#transferredBytes = new Uint8Array(buffer.transfer()).fill(OVERWRITE_BYTE);
    else if (invalidation === "grow") buffer.resize(buffer.maxByteLength);
    else buffer.resize(BYTES_PER_ELEMENT * Math.floor(newLengthFraction * this.#endIndex));
    if (invalidation === "shrink and grow back") buffer.resize(byteLength);
  }

  /** Called when the operation on this buffer has completed. After a failure, the elements of `data` are undefined. */
  recordCompletion(hasFailed) {
    this.#hasFailed ||= hasFailed;
    if (this.invalidation !== "grow") return;
    const { buffer } = this.allocation;
    assertFilled(new Uint8Array(buffer, this.model.byteLength), 0, "the bytes added by resizing");
    buffer.resize(this.model.byteLength);
  }

  assertFreeFails() {
    assertFails("ERR_BUFFER", () => super.release(), /in use|user-defined op/);
    assert.equal(this.allocation.length, this.model.length, "a rejected free changed the length of the array");
  }

  verify(label = "buffer") {
    if (this.isFreed || this.invalidation === "shrink and grow back") return this;
    const transferredBytes = this.#transferredBytes;
    if (transferredBytes)
      assertElements(transferredBytes, Buffer.alloc(transferredBytes.length, OVERWRITE_BYTE), "transferred memory");
    const contents = this.#snapshot ?? this.allocation;
    if (this.#hasFailed) {
      for (const bounds of [[0, this.#margin], [contents.length - this.#margin]]) {
        const [guard, expected] = [contents, this.model].map((array) => getBytes(array.subarray(...bounds)));
        assertElements(guard, expected, `a guard of ${label}`);
      }
    } else if (this.#snapshot) {
      // The operation reported no error, so it must have been complete before the invalidation.
      assertElements(contents, this.model, `${label} before its ${this.invalidation}`);
    } else super.verify(label);
    return this;
  }

  release() {
    if (this.memoryType !== "alloc" || this.isFreed) return;
    freeAndRetainView(this.allocation, () => super.release());
    this.isFreed = true;
  }
}
