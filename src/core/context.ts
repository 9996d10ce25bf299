// A communicator as an engine implements it.
//
// Every call that derives a context or a window takes a `sequenceNumber`. All participants pass the same value, and a
// parent context never uses a value twice, so the pair identifies the new object without communication.

import type { Collective, CollectiveSpec } from "./collective.ts";
import type { PointToPoint, Transport } from "./transport.ts";
import type { Window, WindowSpec } from "./window.ts";

/** Identifies a context to another thread of the rank. Engines add their own fields. Cloneable. */
export interface ContextDescriptor {
  readonly members: readonly number[];
}

export interface Context {
  /** This rank's index in `members`. */
  readonly rank: number;
  /** The world rank of each member. */
  readonly members: readonly number[];
  /** The transport for the program's own point-to-point messages. */
  readonly messages: PointToPoint;
  /** Returns the transports of partitioned communication: one for setup messages and one for partition data. */
  getPartitionTransports(): readonly [Transport, Transport];
  /** Prepares a collective for repeated runs. */
  createCollective(spec: CollectiveSpec): Collective;
  /**
   * Creates a context for a subset of the members, given as world ranks in their new rank order. Exactly those ranks
   * call it.
   */
  createSubcontext(sequenceNumber: number, members: readonly number[]): Context;
  /** Called instead of `createSubcontext` by the other members, like MPI_Comm_split with the color MPI_UNDEFINED. */
  splitUndefined(): void;
  /** Adds a reference, for a persistent request that must keep working after `free`. */
  retain(): void;
  /** Drops a reference that `retain` added. */
  release(): void;
  /** Duplicates the context without blocking. Returns undefined, on all members, if the engine cannot do so. */
  duplicateLocally(sequenceNumber: number): Context | undefined;
  /**
   * Returns the context in which the persistent collective `spec` runs. Called by all members. `isBlocking` means that
   * every member will use `Collective.run` and never `Collective.start`.
   */
  createPersistentContext(sequenceNumber: number, spec: CollectiveSpec, isBlocking: boolean): Context;
  /** Returns the world ranks of the members that share this machine's memory. Collective. */
  getNodeLocalRanks(): readonly number[];
  /** Creates a window over all members. Collective. */
  createWindow(sequenceNumber: number, spec: WindowSpec): Window;
  /** Returns the argument for `Engine.deserializeContext` on another thread of this rank. */
  serialize(): ContextDescriptor;
  /** Frees this rank's context, as MPI_Comm_free does. */
  free(): void;
}
