// Built-in reductions of Float16Array. Each rank widens its operands into a Float32Array, the ranks reduce that array in
// place, and each rank rounds its part of the result once.

import type { Collective, CollectiveSpec, Slice } from "../core/collective.ts";
import { FLOAT16, FLOAT32 } from "../core/element-types.ts";
import type { Failure } from "../core/errors.ts";
import type { Data } from "../core/layout.ts";
import { type CompletionListener, Operation } from "../core/operation.ts";
import type { WaitReason } from "../core/wait-reason.ts";
import type { Workspace } from "../core/workspace.ts";
import { computeDisplacements } from "./data-movement.ts";
import { ReductionVector } from "./vector.ts";

/** In elements. A longer staging array is released after each run, unless the collective is persistent. */
const MAX_RETAINED_STAGING_LENGTH = 1 << 18;

/** Whether `spec` needs a `WidenedReduction`. A user-defined op receives the elements unconverted. */
export function needsWidening({ type, op }: CollectiveSpec): boolean {
  return type === FLOAT16 && op !== undefined && op.combine === undefined;
}

/** Runs one reduction any number of times, one run at a time. It is also the Operation of the current run. */
export class WidenedReduction extends Operation implements Collective, CompletionListener {
  private readonly inner: Collective;
  private innerOperation!: Operation;
  private buffers: readonly Data[] = [];
  /** The buffers of `inner`: the staging array, and the view of it that receives this rank's result. Empty if released. */
  private readonly stagingBuffers: Float32Array[] = [];
  /** The index in the staging array of each send slice, followed by the array's length. */
  private readonly displacements: readonly number[];
  private readonly resultStart: number;
  /** 0 on a rank that gets no result. */
  private readonly resultCount: number;
  private readonly spec: CollectiveSpec;
  private readonly workspace: Workspace;

  constructor(
    spec: CollectiveSpec,
    rank: number,
    workspace: Workspace,
    createCollective: (spec: CollectiveSpec) => Collective,
  ) {
    super();
    this.spec = spec;
    this.workspace = workspace;
    this.displacements = computeDisplacements(spec.send);
    const { start, end } = new ReductionVector(spec).getResultRange(rank);
    this.resultStart = start;
    this.resultCount = end - start;
    const send = spec.send.map(
      ({ count }, index): Slice => ({ bufferIndex: 0, offset: this.displacements[index], count }),
    );
    const recv = spec.recv.map(({ count }): Slice => ({ bufferIndex: 1, offset: 0, count }));
    this.inner = createCollective({ ...spec, type: FLOAT32, send, recv, inPlace: recv.length !== 0 });
  }

  private widenOperands(buffers: readonly Data[]): void {
    const { stagingBuffers, displacements } = this;
    const { send } = this.spec;
    if (stagingBuffers.length === 0) {
      const staging = new Float32Array(displacements[send.length]);
      stagingBuffers.push(staging, staging.subarray(this.resultStart));
    }
    this.buffers = buffers;
    for (let index = 0; index < send.length; index++) {
      const { bufferIndex, offset, count } = send[index];
      this.workspace.widenElements(stagingBuffers[0], displacements[index], buffers[bufferIndex], offset, count);
    }
  }

  private narrowResult(): void {
    const { stagingBuffers, resultCount } = this;
    const { recv, form } = this.spec;
    if (resultCount !== 0)
      this.workspace.narrowElements(
        this.buffers[recv[0].bufferIndex],
        recv[0].offset,
        stagingBuffers[1],
        0,
        resultCount,
      );
    if (stagingBuffers[0].length > MAX_RETAINED_STAGING_LENGTH && form !== "persistent") stagingBuffers.length = 0;
  }

  start(buffers: readonly Data[], tag: number): Operation {
    this.widenOperands(buffers);
    this.done = false;
    const innerOperation = this.inner.start(this.stagingBuffers, tag);
    this.innerOperation = innerOperation;
    if (innerOperation.done) this.onComplete(innerOperation);
    else innerOperation.listener = this;
    return this;
  }

  onComplete({ failure }: Operation): void {
    if (failure === undefined) this.narrowResult();
    this.complete(failure);
  }

  run(buffers: readonly Data[], tag: number): Failure | undefined {
    this.widenOperands(buffers);
    const failure = this.inner.run(this.stagingBuffers, tag);
    if (failure === undefined) this.narrowResult();
    return failure;
  }

  override getWaitReason(): WaitReason {
    return this.innerOperation.getWaitReason();
  }
}
