// A schedule: the list of sends, receives, copies and reductions that one rank executes for one collective call.

import type { Slice } from "../core/collective.ts";
import { PROC_NULL } from "../core/constants.ts";
import type { ElementType, Numbers } from "../core/element-types.ts";
import type { Data } from "../core/layout.ts";
import type { Workspace } from "../core/workspace.ts";
import type { SharedSlots } from "./shared-slots.ts";
import type { Level } from "./tree.ts";

// The actions of schedule entries.
export const SEND = 0;
export const RECEIVE = 1;
/** Waits for all preceding sends and receives. */
export const WAIT_ALL = 2;
export const COPY = 3;
export const COMBINE = 4;
export const CALLBACK = 5;
/** Advances to the next set of shared slots. */
export const BEGIN_ROUND = 6;
/** Marks this rank's shared slot as written, and wakes `readers`. */
export const PUBLISH = 7;
/** Waits until `peer` has published its shared slot. */
export const WAIT_SLOT = 8;
/** Fails if a message from a different collective call has arrived. */
export const PROBE_MISMATCH = 9;

// Values of `Slice.bufferIndex` for memory other than the call's buffers.
/** A block of the workspace, allocated for each run. */
export const SCRATCH_BUFFER = -1;
/** The current round's set of shared slots. */
export const SLOTS_BUFFER = -2;
/** A non-shared array that the executor owns. */
export const PRIVATE_BUFFER = -3;
export const EMPTY_SLICE: Slice = { bufferIndex: SCRATCH_BUFFER, offset: 0, count: 0 };

const NO_READERS: readonly number[] = [];

/** The state of the current run that a CALLBACK entry can read. */
export interface RunState {
  readonly buffers: readonly Data[];
  /** The byte offset of the scratch block in the workspace. */
  readonly scratchOffset: number;
}

export interface ScheduleEntry {
  readonly action: number;
  readonly type: ElementType;
  /** The base-2 logarithm of `type.size`. */
  readonly shift: number;
  /** The workspace's view for `type`. */
  readonly view: Numbers;
  readonly peer: number;
  /** The slice that is sent, received, published or written. */
  readonly slice: Slice;
  /** The source of COPY, or the left operand of COMBINE. */
  readonly left: Slice;
  readonly right: Slice;
  readonly readers: readonly number[];
  readonly callback: ((run: RunState) => void) | undefined;
}

export function createSubslice({ bufferIndex, offset }: Slice, start: number, count: number): Slice {
  return { bufferIndex, offset: offset + start, count };
}

/** Builds one rank's schedule. Messages between two ranks match in the order of their entries. */
export class Schedule {
  readonly entries: ScheduleEntry[] = [];
  scratchBytes = 0;
  privateLength = 0;
  private usesSharedSlots = false;
  readonly rank: number;
  readonly size: number;
  /** The element type of the entries that are added next. */
  type: ElementType;
  private readonly workspace: Workspace;
  private readonly sharedSlots: SharedSlots | undefined;

  constructor(
    rank: number,
    size: number,
    type: ElementType,
    workspace: Workspace,
    sharedSlots: SharedSlots | undefined,
  ) {
    this.rank = rank;
    this.size = size;
    this.type = type;
    this.workspace = workspace;
    this.sharedSlots = sharedSlots;
  }

  /** -1 if the engine has no shared slots. */
  get slotCapacityBytes(): number {
    return this.sharedSlots?.capacityBytes ?? -1;
  }

  allocateScratch(count: number): Slice {
    const offset = (this.scratchBytes / this.type.size) | 0;
    this.scratchBytes += Math.ceil((count * this.type.size) / 64) * 64;
    return { bufferIndex: SCRATCH_BUFFER, offset, count };
  }

  allocatePrivate(count: number): Slice {
    this.privateLength += count;
    return { bufferIndex: PRIVATE_BUFFER, offset: this.privateLength - count, count };
  }

  addSend(peer: number, slice: Slice): void {
    if (peer !== PROC_NULL) this.addEntry(SEND, peer, slice);
  }

  addReceive(peer: number, slice: Slice): void {
    if (peer !== PROC_NULL) this.addEntry(RECEIVE, peer, slice);
  }

  addWaitAll(): void {
    this.addEntry(WAIT_ALL, 0, EMPTY_SLICE);
  }

  addCopy(to: Slice, from: Slice): void {
    if (to.count > 0 && (to.bufferIndex !== from.bufferIndex || to.offset !== from.offset))
      this.addEntry(COPY, 0, to, { left: from });
  }

  /** Adds `out = left op right`. All three slices must be in scratch or in shared slots. */
  addCombine(out: Slice, left: Slice, right: Slice): void {
    if (out.count > 0) this.addEntry(COMBINE, 0, out, { left, right });
  }

  addCallback(callback: (run: RunState) => void): void {
    this.addEntry(CALLBACK, 0, EMPTY_SLICE, { callback });
  }

