// Executes a schedule without blocking: it runs entries until one has to wait, and resumes there from the progress
// loop.

import type { Collective, CollectiveSpec, Slice } from "../core/collective.ts";
import type { Numbers } from "../core/element-types.ts";
import { engine } from "../core/engine.ts";
import type { Failure } from "../core/errors.ts";
import type { Data } from "../core/layout.ts";
import { COMPLETED_OPERATION, type CompletionListener, Operation, scheduleTask, type Task } from "../core/operation.ts";
import type { CollectiveTransport } from "../core/transport.ts";
import { createOtherReason, getAwaitedPeers, type WaitReason } from "../core/wait-reason.ts";
import type { Workspace } from "../core/workspace.ts";
import type { Combiner } from "./combiner.ts";
import {
  BEGIN_ROUND,
  CALLBACK,
  COMBINE,
  COPY,
  PRIVATE_BUFFER,
  PROBE_MISMATCH,
  PUBLISH,
  RECEIVE,
  type RunState,
  SCRATCH_BUFFER,
  type Schedule,
  type ScheduleEntry,
  SEND,
  SLOTS_BUFFER,
  WAIT_SLOT,
} from "./schedule.ts";
import type { SharedSlots } from "./shared-slots.ts";

const NO_BUFFERS: readonly Data[] = [];
/** In elements. A longer private buffer is released after each run, unless the collective is persistent. */
const MAX_RETAINED_PRIVATE_LENGTH = 1 << 18;

/** Runs one schedule any number of times, one run at a time. It is also the Operation of the current run. */
export class ScheduleExecutor extends Operation implements Collective, RunState, CompletionListener, Task {
  buffers = NO_BUFFERS;
  scratchOffset = 0;
  private readonly entries: readonly ScheduleEntry[];
  private readonly scratchBytes: number;
  private readonly privateLength: number;
  private privateBuffer: Numbers | undefined = undefined;
  /** True while a blocking call makes its first pass over the entries, during which polls may spin. */
  private isBlocking = false;
  /** The byte offset in the workspace of the current round's set of shared slots. */
  private slotSetOffset = 0;
  private tag = 0;
  /** The index of the entry at which execution resumes. */
  private nextIndex = 0;
  /** The first `requestCount` elements are the sends and receives posted since the last WAIT_ALL. */
  private readonly requests: Operation[] = [];
  private requestCount = 0;
  private pendingCount = 0;
  private readonly spec: CollectiveSpec;
  private readonly transport: CollectiveTransport;
  private readonly workspace: Workspace;
  private readonly combiner: Combiner | undefined;
  private readonly sharedSlots: SharedSlots | undefined;

  constructor(
    spec: CollectiveSpec,
    schedule: Schedule,
    transport: CollectiveTransport,
    workspace: Workspace,
    combiner: Combiner | undefined,
    sharedSlots: SharedSlots | undefined,
  ) {
    super();
    this.spec = spec;
    this.transport = transport;
    this.workspace = workspace;
    this.combiner = combiner;
    this.sharedSlots = sharedSlots;
    this.entries = schedule.entries;
    this.scratchBytes = schedule.scratchBytes;
    this.privateLength = schedule.privateLength;
  }

  start(buffers: readonly Data[], tag: number): Operation {
    this.beginRun(buffers, tag);
    return this;
  }

  private beginRun(buffers: readonly Data[], tag: number): void {
    if (this.scratchBytes !== 0) this.scratchOffset = this.workspace.allocate(this.scratchBytes);
    this.buffers = buffers;
    this.tag = tag;
    this.nextIndex = 0;
    this.done = false;
    this.failure = undefined;
    if (this.sharedSlots?.enqueue(this) !== false && !this.advance()) scheduleTask(this);
    this.isBlocking = false;
  }

  run(buffers: readonly Data[], tag: number): Failure | undefined {
    this.isBlocking = true;
    this.beginRun(buffers, tag);
    if (!this.done) engine.wait(this);
    return this.failure;
  }

  onComplete(request: Operation): void {
    // After one request fails the others may never complete, so the executor resumes at once.
    if (request.failure !== undefined) this.removeListeners();
    if (request.failure !== undefined || --this.pendingCount === 0) scheduleTask(this);
  }

  /**
   * Returns false while the run waits for shared slots, which must be polled. Returns true if the run has ended or
   * waits for messages; in the latter case `onComplete` schedules the task again.
   */
  advance(): boolean {
    try {
      return this.nextIndex === 0 && this.sharedSlots?.isAvailable() === false ? false : this.executeEntries();
    } catch (thrown) {
      this.abort({ thrown });
      return true;
    }
  }

