// The mpi engine's `Context`: an MPI communicator for the program's traffic, and a private duplicate of it, the
// internal communicator, for the messages of collective schedules. Duplication is a collective that a rank written in
// another language would not call, so it is deferred until a schedule needs it, except as `adoptHandle` describes.

import type { ArrayDescriptor } from "../../core/array-descriptor.ts";
import { type Collective, type CollectiveSpec, createEqualSlices, createInternalSpec } from "../../core/collective.ts";
import type { Context, ContextDescriptor } from "../../core/context.ts";
import { INT32 } from "../../core/element-types.ts";
import { createErrorFromFailure, throwMpiError } from "../../core/errors.ts";
import { scheduleTask } from "../../core/operation.ts";
import type { Transport } from "../../core/transport.ts";
import type { Window, WindowSpec } from "../../core/window.ts";
import { heapMemory } from "../../shm/arrays.ts";
import { addStaging } from "../../shm/staged-collective.ts";
import { callBlocking, callBlockingForHandle } from "./blocking.ts";
import { createNativeCollective } from "./collectives/local-block-copy.ts";
import { NativeCollective } from "./collectives/native-collective.ts";
import { needsSchedule, ScheduledCollective } from "./collectives/scheduled-collective.ts";
import { COMMUNICATOR_WORDS, Communicator, type ContextCommunicators } from "./communicator.ts";
import {
  hasNativePartitioned,
  InternalTransport,
  NativePartitionedTransport,
  PARTITION_DATA_TAG_SPACE,
  PARTITION_SETUP_TAG_SPACE,
} from "./messages/internal-transport.ts";
import { MpiPointToPoint } from "./messages/point-to-point.ts";
import { binding, checkReturnCode, MPI, processInfo, processState } from "./native.ts";
import { PERSISTENT_COMMUNICATOR_COUNT } from "./process-info.ts";
import { progress, wait } from "./progress.ts";
import { createWindow } from "./windows/create.ts";
import { dupBlocksCommCreation, hasConcurrentIdupBug } from "./workarounds.ts";

/**
 * A context's shared state holds the words of its two communicators and then the following fields. REF_COUNT is the
 * number of references minus 1, so it starts at 0 and is negative after the last `release`. Persistent requests,
 * schedules and deferred receives hold references, since they may outlive `free`.
 */
const REF_COUNT = 2 * COMMUNICATOR_WORDS;
/** BLOCKING or NONBLOCKING if the context is dedicated to one persistent collective, otherwise 0. */
const PERSISTENT_FORM = REF_COUNT + 1;
const BLOCKING = 1;
const NONBLOCKING = 2;
export const CONTEXT_STATE_WORDS = PERSISTENT_FORM + 1;
/** The limit per process on communicators dedicated to persistent collectives. MPICH allows about 2,000 in total. */
const MAX_PERSISTENT_COMMUNICATORS = 128;

export interface MpiContextDescriptor extends ContextDescriptor {
  /** The context's shared state, or the name of a predefined context. */
  readonly sharedState: ArrayDescriptor | "world" | "self";
}

export class MpiContext implements ContextCommunicators {
  readonly rank: number;
  readonly userComm: Communicator;
  readonly internalComm: Communicator;
  readonly messages: MpiPointToPoint;
  private isFreeScheduled = false;
  private readonly sharedState: Int32Array;
  readonly members: readonly number[];
  private readonly predefined: "world" | "self" | undefined;

  constructor(sharedState: Int32Array, members: readonly number[], predefined?: "world" | "self") {
    this.sharedState = sharedState;
    this.members = members;
    this.predefined = predefined;
    this.rank = members.indexOf(processInfo.rank);
    this.userComm = new Communicator(sharedState, members);
    this.internalComm = new Communicator(sharedState.subarray(COMMUNICATOR_WORDS), members);
    this.messages = new MpiPointToPoint(this);
  }

