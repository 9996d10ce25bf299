// The mpi engine's `Window`. The MPI window stays in one passive-target epoch (MPI_Win_lock_all) from creation until it
// is freed. Fence, post/start/complete/wait and lock epochs are implemented on top of it with flushes, barriers,
// counters and lock words, so no synchronization call blocks in the library waiting for another rank's program.

import { ELEMENT_TYPES, type Numbers } from "../../../core/element-types.ts";
import type { Failure } from "../../../core/errors.ts";
import { type Operation, PolledOperation } from "../../../core/operation.ts";
import { createOtherReason } from "../../../core/wait-reason.ts";
import {
  ALL_TARGETS,
  MODE_NOPRECEDE,
  type Window,
  type WindowDescriptor,
  type WindowSpec,
} from "../../../core/window.ts";
import { serializeArray } from "../../../shm/arrays.ts";
import { getSyncCountWords } from "../../../shm/heap-layout.ts";
import { WindowViews } from "../../../shm/window-views.ts";
import { progress, yieldIfOversubscribed } from "../progress.ts";
import { hasDirectWindowAccess } from "../workarounds.ts";
import { ATOMICS_LOCK_WORD, ControlWindow, LOCK_WORD } from "./control-window.ts";
import { EmulatedAtomics, needsAtomicsLock } from "./emulated-atomics.ts";
import { createBarrier, freeWindow } from "./free.ts";
import { ReaderWriterLocks } from "./locks.ts";
import { createView, type LibraryMemory, unmapLibraryMemory } from "./memory.ts";
import { getWindowHandles, isWindowLive } from "./shared-state.ts";
import { MpiSyncCounters } from "./sync-counters.ts";

/** What a thread of the rank needs to construct an `MpiWindow`. Cloneable. */
export interface WindowParameters {
  readonly call: WindowSpec["call"];
  readonly type: number;
  readonly rank: number;
  readonly members: readonly number[];
  readonly stateIndex: number;
  readonly lengths: readonly number[];
  readonly counterCounts: readonly number[];
  readonly controlAddress: number;
  /** The memory that the library allocated, if any: this rank's segment, or all segments of a shared window. */
  readonly memory: LibraryMemory | undefined;
}

export interface MpiWindowDescriptor extends WindowDescriptor {
  readonly parameters: WindowParameters;
}

/** Returns a view of the calling rank's segment. */
export function createLocalView({ call, type, rank, lengths, memory }: WindowParameters): Numbers {
  const precedingLength =
    call === "allocateSharedWindow" ? lengths.slice(0, rank).reduce((sum, length) => sum + length, 0) : 0;
  return createView(ELEMENT_TYPES[type], memory, lengths[rank], precedingLength * ELEMENT_TYPES[type].size);
}

export class MpiWindow extends EmulatedAtomics implements Window {
  readonly lengths: readonly number[];
  readonly counterCounts: readonly number[];
  protected readonly control: ControlWindow;
  private readonly locks: ReaderWriterLocks;
  private readonly syncCounters: MpiSyncCounters;
  private readonly id: number;
  private readonly barrier: () => Failure | undefined;
  private readonly views: WindowViews;
  private readonly size: number;
  protected readonly parameters: WindowParameters;
  readonly local: Numbers;

  constructor(parameters: WindowParameters, local: Numbers) {
    const { id, comm, data, control } = getWindowHandles(parameters.stateIndex);
    super(
      parameters.stateIndex,
      data,
      !hasDirectWindowAccess || parameters.memory === undefined,
      ELEMENT_TYPES[parameters.type],
    );
    this.parameters = parameters;
    this.local = local;
    this.views = new WindowViews(local);
    this.id = id;
    this.barrier = createBarrier(comm);
    this.lengths = parameters.lengths;
    this.counterCounts = parameters.counterCounts;
    this.size = parameters.lengths.length;
    const syncCounterCount = getSyncCountWords(this.size, parameters.counterCounts[parameters.rank]);
    this.control = new ControlWindow(
      parameters.stateIndex,
      control,
      parameters.controlAddress,
      syncCounterCount,
      this.size,
    );
    this.locks = new ReaderWriterLocks(this.control, LOCK_WORD, parameters.members);
    this.syncCounters = new MpiSyncCounters(this.control, parameters.members, parameters.rank, parameters.stateIndex);
    if (needsAtomicsLock(this.type, parameters.memory !== undefined))
      this.atomicsLock = new ReaderWriterLocks(this.control, ATOMICS_LOCK_WORD, parameters.members);
  }

