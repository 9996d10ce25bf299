// The staging buffers of one thread's pending RMA operations on a window.

import type { ElementType, Numbers } from "../../../core/element-types.ts";
import type { Data } from "../../../core/layout.ts";
import { ALL_TARGETS } from "../../../core/window.ts";
import { threadState } from "../../../shm/doorbell.ts";
import { StagingBuffer } from "../../../shm/staging.ts";

export class StagedBuffers {
  /** The result buffers that were detached or had shrunk at completion, until the program has been told. */
  readonly lostResults = new Set<Data>();
  // The first `length` elements of these lists describe the pending buffers, oldest first.
  private readonly buffers: (StagingBuffer | undefined)[] = [];
  private readonly targets: number[] = [];
  /** Undefined for an origin buffer. */
  private readonly results: (Data | undefined)[] = [];
  private readonly counts: number[] = [];
  length = 0;
  private readonly type: ElementType;

  constructor(type: ElementType) {
    this.type = type;
  }

  /** Returns the array that the library accesses instead of `data` until `target` is flushed. */
  add(data: Data, isResult: boolean, count: number, target: number): Numbers {
    const { type } = this;
    // If another thread flushes the window, this thread may never release the buffer.
    const buffer = threadState.isMultithreaded
      ? StagingBuffer.createUnpooled(type, count)
      : StagingBuffer.acquire(type, count);
    if (!isResult) buffer.copyFrom(data, 0, count);
    this.append(buffer, target, isResult ? data : undefined, count);
    return buffer.array;
  }

  private append(buffer: StagingBuffer, target: number, result: Data | undefined, count: number): void {
    const index = this.length++;
    this.buffers[index] = buffer;
    this.targets[index] = target;
    this.results[index] = result;
    this.counts[index] = count;
  }

  /** Copies out the results of the operations on `target`, which must be locally complete, and releases their buffers. */
  release(target: number): void {
    const { buffers, targets, results, counts, length } = this;
    this.length = 0;
    for (let index = 0; index < length; index++) {
      const buffer = buffers[index] as StagingBuffer;
      const result = results[index];
      buffers[index] = undefined;
      results[index] = undefined;
      if (target !== ALL_TARGETS && target !== targets[index]) {
        this.append(buffer, targets[index], result, counts[index]);
        continue;
      }
      if (result !== undefined && !buffer.copyTo(result, 0, counts[index])) this.lostResults.add(result);
      buffer.release();
    }
  }
}