  /**
   * Sets the handle of `userComm`. Without native partitioned communication, partitioned transfers use `internalComm`.
   * They involve only two ranks and so cannot create it on demand; it is created here if `mayDuplicate` is true.
   */
  adoptHandle(handle: number, mayDuplicate = true): this {
    this.userComm.adoptHandle(handle);
    // MPI_Comm_dup is safe despite `dupBlocksCommCreation` only because the collective that created `handle` (MPI_Init
    // for world) has just synchronized the members.
    if (mayDuplicate && !hasNativePartitioned) this.internalComm.adoptHandle(callBlockingForHandle("Comm_dup", handle));
    return this;
  }

  getPartitionTransports(): readonly [Transport, Transport] {
    if (hasNativePartitioned)
      return [
        new NativePartitionedTransport(this.userComm, PARTITION_SETUP_TAG_SPACE),
        new NativePartitionedTransport(this.userComm, PARTITION_DATA_TAG_SPACE),
      ];
    if (this.predefined === "world" && !processInfo.isSingleProgram) {
      throwMpiError(
        "ERR_COMM",
        "partitioned transfers on world are not supported with this MPI library and launcher; use world.dup()",
      );
    }
    return [
      new InternalTransport(this.internalComm, PARTITION_SETUP_TAG_SPACE),
      new InternalTransport(this.internalComm, PARTITION_DATA_TAG_SPACE),
    ];
  }

  createCollective(spec: CollectiveSpec): Collective {
    return addStaging(this.selectCollective(spec), spec, this.rank, true);
  }

  private selectCollective(spec: CollectiveSpec): Collective {
    if (this.sharedState[PERSISTENT_FORM] !== 0) {
      const form = this.sharedState[PERSISTENT_FORM] === BLOCKING ? "blocking" : "nonblocking";
      return createNativeCollective({ ...spec, form }, this.rank, this.userComm.handle);
    }
    return needsSchedule(spec)
      ? new ScheduledCollective(spec, this)
      : createNativeCollective(spec, this.rank, this.userComm.handle, this);
  }

  createSubcontext(_serial: number, members: readonly number[]): Context {
    const parent = this.collectiveHandle;
    const handle =
      members === this.members && !dupBlocksCommCreation
        ? callBlockingForHandle("Comm_dup", parent)
        : callBlockingForHandle("Comm_split", parent, members[0], members.indexOf(processInfo.rank));
    return allocateContext(members).adoptHandle(handle);
  }

  splitUndefined(): void {
    callBlockingForHandle("Comm_split", this.collectiveHandle, MPI.UNDEFINED, 0);
  }

  duplicateLocally(): Context | undefined {
    if (hasConcurrentIdupBug && (processInfo.isSerialized || this.internalComm.isAbsent)) return undefined;
    const context = allocateContext(this.members);
    const duplicates = hasNativePartitioned ? [context.userComm] : [context.userComm, context.internalComm];
    for (const comm of duplicates) {
      if (hasConcurrentIdupBug) comm.delegateDuplicate(this.internalComm.handle);
      else this.duplicateInto(comm);
      for (const referenced of [this, context]) referenced.retain();
      comm.whenCreated(() => {
        for (const referenced of [this, context]) referenced.release();
      });
    }
    return context;
  }

  /**
   * On a single-rank communicator, MPICH's MPI_Comm_idup retries forever if another communicator is being created, so
   * that case uses MPI_Comm_dup, which has no other rank to wait for.
   */
  private duplicateInto(comm: Communicator): void {
    if (this.members.length === 1) comm.adoptHandle(callBlockingForHandle("Comm_dup", this.userComm.handle));
    else comm.startDuplicate(this.userComm.handle);
  }

  createInternalComm(): void {
    this.duplicateInto(this.internalComm);
    this.retain();
    this.internalComm.whenCreated(() => this.release());
  }

  /** Must precede any call that the library implements with non-blocking collectives; see `hasConcurrentIdupBug`. */
  waitForPendingDuplicate(): void {
    if (hasConcurrentIdupBug && this.predefined && !this.internalComm.isAbsent && !this.internalComm.isReady())
      wait(this.internalComm);
  }

