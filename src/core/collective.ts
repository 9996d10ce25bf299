// The description of a collective call, and the interface that runs it.

import type { ElementType } from "./element-types.ts";
import type { Failure } from "./errors.ts";
import type { Data } from "./layout.ts";
import type { Operation } from "./operation.ts";
import type { Reduction } from "./ops.ts";

// biome-ignore format: a table
export const COLLECTIVE_NAMES = [
  "barrier", "bcast", "reduce", "allreduce", "reduceScatter", "scan", "exscan",
  "gather", "scatter", "allgather", "alltoall", "neighborAllgather", "neighborAlltoall",
] as const;
export type CollectiveName = (typeof COLLECTIVE_NAMES)[number];

/**
 * Two collective calls match only if their forms are equal. "either" matches "blocking" and "nonblocking"; "persistent"
 * calls are matched by tag alone.
 */
export const COLLECTIVE_FORMS = ["blocking", "nonblocking", "either", "persistent"] as const;
export type CollectiveForm = (typeof COLLECTIVE_FORMS)[number];

/** `count` elements from the element `offset` of `buffers[bufferIndex]`, where `buffers` is passed to `Collective`. */
export interface Slice {
  readonly bufferIndex: number;
  readonly offset: number;
  readonly count: number;
}

export interface Neighbors {
  /** The ranks to receive from, in the order of the receive blocks. This and `destinations` may contain PROC_NULL. */
  readonly sources: readonly number[];
  readonly destinations: readonly number[];
  /** In a Cartesian topology, the block sent in direction `d` is received from direction `d ^ 1`. */
  readonly isCartesian: boolean;
}

/** The arguments of a collective call on this rank, except for its buffers. */
export interface CollectiveSpec {
  readonly name: CollectiveName;
  readonly form: CollectiveForm;
  readonly type: ElementType;
  /** Undefined for a collective that does not reduce. */
  readonly op: Reduction | undefined;
  /** 0 for a collective without a root. */
  readonly root: number;
  /** `send` and `recv` each have one slice, one slice per peer, or none if this rank has no such buffer. */
  readonly send: readonly Slice[];
  readonly recv: readonly Slice[];
  /** Whether the call was made in place, as with MPI_IN_PLACE. */
  readonly inPlace: boolean;
  /** Defined for the neighborhood collectives only. */
  readonly neighbors: Neighbors | undefined;
}

/** Describes a blocking collective with no root and no op, for the library's own use. */
export function createInternalSpec(
  name: CollectiveName,
  type: ElementType,
  send: Slice[],
  recv: Slice[],
): CollectiveSpec {
  return {
    name,
    form: "blocking",
    type,
    op: undefined,
    root: 0,
    send,
    recv,
    inPlace: false,
    neighbors: undefined,
  };
}

/** Returns `sliceCount` consecutive slices of `count` elements each. */
export function createEqualSlices(bufferIndex: number, sliceCount: number, count: number): Slice[] {
  const slices: Slice[] = [];
  for (let index = 0; index < sliceCount; index++) slices.push({ bufferIndex, offset: index * count, count });
  return slices;
}

/**
 * A prepared collective. It can run any number of times, but runs must not overlap. All members pass the same `tag` for
 * one run.
 */
export interface Collective {
  /** Starts a run without blocking. `buffers` is indexed by `Slice.bufferIndex`. */
  start(buffers: readonly Data[], tag: number): Operation;
  /** Blocks until the run is complete on this rank. Returns undefined on success. */
  run(buffers: readonly Data[], tag: number): Failure | undefined;
}
