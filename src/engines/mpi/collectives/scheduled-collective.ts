// Collectives with no usable native equivalent. They run as schedules from src/collectives/, with point-to-point
// messages on the context's internal communicator.

import { computeDisplacements } from "../../../collectives/data-movement.ts";
import { createScheduleExecutor } from "../../../collectives/select-algorithm.ts";
import type { Collective, CollectiveSpec } from "../../../core/collective.ts";
import { FLOAT16 } from "../../../core/element-types.ts";
import type { Failure } from "../../../core/errors.ts";
import type { Data } from "../../../core/layout.ts";
import { type CompletionListener, Operation } from "../../../core/operation.ts";
import type { WaitReason } from "../../../core/wait-reason.ts";
import type { Workspace } from "../../../core/workspace.ts";
import { workspace } from "../../../shm/workspace.ts";
import type { ContextCommunicators } from "../communicator.ts";
import { COLLECTIVE_TAG_SPACE, InternalTransport, PERSISTENT_TAG_SPACE } from "../messages/internal-transport.ts";
import { MAX_COUNT, OPS } from "../native.ts";
import { wait } from "../progress.ts";
import { hasUnsignedMinMaxBug } from "../workarounds.ts";

/** The heap is private to this process, so schedules cannot use shared-memory algorithms. */
const privateWorkspace: Workspace = { ...workspace, isShared: false, verifiesCalls: false };

/** Whether `spec` must run as a schedule. The result is the same on all ranks. */
export function needsSchedule({ name, form, type, op, send, recv, neighbors }: CollectiveSpec): boolean {
  if (form === "persistent" || neighbors !== undefined) return true;
  if (op && (OPS[op.code] === undefined || hasUnsignedMinMaxBug(type, op.code))) return true;
  // A native reduction of the widened elements would round differently in each library.
  if (op && type === FLOAT16) return true;
  const slicesKnownToAllRanks = op !== undefined ? send : name === "allgather" ? recv : [];
  return computeDisplacements(slicesKnownToAllRanks)[slicesKnownToAllRanks.length] > MAX_COUNT;
}

export class ScheduledCollective extends Operation implements Collective, CompletionListener {
  private readonly executor: Collective;
  private activeOperation: Operation | undefined = undefined;
  private readonly context: ContextCommunicators;

  constructor(spec: CollectiveSpec, context: ContextCommunicators) {
    super();
    this.context = context;
    if (context.internalComm.isAbsent) context.createInternalComm();
    const transport = new InternalTransport(
      context.internalComm,
      spec.form === "persistent" ? PERSISTENT_TAG_SPACE : COLLECTIVE_TAG_SPACE,
    );
    this.executor = createScheduleExecutor(spec, context.rank, context.members.length, transport, privateWorkspace);
  }

  start(buffers: readonly Data[], tag: number): Operation {
    const { internalComm } = this.context;
    this.done = false;
    this.context.retain();
    if (internalComm.isReady()) this.startSchedule(buffers, tag);
    else internalComm.whenCreated(() => this.startSchedule(buffers, tag));
    return this;
  }

  private startSchedule(buffers: readonly Data[], tag: number): void {
    const activeOperation = this.executor.start(buffers, tag);
    this.activeOperation = activeOperation;
    if (activeOperation.done) this.onComplete(activeOperation);
    else activeOperation.listener = this;
  }

  onComplete({ failure }: Operation): void {
    this.complete(failure);
    this.context.release();
  }

  run(buffers: readonly Data[], tag: number): Failure | undefined {
    if (!this.start(buffers, tag).done) wait(this);
    return this.failure;
  }

  override getWaitReason(): WaitReason {
    return (this.activeOperation ?? this.context.internalComm).getWaitReason();
  }
}