  /**
   * Starts a round: one `addExchange` per level, from the bottom of the tree to the top. `count` is the maximum length
   * of any rank's value in the round. The round uses shared slots if that length fits in one, and messages otherwise.
   */
  beginRound(count: number): void {
    this.usesSharedSlots = this.size > 1 && count * this.type.size <= this.slotCapacityBytes;
    if (this.usesSharedSlots) this.addEntry(BEGIN_ROUND, 0, EMPTY_SLICE);
  }

  /**
   * Adds an exchange among the parts of one level. All ranks of a part hold the same `value`, so the i-th rank of a
   * part reads from the i-th rank (modulo the part's size) of each other part. Returns the slice that then holds each
   * part's value: `buffers[part]` or a shared slot.
   */
  addExchange({ depth, parts, localPart }: Level, value: Slice, buffers: readonly Slice[]): Slice[] {
    const indexInPart = this.rank - parts[localPart].first;
    const localPartSize = parts[localPart].end - parts[localPart].first;
    const otherParts = this.getOtherIndices(localPart, parts.length);
    const writers = parts.map(({ first, end }) => first + (indexInPart % (end - first)));
    const readers: number[] = [];
    for (const part of otherParts) {
      for (let peer = parts[part].first + indexInPart; peer < parts[part].end; peer += localPartSize)
        readers.push(peer);
    }
    const sharedSlots = this.usesSharedSlots ? this.sharedSlots : undefined;
    const values = writers.map((writer, part) =>
      sharedSlots
        ? {
            bufferIndex: SLOTS_BUFFER,
            offset: (sharedSlots.getSlotOffset(writer, depth) / this.type.size) | 0,
            count: buffers[part].count,
          }
        : buffers[part],
    );
    this.addCopy(values[localPart], value);
    if (sharedSlots) {
      this.addEntry(PUBLISH, 0, values[localPart], { readers });
      // Some processors migrate a modified cache line to its reader, so this rank uses a copy instead of reading its
      // slot.
      this.addCopy(buffers[localPart], value);
      values[localPart] = buffers[localPart];
      for (const part of otherParts) this.addEntry(WAIT_SLOT, writers[part], values[part]);
    } else {
      for (const peer of readers) this.addSend(peer, values[localPart]);
      for (const part of otherParts) this.addReceive(writers[part], values[part]);
      this.addWaitAll();
    }
    return values;
  }

  /**
   * Returns the indices below `count` except `excluded`, cyclically from `excluded + 1`, so that the ranks do not all
   * address the same peer first.
   */
  getOtherIndices(excluded = this.rank, count = this.size): number[] {
    return Array.from({ length: count - 1 }, (_, distance) => (excluded + 1 + distance) % count);
  }

  /**
   * Adds an empty message in the opposite direction wherever data flows only one way. A rank then completes only after
   * it has checked the call signature of each peer, so two ranks that both pass themselves as root cannot both succeed.
   * The receives are posted first, because a send that is out of credit completes only once it is matched.
   */
  addVerificationMessages(): void {
    const getPeers = (action: number): Set<number> =>
      new Set(this.entries.filter((entry) => entry.action === action).map((entry) => entry.peer));
    const destinations = getPeers(SEND);
    const sources = getPeers(RECEIVE);
    const body = this.entries.splice(0);
    for (const peer of sources) if (!destinations.has(peer)) this.addSend(peer, EMPTY_SLICE);
    for (const peer of destinations) if (!sources.has(peer)) this.addReceive(peer, EMPTY_SLICE);
    for (const entry of body) this.entries.push(entry);
  }

  /**
   * A cheaper alternative to `addVerificationMessages`, for when every rank communicates directly with the root. A rank
   * that receives checks its sender's signature. Ranks that only send, and disagree, form a cycle of unmatched
   * messages. Each probes for such a message after its sends, so the last rank to send finds one.
   */
  addMismatchProbe(): void {
    if (this.entries.some(({ action }) => action === RECEIVE || action === WAIT_SLOT)) return;
    this.entries.splice(
      this.entries.findLastIndex(({ action }) => action === SEND) + 1,
      0,
      this.createEntry(PROBE_MISMATCH, 0, EMPTY_SLICE),
    );
  }

  private addEntry(action: number, peer: number, slice: Slice, fields?: Partial<ScheduleEntry>): void {
    this.entries.push(this.createEntry(action, peer, slice, fields));
  }

  private createEntry(action: number, peer: number, slice: Slice, fields?: Partial<ScheduleEntry>): ScheduleEntry {
    const { type } = this;
    const shift = 31 - Math.clz32(type.size);
    const { left = EMPTY_SLICE, right = EMPTY_SLICE, readers = NO_READERS, callback } = fields ?? {};
    return { action, type, shift, view: this.workspace.getView(type), peer, slice, left, right, readers, callback };
  }
}
