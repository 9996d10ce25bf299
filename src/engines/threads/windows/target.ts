// One thread's mapping of a rank's window memory.

import type { ElementType, Numbers } from "../../../core/element-types.ts";
import { HEAP_SEGMENT } from "../../../shm/arena.ts";
import { WINDOW_STRIPES } from "../../../shm/heap-layout.ts";
import { createSegmentView } from "../../../shm/segments.ts";

export class Target {
  readonly array: Numbers;
  /** The byte address of `array` in the heap, or -1 if it is in another segment. */
  readonly address: number;
  /** The word index of the first stripe lock; see accumulate.ts. */
  readonly stripeLocks: number;

  constructor(type: ElementType, block: number, segment: number, byteOffset: number, length: number) {
    this.array = createSegmentView(type, { segment, offset: byteOffset }, length);
    this.address = segment === HEAP_SEGMENT ? byteOffset : -1;
    this.stripeLocks = block + WINDOW_STRIPES;
  }
}
