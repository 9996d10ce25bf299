// Checks a window lock's mutual exclusion on a pair of elements that must be equal whenever the lock is acquired.
import assert from "node:assert/strict";
import { toScalar } from "../../support/data.ts";

/** A writer increments the two elements at `index` one at a time, so they differ only if mutual exclusion failed. */
export function accessLockedPair(context, { win, type }, target, index, isWrite) {
  const elements = [new type(1), new type(1)];
  for (const [i, element] of elements.entries()) {
    win.get(element, target, index + i);
    win.flush(target);
    if (isWrite) win.put(element[0] + toScalar(type, 1), target, index + i);
    win.flush(target);
    if (i === 0) context.delayRandomly(8);
  }
  assert.equal(elements[0][0], elements[1][0], `the pair on rank ${target} changed under a lock`);
}
