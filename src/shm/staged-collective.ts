// Runs a collective on staging buffers whenever the program can run before the collective completes: after `start`, or
// inside a user-defined op. The inputs are copied first, so the other ranks get the right data whatever happens to this
// rank's arrays, and no failure has to be propagated through the algorithm.

import { DETACHED_BUFFER_FAILURE } from "../core/buffer-failures.ts";
import type { Collective, CollectiveSpec, Slice } from "../core/collective.ts";
import { PROC_NULL } from "../core/constants.ts";
import { type ElementType, OBJECT } from "../core/element-types.ts";
import type { Failure } from "../core/errors.ts";
import type { Data } from "../core/layout.ts";
import { type CompletionListener, Operation } from "../core/operation.ts";
import type { WaitReason } from "../core/wait-reason.ts";
import { copyElements } from "./element-copy.ts";
import { isIntact, isResizable, needsStaging, StagingBuffer } from "./staging.ts";

/** After a run on more than this, the references to its arrays are dropped so that they can be garbage collected. */
const MAX_RETAINED_BYTES = 1 << 20;
/** A collective on at most this keeps its staging buffers between runs, since acquiring them costs more than it does. */
const MAX_SMALL_BYTES = 1024;
const NO_BUFFERS: readonly Data[] = [];

let pendingUserOpCount = 0;

/** Whether a wait on this thread may call a user-defined op, which can detach the buffer of a blocking call. */
export function hasPendingUserOp(): boolean {
  return pendingUserOpCount !== 0;
}

/** How a collective accesses one of its buffers. */
interface BufferUsage {
  /** One past the last element that is accessed. */
  length: number;
  isInput: boolean;
  staging: StagingBuffer | undefined;
}

/** Omits empty slices and merges adjacent ones, so that equal blocks are copied at once. */
function mergeSlices(slices: readonly Slice[]): Slice[] {
  const merged: Slice[] = [];
  for (const slice of slices) {
    const last = merged.at(-1);
    if (last?.bufferIndex === slice.bufferIndex && last.offset + last.count === slice.offset)
      merged[merged.length - 1] = { ...last, count: last.count + slice.count };
    else if (slice.count !== 0) merged.push(slice);
  }
  return merged;
}

class StagedCollective extends Operation implements Collective, CompletionListener {
  private readonly inner: Collective;
  private readonly type: ElementType;
  private readonly hasUserOp: boolean;
  private readonly stagesResults: boolean;
  private readonly inputs: readonly Slice[];
  private readonly results: readonly Slice[];
  /** The results whose staging buffer must start with their current contents. */
  private readonly initialResults: readonly Slice[];
  /** Indexed like the buffers. */
  private readonly usages: BufferUsage[] = [];
  private readonly isLarge: boolean;
  private readonly isSmall: boolean;
  /** For a small collective, the buffers for which `usages` holds the staging buffers, and whether there are any. */
  private preparedBuffers = NO_BUFFERS;
  private isStaged = false;
  private buffers = NO_BUFFERS;
  /** The list that `inner` gets. It is replaced only if an element changes, since `inner` may cache by its identity. */
  private innerBuffers: Data[] = [];
  private innerOperation: Operation | undefined = undefined;

  constructor(inner: Collective, spec: CollectiveSpec, rank: number, stagesResults: boolean) {
    super();
    const { name, send, recv, neighbors, inPlace } = spec;
    this.inner = inner;
    this.type = spec.type;
    this.hasUserOp = spec.op?.combine !== undefined;
    this.stagesResults = stagesResults;
    const isBcastRoot = name === "bcast" && rank === spec.root;
    const hasResult = !isBcastRoot && !(name === "exscan" && rank === 0);
    const sharesStaging = inPlace && send.length === 1 && recv.length === 1 && send[0].offset === recv[0].offset;
    this.results = mergeSlices(recv.filter((_, edge) => hasResult && neighbors?.sources[edge] !== PROC_NULL));
    this.inputs = mergeSlices(isBcastRoot ? recv : send);
    // An in-place algorithm may expect this rank's input in the receive buffer.
    this.initialResults = inPlace && !sharesStaging ? this.results : [];
    for (const { bufferIndex, offset, count } of [...send, ...recv]) {
      while (this.usages.length <= bufferIndex) this.usages.push({ length: 0, isInput: false, staging: undefined });
      const usage = this.usages[bufferIndex];
      if (count !== 0) usage.length = Math.max(usage.length, offset + count);
    }
    for (const { bufferIndex } of this.inputs) this.usages[bufferIndex].isInput = true;
    if (sharesStaging) this.usages[recv[0].bufferIndex] = this.usages[send[0].bufferIndex];
    const bytes = this.usages.reduce((sum, { length }) => sum + length, 0) * spec.type.size;
    this.isLarge = bytes > MAX_RETAINED_BYTES;
    this.isSmall = bytes <= MAX_SMALL_BYTES;
  }

