// A buffer whose contents and surrounding memory are verified against a model.
import { alloc, free } from "mpi4ts";
import { assertElements, getBytes } from "./assertions.ts";

const GUARD_BYTE = 0xa5;

const ALLOCATORS = {
  "non-shared": (type, length) => new type(length),
  alloc: (type, length) => alloc(type, length),
  shared: (type, length) => new type(new SharedArrayBuffer(length * type.BYTES_PER_ELEMENT)),
  resizable(type, length) {
    const byteLength = length * type.BYTES_PER_ELEMENT;
    return new type(new ArrayBuffer(byteLength, { maxByteLength: 2 * byteLength }));
  },
};

/** Omits "resizable", because such an array changes how V8 optimizes the code that it reaches. */
export const MEMORY_TYPES = ["non-shared", "alloc", "shared"];

/**
 * A buffer with a model of its whole allocation, so that an out-of-bounds write is detected like a wrong result. `margin`
 * is the number of guard elements on each side, which also misalign the buffer. With a `shape`, `data` is a Region.
 */
export class GuardedBuffer {
  /** The argument for the call under test. */
  data;
  #options;
  #memory;
  #model;

  constructor(type, length, { memory = "non-shared", margin = 0, shape = undefined } = {}) {
    this.#options = { memory, margin, shape };
    this.#memory = ALLOCATORS[memory](type, (shape?.span ?? length) + 2 * margin);
    this.#model = new type(this.#memory.length);
    if (shape) this.data = shape.layout.of(this.#memory, margin);
    else this.data = margin === 0 ? this.#memory : this.#memory.subarray(margin, margin + length);
    this.reset();
  }

  /** The whole array, including the guard elements. */
  get allocation() {
    return this.#memory;
  }

  /** The expected contents of `allocation`. */
  get model() {
    return this.#model;
  }

  reset() {
    getBytes(this.#memory).fill(GUARD_BYTE);
    getBytes(this.#model).fill(GUARD_BYTE);
  }

  write(values, offset = 0) {
    this.#store(this.#memory, values, offset);
    return this.expect(values, offset);
  }

  /** Records `values` as the expected contents from `offset`, without writing them to the buffer. */
  expect(values, offset = 0) {
    this.#store(this.#model, values, offset);
    return this;
  }

  /** Returns `length` elements from `offset` as a buffer of their own. This buffer must have no shape. */
  getBlock(offset, length) {
    return {
      data: this.data.subarray(offset, offset + length),
      write: (values) => this.write(values, offset),
      expect: (values) => this.expect(values, offset),
    };
  }

  verify(label = "buffer") {
    const { memory, margin, shape } = this.#options;
    const description = `${memory} ${this.#model.constructor.name}, margin ${margin}${shape ? ", with a layout" : ""}`;
    assertElements(this.#memory, this.#model, `${label} (${description})`);
    return this;
  }

  release() {
    if (this.#options.memory === "alloc") free(this.#memory);
  }

  #store(target, values, offset) {
    const { margin, shape } = this.#options;
    if (!shape) target.set(values, margin + offset);
    else for (let i = 0; i < values.length; i++) target[margin + shape.positions[offset + i]] = values[i];
  }
}
