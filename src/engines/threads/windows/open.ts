// Window creation. Each rank allocates its memory and control block, and one allgather distributes their addresses. A
// rank whose allocation fails still takes part in the allgather, so that the call fails on all ranks and none blocks.

import type { Context } from "../../../core/context.ts";
import type { Numbers } from "../../../core/element-types.ts";
import type { WindowSpec } from "../../../core/window.ts";
import { agreeOnWindow, allgatherFields } from "../../../core/window-agreement.ts";
import { type Allocation, HEAP_SEGMENT } from "../../../shm/arena.ts";
import { allocateWindowMemory, mapWindowMemory, releaseWindowMemory } from "../../../shm/arrays.ts";
import { registerSegment, type SegmentOffset, unregisterSegment } from "../../../shm/segments.ts";
import { isLargeJob } from "../../../shm/thread-heap.ts";
import { allocateWindowBlock, freeWindowBlock } from "./control-block.ts";
import { DynamicThreadWindow } from "./dynamic.ts";
import { allocateRankTable, storeRankTable } from "./rank-table.ts";
import { ThreadWindow, type WindowMetadata } from "./window.ts";

// These differ from each other and from the window's barrier tags (0 and 1), so that no call reports a message of
// another as a mismatch.
const LENGTHS_TAG = 2;
const ADDRESSES_TAG = 3;
const NO_ADDRESS: SegmentOffset = { segment: HEAP_SEGMENT, offset: 0 };

export function createWindowFromMetadata(context: Context, metadata: WindowMetadata, local: Numbers): ThreadWindow {
  return new (metadata.call === "createDynamicWindow" ? DynamicThreadWindow : ThreadWindow)(context, metadata, local);
}

export function createThreadWindow(context: Context, spec: WindowSpec): ThreadWindow {
  const { call, type, length, memory } = spec;
  const { rank, members } = context;

  const isShared = call === "allocateSharedWindow";
  // Rank 0 allocates the memory of all ranks of a shared window, so it needs their lengths first.
  const [allLengths] = isShared ? allgatherFields(context, call, LENGTHS_TAG, [length]) : [[]];
  let allocation: Allocation | undefined;
  let address = NO_ADDRESS;
  let block = 0;
  let error: unknown;
  try {
    if (call === "allocateWindow") allocation = allocateWindowMemory(call, type, length);
    else if (isShared && rank === 0)
      allocation = allocateWindowMemory(
        call,
        type,
        allLengths.reduce((sum, rankLength) => sum + rankLength),
      );
    address = allocation ?? (memory ? registerSegment(memory) : NO_ADDRESS);
    block = allocateWindowBlock(members.length, spec.counterCount);
    if (isLargeJob && rank === 0) allocateRankTable(block, members.length);
  } catch (thrown) {
    error = thrown;
  }
  const sharedFields = isShared ? [allocation?.extent ?? 0, allocation?.generation ?? 0] : [];
  const agreement = agreeOnWindow(context, spec, ADDRESSES_TAG, error === undefined, [
    block,
    address.segment,
    address.offset,
    ...sharedFields,
  ]);
  const { lengths, counterCounts } = agreement;
  const [blocks, segments, offsets, extents, generations] = agreement.engineFields;
  error ??= agreement.error;
  if (error) {
    if (allocation) releaseWindowMemory(allocation);
    if (block !== 0) freeWindowBlock(block, members.length, spec.counterCount);
    unregisterSegment(address.segment);
    context.free();
    throw error;
  }

  for (let peer = 1; isShared && peer < members.length; peer++) {
    segments[peer] = segments[0];
    offsets[peer] = offsets[peer - 1] + lengths[peer - 1] * type.size;
  }
  const isOwner = allocation !== undefined;
  if (isShared)
    allocation = { extent: extents[0], generation: generations[0], segment: segments[0], offset: offsets[0] };
  const ranks = { blocks, segments, offsets, lengths, counterCounts };
  const metadata = {
    call,
    type: type.id,
    ranks: isLargeJob ? storeRankTable(ranks) : ranks,
    memory: allocation && { allocation, isOwner },
  };
  const local = allocation ? mapWindowMemory(type, allocation, offsets[rank], length) : (memory ?? new type.Array(0));
  return createWindowFromMetadata(context, metadata, local);
}
