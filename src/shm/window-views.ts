// One thread's views of the memory that a window allocated.

import type { Numbers } from "../core/element-types.ts";
import { findThreadMapping, markShared } from "./mappings.ts";

export class WindowViews {
  /** Every view that the program has been given. */
  readonly all: Numbers[];
  /** The segments of a shared window are subarrays of one array, so that a program can view several at once. */
  private segments: Numbers[] | undefined = undefined;

  constructor(local: Numbers) {
    this.all = [local];
  }

  /** `mapSegments` returns an array of the given length over the segments of all ranks. */
  getSegment(rank: number, lengths: ArrayLike<number>, mapSegments: (length: number) => Numbers): Numbers {
    if (this.segments === undefined) {
      const starts = [0];
      for (let peer = 0; peer < lengths.length; peer++) starts.push(starts[peer] + lengths[peer]);
      const whole = mapSegments(starts[lengths.length]);
      // No descriptor has carried this mapping, but another thread that has the window may free it.
      const mapping = findThreadMapping(whole);
      if (mapping) markShared(mapping);
      this.segments = starts.slice(1).map((end, peer) => whole.subarray(starts[peer], end));
      this.all.push(...this.segments);
    }
    return this.segments[rank];
  }
}
