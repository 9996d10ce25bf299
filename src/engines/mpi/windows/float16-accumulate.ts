// Accumulates on Float16Array elements, for which MPI has no datatype. The origin gets the elements, combines them and
// puts them back. The caller must exclude all other accumulates on the target, and flush afterwards.

import { FLOAT16 } from "../../../core/element-types.ts";
import type { Data, Layout } from "../../../core/layout.ts";
import { NOOP, REPLACE } from "../../../core/ops.ts";
import { copyElements } from "../../../shm/element-copy.ts";
import { accumulateFloat16 } from "../../../shm/float16.ts";
import { createCursor, getLayoutProperties } from "../layout-blocks.ts";
import type { WindowAccess } from "./access.ts";

/** The number of elements per round trip if the layout has duplicate indices. */
const BATCH_LENGTH = 1024;

/** Takes the parameters of `Window.accumulate`. */
export function emulateFloat16Accumulate(
  window: WindowAccess,
  data: Data | null,
  into: Data | null,
  count: number,
  target: number,
  index: number,
  op: number,
  layout: Layout | undefined,
): void {
  const operands = op === NOOP ? null : data;
  if (getLayoutProperties(layout).hasDuplicates) {
    accumulateInOrder(window, operands, into, count, target, index, op, layout);
    return;
  }
  const values = new Float16Array(count);
  if (into !== null || op !== REPLACE) {
    window.get(values, count, target, index, layout);
    window.flush(target);
  }
  if (into !== null) copyElements(FLOAT16, into, 0, values, 0, count);
  if (operands === null) return;
  accumulateFloat16(op, values, 0, operands, 0, count);
  window.put(values, count, target, index, layout);
}

/** For a layout with duplicate indices: transfers each distinct element once per batch, and updates it in layout order. */
function accumulateInOrder(
  window: WindowAccess,
  operands: Data | null,
  into: Data | null,
  count: number,
  target: number,
  index: number,
  op: number,
  layout: Layout | undefined,
): void {
  const cursor = createCursor(layout);
  const values = new Float16Array(Math.min(count, BATCH_LENGTH));
  for (let batchStart = 0; batchStart < count; batchStart += BATCH_LENGTH) {
    const slotsByIndex = new Map<number, number>();
    const slots = Array.from({ length: Math.min(BATCH_LENGTH, count - batchStart) }, () => {
      const slot = slotsByIndex.getOrInsert(index + cursor.index, slotsByIndex.size);
      cursor.skip(1, 1);
      return slot;
    });
    for (const [targetIndex, slot] of slotsByIndex)
      window.get(values.subarray(slot, slot + 1), 1, target, targetIndex, undefined);
    window.flush(target);
    for (const [offset, slot] of slots.entries()) {
      if (into !== null) copyElements(FLOAT16, into, batchStart + offset, values, slot, 1);
      if (operands !== null) accumulateFloat16(op, values, slot, operands, batchStart + offset, 1);
    }
    if (operands === null) continue;
    for (const [targetIndex, slot] of slotsByIndex) window.putValue(values[slot], target, targetIndex);
    // The next batch may get the same elements.
    window.flush(target);
  }
}