  get collectiveHandle(): number {
    this.waitForPendingDuplicate();
    return this.userComm.handle;
  }

  /**
   * Ranks may start persistent requests in different orders, so a native collective needs a dedicated communicator for
   * each request. A schedule is matched by tag instead, and only needs a reference to this context.
   */
  createPersistentContext(_serial: number, spec: CollectiveSpec, blocking: boolean): Context {
    if (!needsSchedule({ ...spec, form: "nonblocking" }) && this.canAllRanksDuplicate()) {
      Atomics.add(processState, PERSISTENT_COMMUNICATOR_COUNT, 1);
      // MPI_Comm_dup is safe despite `dupBlocksCommCreation` only because the allreduce in `canAllRanksDuplicate` has
      // just synchronized the members.
      const handle = callBlockingForHandle("Comm_dup", this.collectiveHandle);
      const context = allocateContext(this.members).adoptHandle(handle, false);
      context.sharedState[PERSISTENT_FORM] = blocking ? BLOCKING : NONBLOCKING;
      return context;
    }
    this.retain();
    return this;
  }

  /** Whether every member is below MAX_PERSISTENT_COMMUNICATORS. Collective. */
  private canAllRanksDuplicate(): boolean {
    const maxCount = Int32Array.of(Atomics.load(processState, PERSISTENT_COMMUNICATOR_COUNT));
    checkReturnCode(
      "MPI_Allreduce",
      callBlocking("Allreduce", [MPI.IN_PLACE, maxCount, 1, MPI.INT32_T, MPI.MAX, this.collectiveHandle]),
    );
    return maxCount[0] < MAX_PERSISTENT_COMMUNICATORS;
  }

  getNodeLocalRanks(): readonly number[] {
    const nodeComm = callBlockingForHandle(
      "Comm_split_type",
      this.collectiveHandle,
      MPI.COMM_TYPE_SHARED,
      this.rank,
      MPI.INFO_NULL,
    );
    const ranks = new Int32Array(binding.callForResult("Comm_size", nodeComm) | 0);
    const spec = createInternalSpec(
      "allgather",
      INT32,
      createEqualSlices(0, 1, 1),
      createEqualSlices(1, ranks.length, 1),
    );
    const failure = new NativeCollective(spec, 0, nodeComm).run([Int32Array.of(processInfo.rank), ranks]);
    binding.callWithHandlePointer("Comm_free", nodeComm);
    if (failure) throw createErrorFromFailure("splitShared", failure);
    return Array.from(ranks);
  }

  createWindow(_serial: number, spec: WindowSpec): Window {
    return createWindow(this, spec);
  }

  serialize(): MpiContextDescriptor {
    return {
      sharedState: this.predefined ?? heapMemory.serializeArray(INT32, this.sharedState),
      members: this.members,
    };
  }

  retain(): void {
    if (!this.predefined) Atomics.add(this.sharedState, REF_COUNT, 1);
  }

  release(): void {
    if (this.predefined || Atomics.sub(this.sharedState, REF_COUNT, 1) > 0 || this.isFreeScheduled) return;
    // Freeing is deferred to a task, because the completion of one operation may still start another on this context.
    this.isFreeScheduled = true;
    scheduleTask(this);
  }

  free(): void {
    this.release();
    if (this.isFreeScheduled) progress();
  }

  /** The task that `release` schedules: frees both communicators, unless the context has been retained again. */
  advance(): boolean {
    const { userComm, internalComm, sharedState } = this;
    this.isFreeScheduled = Atomics.load(sharedState, REF_COUNT) < 0;
    if (!this.isFreeScheduled) return true;
    if (sharedState[PERSISTENT_FORM] !== 0) Atomics.sub(processState, PERSISTENT_COMMUNICATOR_COUNT, 1);
    internalComm.free();
    userComm.free();
    heapMemory.freeWords(sharedState);
    return true;
  }
}

function allocateContext(members: readonly number[]): MpiContext {
  return new MpiContext(heapMemory.allocateWords(CONTEXT_STATE_WORDS), members);
}