  private executeEntries(): boolean {
    const { entries } = this;
    const sharedSlots = this.sharedSlots as SharedSlots;
    for (let nextIndex = this.nextIndex; nextIndex < entries.length; nextIndex++) {
      const entry = entries[nextIndex];
      const { action } = entry;
      if (action === COPY) this.executeCopy(entry);
      else if (action === WAIT_SLOT) {
        const result = sharedSlots.poll(
          this.slotSetOffset + (entry.slice.offset << entry.shift),
          this.tag,
          entry.peer,
          this.isBlocking,
        );
        if (result === true) continue;
        this.nextIndex = nextIndex;
        if (result !== false) this.abort(result);
        return result !== false;
      } else if (action === PUBLISH)
        sharedSlots.publish(this.slotSetOffset + (entry.slice.offset << entry.shift), this.tag, entry.readers);
      else if (action === BEGIN_ROUND) this.slotSetOffset = sharedSlots.beginRound();
      else if (action === COMBINE) this.executeCombine(entry);
      else if (action === SEND) this.executeSend(entry);
      else if (action === RECEIVE) this.executeReceive(entry);
      else if (action === CALLBACK) entry.callback?.(this);
      else if (action === PROBE_MISMATCH) {
        const failure = this.transport.findCallMismatch(this.tag);
        if (failure === undefined) continue;
        this.abort(failure);
        return true;
      } else if (this.requestCount !== 0 && !this.completePhase()) {
        this.nextIndex = nextIndex;
        return true;
      }
    }
    if (this.scratchBytes !== 0) this.workspace.free(this.scratchOffset, this.scratchBytes);
    if (this.privateLength > MAX_RETAINED_PRIVATE_LENGTH && this.spec.form !== "persistent")
      this.privateBuffer = undefined;
    this.sharedSlots?.release();
    this.complete();
    return true;
  }

  private executeSend(entry: ScheduleEntry): void {
    const { slice } = entry;
    const data = this.resolveBuffer(entry, slice);
    this.trackRequest(
      this.transport.isend(entry.type, data, this.resolveIndex(entry, slice), slice.count, entry.peer, this.tag),
    );
  }

  private executeReceive(entry: ScheduleEntry): void {
    const { type, slice, peer } = entry;
    const data = this.resolveBuffer(entry, slice);
    const offset = this.resolveIndex(entry, slice);
    if (this.transport.tryRecv(type, data, offset, slice.count, peer, this.tag, this.isBlocking)) return;
    this.trackRequest(this.transport.irecv(type, data, offset, slice.count, peer, this.tag));
  }

  private executeCopy(entry: ScheduleEntry): void {
    const { slice, left } = entry;
    const to = this.resolveBuffer(entry, slice);
    const from = this.resolveBuffer(entry, left);
    this.workspace.copyElements(
      entry.type,
      to,
      this.resolveIndex(entry, slice),
      from,
      this.resolveIndex(entry, left),
      slice.count,
    );
  }

  private executeCombine(entry: ScheduleEntry): void {
    const { slice } = entry;
    this.combiner?.combine(
      this.resolveIndex(entry, slice),
      this.resolveIndex(entry, entry.left),
      this.resolveIndex(entry, entry.right),
      slice.count,
    );
  }

  /** Returns the index of a slice's first element in the array that `resolveBuffer` returns. */
  private resolveIndex(entry: ScheduleEntry, { bufferIndex, offset }: Slice): number {
    return bufferIndex === SCRATCH_BUFFER
      ? (this.scratchOffset >> entry.shift) + offset
      : bufferIndex === SLOTS_BUFFER
        ? (this.slotSetOffset >> entry.shift) + offset
        : offset;
  }

  private resolveBuffer(entry: ScheduleEntry, { bufferIndex }: Slice): Data {
    return bufferIndex >= 0
      ? this.buffers[bufferIndex]
      : bufferIndex !== PRIVATE_BUFFER
        ? entry.view
        : this.getPrivateBuffer(entry);
  }

  private getPrivateBuffer({ type }: ScheduleEntry): Numbers {
    this.privateBuffer ??= new type.Array(this.privateLength);
    return this.privateBuffer;
  }

  private trackRequest(request: Operation): void {
    if (request !== COMPLETED_OPERATION) this.requests[this.requestCount++] = request;
  }

  /**
   * Executes WAIT_ALL. Returns true if all requests succeeded, and false if one failed or is pending. Listeners are
   * registered only here, as the task leaves the task list, so that the task is never scheduled twice.
   */
  private completePhase(): boolean {
    const { requests, requestCount } = this;
    let pendingCount = 0;
    for (let index = 0; index < requestCount; index++) {
      const request = requests[index];
      if (!request.done) {
        request.listener = this;
        pendingCount++;
      } else if (request.failure !== undefined) {
        this.abort(request.failure);
        return false;
      }
    }
    this.pendingCount = pendingCount;
    if (pendingCount !== 0) return false;
    for (let index = 0; index < requestCount; index++) requests[index].release();
    this.requestCount = 0;
    return true;
  }

  private removeListeners(): void {
    for (let index = 0; index < this.requestCount; index++) this.requests[index].listener = undefined;
  }

  /** Ends the run with `failure`. The scratch block is not freed, since peers may still access it. */
  private abort(failure: Failure): void {
    this.removeListeners();
    for (let index = 0; index < this.requestCount; index++) this.requests[index].cancel();
    this.requestCount = 0;
    this.sharedSlots?.release();
    this.complete(failure);
  }

  override getWaitReason(): WaitReason {
    const collective = this.spec.name;
    const entry = this.entries[this.nextIndex];
    if (entry?.action === WAIT_SLOT) {
      return { type: "collective", collective, peers: [(this.sharedSlots as SharedSlots).getWorldRank(entry.peer)] };
    }
    if (this.requestCount === 0) return createOtherReason(`${collective}, behind an earlier collective`);
    const pending = this.requests.slice(0, this.requestCount).filter((request) => !request.done);
    const peers = new Set(pending.flatMap((request) => getAwaitedPeers(request.getWaitReason())));
    return { type: "collective", collective, peers: [...peers] };
  }
}
