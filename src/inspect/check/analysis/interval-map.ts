// Maps each byte of a shadow page to the latest access of one thread and type.

import type { Access } from "./access.ts";

/** The intervals [starts[i], ends[i]) are sorted and disjoint. */
export class IntervalMap {
  readonly starts: number[] = [];
  readonly ends: number[] = [];
  readonly accesses: Access[] = [];
  /** Distinguishes the maps of one page; see `getFirstMapKey` in shadow-memory.ts. */
  readonly key: number;
  readonly accessType: number;

  constructor(key: number, accessType: number) {
    this.key = key;
    this.accessType = accessType;
  }

  /** Returns the index of the first interval that ends after `start`. */
  findFirstIndex(start: number): number {
    const { ends } = this;
    let low = 0;
    for (let high = ends.length; low < high;) {
      const middle = (low + high) >> 1;
      if (ends[middle] > start) high = middle;
      else low = middle + 1;
    }
    return low;
  }

  findAccess(start: number, end: number, predicate: (access: Access) => boolean): Access | undefined {
    for (let index = this.findFirstIndex(start); index < this.starts.length && this.starts[index] < end; index++)
      if (predicate(this.accesses[index])) return this.accesses[index];
    return undefined;
  }

  /** Maps [start, end) to `access`, or clears that range if `access` is undefined. */
  assignRange(start: number, end: number, access: Access | undefined): void {
    const { starts, ends, accesses } = this;
    let first = this.findFirstIndex(start);
    if (first < starts.length && starts[first] < start) this.splitInterval(first++, start);
    let last = first;
    while (last < starts.length && ends[last] <= end) last++;
    if (last < starts.length && starts[last] < end) starts[last] = end;
    if (access === undefined) this.removeIntervals(first, last);
    else if (first === last) this.insertInterval(first, start, end, access);
    else {
      starts[first] = start;
      ends[first] = end;
      accesses[first] = access;
      this.removeIntervals(first + 1, last);
    }
  }

  private splitInterval(index: number, offset: number): void {
    this.insertInterval(index + 1, offset, this.ends[index], this.accesses[index]);
    this.ends[index] = offset;
  }

  private insertInterval(index: number, start: number, end: number, access: Access): void {
    this.starts.splice(index, 0, start);
    this.ends.splice(index, 0, end);
    this.accesses.splice(index, 0, access);
  }

  private removeIntervals(first: number, end: number): void {
    if (first !== end) for (const list of [this.starts, this.ends, this.accesses]) list.splice(first, end - first);
  }
}
