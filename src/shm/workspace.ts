// The workspace of the collective algorithms, implemented over the shared heap.

import type { Workspace } from "../core/workspace.ts";
import { copiers, copyElements } from "./element-copy.ts";
import { narrowElements, widenElements } from "./float16.ts";
import { getHeapAddress } from "./segments.ts";
import { allocateBlock, combineBytes, freeBlock } from "./thread-heap.ts";

export const workspace: Workspace = {
  isShared: true,
  verifiesCalls: true,
  synchronizesRootedCalls: false,
  getView: (type) => copiers[type.id].heapView,
  allocate: (bytes) => allocateBlock(bytes) << 2,
  free: (byteOffset, bytes) => freeBlock(byteOffset >> 2, bytes),
  findArrayIndex(type, array) {
    const copier = copiers[type.id];
    const address = copier.getCachedAddress(array) ?? getHeapAddress(array);
    return address < 0 ? -1 : address >>> copier.shift;
  },
  copyElements,
  widenElements,
  narrowElements,
  combine(type, op, resultIndex, leftIndex, rightIndex, count) {
    const { shift } = copiers[type.id];
    combineBytes(type.id, op, resultIndex << shift, leftIndex << shift, rightIndex << shift, count << shift);
  },
};