  protected override requestProgress(target: number): void {
    this.control.requestProgress(target);
  }

  get ownsMemory(): boolean {
    return this.parameters.memory !== undefined;
  }

  getSharedView(rank: number): Numbers | undefined {
    const { call, lengths, memory } = this.parameters;
    if (call !== "allocateSharedWindow") return undefined;
    return this.views.getSegment(rank, lengths, (length) => createView(this.type, memory, length, 0));
  }

  lock(target: number, exclusive: boolean): void {
    if (exclusive) this.locks.lockExclusive(target);
    else this.locks.lockShared(target);
    this.syncMemory();
  }

  unlock(target: number, exclusive: boolean): void {
    this.flushAndSync(target);
    if (exclusive) this.locks.unlockExclusive(target);
    else this.locks.unlockShared(target);
  }

  lockAll(): void {
    this.locks.lockAll();
    this.syncMemory();
  }

  unlockAll(): void {
    this.flushAndSync(ALL_TARGETS);
    this.locks.unlockAll();
  }

  /** Completes this rank's RMA operations on `target`, and makes its local stores visible. */
  private flushAndSync(target: number): void {
    this.flush(target);
    this.syncMemory();
  }

  /**
   * MPI has no non-blocking flush, so the returned operation calls `flush` at the first test or wait. The transfers can
   * proceed until then.
   */
  private deferFlush(flush: () => void): Operation {
    let isConstructed = false;
    const tryFlush = (): boolean => {
      if (isConstructed && isWindowLive(this.stateIndex, this.id)) flush();
      return isConstructed;
    };
    const operation = new PolledOperation(tryFlush, createOtherReason("a flush"));
    isConstructed = true;
    return operation;
  }

  iflush(target: number): Operation {
    return this.deferFlush(() => this.flush(target));
  }

  iflushLocal(target: number): Operation {
    return this.deferFlush(() => this.flushLocal(target));
  }

  /** Also drives progress, since a program calls this while polling its window for an update that may depend on it. */
  sync(): void {
    progress();
    yieldIfOversubscribed();
    this.syncMemory();
  }

  fence(assertions: number): Failure | undefined {
    if ((assertions & MODE_NOPRECEDE) === 0) this.flush(ALL_TARGETS);
    this.syncMemory();
    const failure = this.barrier();
    this.syncMemory();
    return failure;
  }

  post(origins: readonly number[]): void {
    this.syncMemory();
    this.syncCounters.post(origins);
  }

  start(targets: readonly number[]): void {
    this.syncCounters.start(targets);
  }

  waitForPost(target: number): void {
    this.syncCounters.waitForPost(target);
  }

  complete(targets: readonly number[]): void {
    this.flushAndSync(ALL_TARGETS);
    this.syncCounters.complete(targets);
  }

  testExposure(origins: readonly number[]): boolean {
    const hasEnded = this.syncCounters.testExposure(origins);
    if (hasEnded) this.syncMemory();
    return hasEnded;
  }

  waitExposure(origins: readonly number[]): void {
    this.syncCounters.waitExposure(origins);
    this.syncMemory();
  }

  notify(target: number, counter: number): void {
    this.flushAndSync(target);
    this.syncCounters.notify(target, counter);
  }

  consumeNotifications(counter: number, count: number): boolean {
    const isConsumed = this.syncCounters.consumeNotifications(counter, count);
    if (isConsumed) this.syncMemory();
    return isConsumed;
  }

  serialize(): MpiWindowDescriptor {
    this.completeStagedOperations();
    return { engine: "mpi", parameters: this.parameters, local: serializeArray(this.type, this.local) };
  }

  free(): Failure | undefined {
    const { memory } = this.parameters;
    return freeWindow(this.stateIndex, memory === undefined || unmapLibraryMemory(memory, this.views.all));
  }
}
