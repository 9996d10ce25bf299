// The base class of communicators: membership, the liveness check, sequence counters, and rank and tag validation.

import type { Neighbors } from "../../core/collective.ts";
import { ANY_SOURCE, ANY_TAG, PROC_NULL } from "../../core/constants.ts";
import type { Context } from "../../core/context.ts";
import { engine } from "../../core/engine.ts";
import { formatValue, throwMpiError } from "../../core/errors.ts";
import type { PointToPoint } from "../../core/transport.ts";
import { Group } from "../group.ts";
import { addToWord, GENERATION, SharedState } from "../shared-state.ts";
import type { Grid } from "./grid.ts";

// The indices of a communicator's counters in its shared state. The first three advance identically on all members.
export const COLLECTIVE_COUNTER = 1;
export const PERSISTENT_TAG_COUNTER = 2;
export const LOCAL_DUPLICATE_COUNTER = 3;
export const PARTITION_TAG_COUNTER = 4;
const STATE_WORD_COUNT = 5;

/** The attributes that a duplicate of the communicator inherits. */
export interface CommAttributes {
  readonly mixedCollectives?: boolean;
  readonly neighbors?: Neighbors;
  readonly grid?: Grid;
}

/** The members and validation that all of a communicator's methods use. */
export class CommBase {
  /** The caller's rank in this communicator, from 0 (`MPI_Comm_rank`). */
  readonly rank: number;
  /** The number of ranks in this communicator (`MPI_Comm_size`). */
  readonly size: number;
  /** @internal */
  readonly transport: PointToPoint;
  private readonly words: Int32Array;
  private readonly generation: number;
  private readonly maxTag = engine.maxTag;
  private cachedGroup: Group | undefined = undefined;
  /** @internal */
  readonly context: Context;
  /** @internal */
  readonly attributes: CommAttributes;
  /** @internal */
  readonly state: SharedState;

  /** @internal */
  constructor(context: Context, attributes: CommAttributes, state = SharedState.create(STATE_WORD_COUNT)) {
    this.context = context;
    this.attributes = attributes;
    this.state = state;
    this.rank = context.rank;
    this.size = context.members.length;
    this.transport = context.messages;
    this.words = state.words;
    this.generation = state.generation;
  }

  /** The group of this communicator's ranks (`MPI_Comm_group`). Local; never blocks. */
  get group(): Group {
    this.cachedGroup ??= new Group(this.context.members, this.context.members[this.rank]);
    return this.cachedGroup;
  }

  /** @internal */
  checkAlive(call: string): void {
    if (this.words[GENERATION] !== this.generation)
      throwMpiError("ERR_COMM", `${call}: the communicator has been freed`);
  }

  /** @internal Reserves `count` consecutive values of `counter`, and returns the first. Values wrap at 2^31. */
  advanceCounter(counter: number, count = 1): number {
    return addToWord(this.words, counter, count) & 0x7fff_ffff;
  }

  /** @internal Like `advanceCounter`, but wraps after the engine's largest tag. */
  allocateTags(counter: number, count = 1): number {
    return this.advanceCounter(counter, count) & this.maxTag;
  }

  /** @internal */
  hasRank(rank: number): boolean {
    return Number.isInteger(rank) && rank >= 0 && rank < this.size;
  }

  /** @internal */
  throwInvalidRank(call: string, parameterName: string, rank: unknown, code = "ERR_RANK"): never {
    throwMpiError(
      code,
      `${call}: ${parameterName} must be an integer from 0 to ${this.size - 1}, but is ${formatValue(rank)}`,
    );
  }

  /** @internal Validates the communicator, `dest` and `tag`. Returns false if `dest` is PROC_NULL. */
  checkDest(call: string, dest: number, tag: number): boolean {
    this.checkAlive(call);
    this.checkTag(call, tag);
    return this.hasRank(dest) || (dest !== PROC_NULL && this.throwInvalidRank(call, "dest", dest));
  }

  /**
   * @internal Validates the communicator, `source` and `tag`, allowing wildcards. Returns false if `source` is
   * PROC_NULL.
   */
  checkSource(call: string, source: number, tag: number): boolean {
    this.checkAlive(call);
    if (tag !== ANY_TAG) this.checkTag(call, tag);
    return (
      this.hasRank(source) ||
      source === ANY_SOURCE ||
      (source !== PROC_NULL && this.throwInvalidRank(call, "source", source))
    );
  }

  private checkTag(call: string, tag: number): void {
    if (Number.isInteger(tag) && tag >= 0 && tag <= this.maxTag) return;
    throwMpiError("ERR_TAG", `${call}: tag must be an integer from 0 to ${this.maxTag}, but is ${formatValue(tag)}`);
  }
}