  start(buffers: readonly Data[], tag: number): Operation {
    if (!this.acquireStaging(buffers) && !this.hasUserOp) return this.inner.start(buffers, tag);
    this.done = false;
    this.beginRun(buffers);
    const operation = this.inner.start(this.innerBuffers, tag);
    this.innerOperation = operation;
    if (operation.done) this.onComplete(operation);
    else operation.listener = this;
    return this;
  }

  run(buffers: readonly Data[], tag: number): Failure | undefined {
    return this.hasUserOp || pendingUserOpCount !== 0 ? this.runStaged(buffers, tag) : this.inner.run(buffers, tag);
  }

  private runStaged(buffers: readonly Data[], tag: number): Failure | undefined {
    this.acquireStaging(buffers);
    this.beginRun(buffers);
    return this.endRun(this.inner.run(this.innerBuffers, tag));
  }

  onComplete({ failure }: Operation): void {
    this.complete(this.endRun(failure));
  }

  /** Returns whether any buffer is staged. */
  private acquireStaging(buffers: readonly Data[]): boolean {
    return buffers === this.preparedBuffers ? this.isStaged : this.selectStaging(buffers);
  }

  private selectStaging(buffers: readonly Data[]): boolean {
    const { type, usages, isSmall } = this;
    this.isStaged = false;
    for (let index = 0; index < usages.length; index++) {
      const usage = usages[index];
      const data = buffers[index];
      if (needsStaging(type, data, usage.length) && (usage.isInput || this.stagesResults || isResizable(data)))
        usage.staging ??= isSmall
          ? StagingBuffer.createUnpooled(type, usage.length)
          : StagingBuffer.acquire(type, usage.length);
      this.isStaged ||= usage.staging !== undefined;
    }
    if (isSmall) this.preparedBuffers = buffers;
    return this.isStaged;
  }

  private beginRun(buffers: readonly Data[]): void {
    const { usages } = this;
    this.buffers = buffers;
    let isUnchanged = this.innerBuffers.length === usages.length;
    for (let index = 0; isUnchanged && index < usages.length; index++)
      isUnchanged = this.innerBuffers[index] === (usages[index].staging?.array ?? buffers[index]);
    if (!isUnchanged) this.replaceInnerBuffers();
    this.copyIn(this.inputs);
    this.copyIn(this.initialResults);
    if (this.hasUserOp) pendingUserOpCount++;
  }

  private replaceInnerBuffers(): void {
    this.innerBuffers = this.usages.map(({ staging }, index) => staging?.array ?? this.buffers[index]);
  }

  private copyIn(slices: readonly Slice[]): void {
    for (let index = 0; index < slices.length; index++) {
      const { bufferIndex, offset, count } = slices[index];
      const { staging } = this.usages[bufferIndex];
      if (staging) copyElements(this.type, staging.array, offset, this.buffers[bufferIndex], offset, count);
    }
  }

  private endRun(failure: Failure | undefined): Failure | undefined {
    const { type, usages, buffers, results } = this;
    if (this.hasUserOp) pendingUserOpCount--;
    let areIntact = true;
    for (let index = 0; index < usages.length; index++)
      areIntact &&= isIntact(type, buffers[index], 0, usages[index].length);
    for (let index = 0; failure === undefined && areIntact && index < results.length; index++) {
      const { bufferIndex, offset, count } = results[index];
      const { staging } = usages[bufferIndex];
      if (staging) copyElements(type, buffers[bufferIndex], offset, staging.array, offset, count);
    }
    if (!this.isSmall || failure !== undefined) this.releaseStaging(failure === undefined);
    this.buffers = NO_BUFFERS;
    if (this.isLarge) this.innerBuffers.length = 0;
    return failure ?? (areIntact ? undefined : DETACHED_BUFFER_FAILURE);
  }

  /** `isReusable` is false after a failure, when peers may still access the staging buffers. */
  private releaseStaging(isReusable: boolean): void {
    const { usages } = this;
    // The reverse order gives the next run the same staging buffers.
    for (let index = usages.length - 1; index >= 0; index--) {
      if (isReusable) usages[index].staging?.release();
      usages[index].staging = undefined;
    }
    this.preparedBuffers = NO_BUFFERS;
  }

  override getWaitReason(): WaitReason {
    return (this.innerOperation as Operation).getWaitReason();
  }
}

/**
 * Wraps `collective`, unless it accesses no array of the program. `stagesResults` may be false if only this thread
 * writes the receive buffers, ignoring a detached one, and never forwards their contents.
 */
export function addStaging(
  collective: Collective,
  spec: CollectiveSpec,
  rank: number,
  stagesResults: boolean,
): Collective {
  if (spec.name === "barrier" || spec.type === OBJECT) return collective;
  return new StagedCollective(collective, spec, rank, stagesResults);
}
