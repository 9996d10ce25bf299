// Reusable temporary memory for `sparseReduce`.

import { alloc, free, type Numbers } from "mpi4ts";
import { createArrayLike } from "./arrays.ts";

const MAX_RETAINED_BYTES = 16 << 20;
/** The excess capacity avoids a reallocation when the next request is slightly larger. */
const GROWTH_FACTOR = 1.25;

type ViewConstructor<A> = new (buffer: ArrayBufferLike, byteOffset: number, length: number) => A;

/** Memory from `alloc` that is retained between calls, because page faults on new memory cost more than its use. */
export class ScratchBuffer {
  private memory: Float64Array | undefined = undefined;

  /** Returns an uninitialized array with the element type of `template`, and invalidates the previous array. */
  acquire<A extends Numbers>(template: A, length: number): A {
    const requiredLength = Math.ceil((length * template.BYTES_PER_ELEMENT) / Float64Array.BYTES_PER_ELEMENT);
    if (this.memory && this.memory.length < requiredLength) this.freeMemory(this.memory);
    this.memory ??= alloc(Float64Array, Math.ceil(GROWTH_FACTOR * requiredLength));
    const type = createArrayLike(template, 0).constructor as ViewConstructor<A>;
    return new type(this.memory.buffer, this.memory.byteOffset, length);
  }

  /** Invalidates the array from `acquire`, and frees the memory if it exceeds `MAX_RETAINED_BYTES`. */
  release(): void {
    if (this.memory && this.memory.byteLength > MAX_RETAINED_BYTES) this.freeMemory(this.memory);
  }

  private freeMemory(memory: Float64Array): void {
    free(memory);
    this.memory = undefined;
  }
}
