// A communicator of the threads engine.

import { createScheduleExecutor } from "../../collectives/select-algorithm.ts";
import { RADIX } from "../../collectives/tree.ts";
import type { Collective, CollectiveSpec } from "../../core/collective.ts";
import type { Context, ContextDescriptor } from "../../core/context.ts";
import type { Transport } from "../../core/transport.ts";
import type { Window, WindowSpec } from "../../core/window.ts";
import { addStaging } from "../../shm/staged-collective.ts";
import { worldRank } from "../../shm/thread-heap.ts";
import { workspace } from "../../shm/workspace.ts";
import { SlotQueue, ThreadSharedSlots } from "./collective-slots.ts";
import { attachContext, getContextId } from "./context-table.ts";
import { createSignature, NO_SIGNATURE, type Signature } from "./messages/signature.ts";
import { ThreadTransport } from "./messages/transport.ts";
import { createThreadWindow } from "./windows/open.ts";

// Each traffic class of a context has its own transport id, so messages of different classes never match.
const POINT_TO_POINT = 0;
const COLLECTIVES = 1;
const PERSISTENT_COLLECTIVES = 2;
const PARTITION_SETUP = 3;
const PARTITION_DATA = 4;
const TRAFFIC_CLASS_COUNT = 5;

export function isPartitionSetup(transportId: number): boolean {
  return transportId % TRAFFIC_CLASS_COUNT === PARTITION_SETUP;
}

export interface ThreadContextDescriptor extends ContextDescriptor {
  readonly id: number;
  /** The word index of the context's entry; see context-table.ts. */
  readonly contextEntry: number;
}

export class ThreadContext implements Context {
  readonly messages: ThreadTransport;
  private readonly slotQueue: SlotQueue;
  private readonly id: number;
  private readonly contextEntry: number;
  readonly members: readonly number[];
  readonly rank: number;

  constructor(
    id: number,
    contextEntry: number,
    members: readonly number[],
    rank = members[worldRank] === worldRank ? worldRank : members.indexOf(worldRank),
  ) {
    this.id = id;
    this.contextEntry = contextEntry;
    this.members = members;
    this.rank = rank;
    this.messages = this.createTransport(POINT_TO_POINT, NO_SIGNATURE);
    this.slotQueue = new SlotQueue(contextEntry, rank, members.length);
  }

  private createTransport(trafficClass: number, signature: Signature): ThreadTransport {
    return new ThreadTransport(this.id * TRAFFIC_CLASS_COUNT + trafficClass, this.rank, this.members, signature);
  }

  getPartitionTransports(): readonly [Transport, Transport] {
    return [this.createTransport(PARTITION_SETUP, NO_SIGNATURE), this.createTransport(PARTITION_DATA, NO_SIGNATURE)];
  }

  createCollective(spec: CollectiveSpec): Collective {
    const transport = this.createTransport(
      spec.form === "persistent" ? PERSISTENT_COLLECTIVES : COLLECTIVES,
      createSignature(spec),
    );
    const executor = createScheduleExecutor(
      spec,
      this.rank,
      this.members.length,
      transport,
      workspace,
      new ThreadSharedSlots(this.slotQueue, transport),
    );
    // Only a broadcast over several tree levels sends from a buffer that it has received into.
    return addStaging(executor, spec, this.rank, spec.name === "bcast" && this.members.length > RADIX);
  }

  createSubcontext(serial: number, members: readonly number[]): Context {
    const contextEntry = attachContext(this.id, serial, members[0], members.length);
    return new ThreadContext(getContextId(contextEntry), contextEntry, members);
  }

  /** Members find a new context in the context table, so non-members have nothing to do. */
  splitUndefined(): void {}

  // A persistent request needs no reference: point-to-point messages use only the context's id, which is never reused.
  retain(): void {}
  release(): void {}

  duplicateLocally(serial: number): Context {
    return this.createSubcontext(~serial, this.members);
  }

  /**
   * A persistent collective needs its own slots, since ranks may start it in any order relative to other collectives.
   */
  createPersistentContext(serial: number): Context {
    return this.createSubcontext(serial, this.members);
  }

  getNodeLocalRanks(): readonly number[] {
    return this.members;
  }

  createWindow(serial: number, spec: WindowSpec): Window {
    return createThreadWindow(this.createSubcontext(serial, this.members), spec);
  }

  serialize(): ThreadContextDescriptor {
    return { id: this.id, contextEntry: this.contextEntry, members: this.members };
  }

  free(): void {
    this.slotQueue.close();
  }
}
