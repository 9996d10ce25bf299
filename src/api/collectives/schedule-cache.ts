// Caches the schedules of a communicator's recent collective calls. A call with the same arguments as a cached one
// skips most validation and reuses the schedule. A call with other arrays of the same lengths is validated, and also
// reuses the schedule.

import type { Collective, CollectiveSpec, Slice } from "../../core/collective.ts";
import type { Numbers } from "../../core/element-types.ts";
import { createErrorFromFailure } from "../../core/errors.ts";
import { type Data, getArray, type Region } from "../../core/layout.ts";
import type { Operation } from "../../core/operation.ts";
import { getElementCount, throwResizedBuffer } from "../buffers.ts";
import { COLLECTIVE_COUNTER, type CommBase } from "../comm/comm-base.ts";
import { getMemoryRange, rangesOverlap } from "../overlap.ts";
import { RequestImpl } from "../requests/request.ts";
import { type Blocks, type CheckedArguments, type CollectiveSignature, checkArguments } from "./arguments.ts";

/** The limit applies separately to the blocking and the nonblocking form of each collective. */
const MAX_ENTRIES = 8;
/** An entry drops its references to larger arrays after the call, so that they can be garbage-collected. */
const MAX_RETAINED_ARRAY_BYTES = 1 << 20;
/** Replaces the arguments of an entry that has dropped its arrays. It equals no argument. */
const EVICTED = Symbol("evicted");

/** Copies a list, `Blocks` or region, which the program may modify later. The typed arrays are not copied. */
export function snapshotArgument(argument: unknown): unknown {
  if (typeof argument !== "object" || argument === null || ArrayBuffer.isView(argument)) return argument;
  if (Array.isArray(argument)) return argument.map(snapshotArgument);
  if (!("counts" in argument)) return Object.isFrozen(argument) ? argument : { ...argument };
  const { data, counts, offsets } = argument as Blocks<Numbers>;
  return { data, counts: Array.from(counts ?? []), offsets: offsets && Array.from(offsets) };
}

function hasSameItems(saved: ArrayLike<unknown> | undefined, current: ArrayLike<unknown> | undefined): boolean {
  if (saved === undefined || saved.length !== current?.length) return saved === current;
  for (let index = 0; index < saved.length; index++) if (!isUnchanged(saved[index], current[index])) return false;
  return true;
}

function isUnchanged(saved: unknown, current: unknown): boolean {
  return (
    saved === current || (typeof saved === "object" && !ArrayBuffer.isView(saved) && hasSameFields(saved, current))
  );
}

function hasSameFields(saved: object | null, current: unknown): boolean {
  if (saved === null || typeof current !== "object" || current === null) return false;
  if (Array.isArray(saved)) return Array.isArray(current) && hasSameItems(saved, current);
  const a = saved as Region & Blocks<Numbers>;
  const b = current as Region & Blocks<Numbers>;
  if (a.counts === undefined) return a.array === b.array && a.layout === b.layout && a.offset === b.offset;
  return a.data === b.data && hasSameItems(a.counts, b.counts) && hasSameItems(a.offsets, b.offsets);
}

function areSlicesEqual(a: readonly Slice[], b: readonly Slice[]): boolean {
  const isEqual = ({ bufferIndex, offset, count }: Slice, index: number): boolean =>
    bufferIndex === b[index].bufferIndex && offset === b[index].offset && count === b[index].count;
  return a.length === b.length && a.every(isEqual);
}

function areSpecsEqual(a: CollectiveSpec, b: CollectiveSpec): boolean {
  const hasSameParameters = a.type === b.type && a.op === b.op && a.root === b.root && a.inPlace === b.inPlace;
  return hasSameParameters && areSlicesEqual(a.send, b.send) && areSlicesEqual(a.recv, b.recv);
}

/** Returns false if a buffer has been resized since it was validated. Throws if one has been freed. */
export function areBuffersIntact(call: string, { spec, buffers, counts }: CheckedArguments): boolean {
  for (let index = 0; index < buffers.length; index++) {
    if (getElementCount(call, spec.type, buffers[index]) !== counts[index]) return false;
  }
  return true;
}

class CacheEntry {
  isBusy = false;
  send: unknown = EVICTED;
  recv: unknown = EVICTED;
  op: unknown = undefined;
  root = 0;
  /** Whether each buffer argument is a typed array and, if the call is in place, both are the same array. */
  isRebindable = false;
  private hasLargeArray = false;
  checked: CheckedArguments;
  readonly collective: Collective;

  constructor(checked: CheckedArguments, collective: Collective) {
    this.checked = checked;
    this.collective = collective;
  }

  bind(checked: CheckedArguments, send: unknown, recv: unknown, op: unknown, root: number): void {
    this.checked = checked;
    this.send = snapshotArgument(send);
    this.recv = snapshotArgument(recv);
    this.op = op;
    this.root = root;
    const { spec, buffers } = checked;
    const hasOnlyArrays =
      (spec.send.length === 0 || ArrayBuffer.isView(send)) && (spec.recv.length === 0 || ArrayBuffer.isView(recv));
    this.isRebindable = hasOnlyArrays && !spec.neighbors && buffers.length !== 0 && (!spec.inPlace || send === recv);
    this.hasLargeArray = checked.buffers.some((data: Data) => getArray(data).byteLength > MAX_RETAINED_ARRAY_BYTES);
  }

  /** Called only on success. The entry of a failed call stays busy, and so is never reused. */
  readonly release = (): void => {
    this.isBusy = false;
    if (!this.hasLargeArray) return;
    this.send = EVICTED;
    this.recv = EVICTED;
    (this.checked.buffers as Data[]).length = 0;
  };
}

/** Until the list is full, an entry keeps its arrays, so that calls that alternate between arrays each get an entry. */
function isEvictable(entry: CacheEntry, entries: readonly CacheEntry[]): boolean {
  return entries.length === MAX_ENTRIES || entry.send === EVICTED;
}

function areDisjoint(a: Numbers, b: Numbers): boolean {
  return !rangesOverlap(getMemoryRange(a, 0, a.length), getMemoryRange(b, 0, b.length));
}

export class ScheduleCache {
  /** Indexed by `2 * signature.index + nonblocking`. Each list has its newest entry first. */
  private readonly entryLists: CacheEntry[][] = [];
  private readonly comm: CommBase;

  constructor(comm: CommBase) {
    this.comm = comm;
  }

  run(call: string, signature: CollectiveSignature, send: unknown, recv: unknown, op: unknown, root: number): void {
    const entry = this.getEntry(call, signature, 0, send, recv, op, root);
    entry.isBusy = true;
    const failure = entry.collective.run(entry.checked.buffers, this.comm.allocateTags(COLLECTIVE_COUNTER));
    if (failure !== undefined) throw createErrorFromFailure(call, failure);
    entry.release();
  }

  start(
    call: string,
    signature: CollectiveSignature,
    send: unknown,
    recv: unknown,
    op: unknown,
    root: number,
  ): RequestImpl<void> {
    const entry = this.getEntry(call, signature, 1, send, recv, op, root);
    entry.isBusy = true;
    const operation: Operation = entry.collective.start(
      entry.checked.buffers,
      this.comm.allocateTags(COLLECTIVE_COUNTER),
    );
    return new RequestImpl(call, operation, () => {
      if (!areBuffersIntact(call, entry.checked)) throwResizedBuffer(call);
      entry.release();
    }).trackBuffers(entry.checked.buffers);
  }

  private getEntry(
    call: string,
    signature: CollectiveSignature,
    nonblocking: 0 | 1,
    send: unknown,
    recv: unknown,
    op: unknown,
    root: number,
  ): CacheEntry {
    this.comm.checkAlive(call);
    const entries = this.entryLists[2 * signature.index + nonblocking];
    for (let index = 0; entries !== undefined && index < entries.length; index++) {
      const entry = entries[index];
      if (entry.root !== root || entry.op !== op || entry.isBusy) continue;
      if (isUnchanged(entry.send, send) && isUnchanged(entry.recv, recv) && areBuffersIntact(call, entry.checked))
        return entry;
    }
    const rebound = entries && this.rebind(entries, send, recv, op, root);
    return rebound ?? this.prepareEntry(call, signature, nonblocking, send, recv, op, root);
  }

  /** The fast path for new arrays of the same lengths as an entry's, such as a subarray created for each call. */
  private rebind(
    entries: readonly CacheEntry[],
    send: unknown,
    recv: unknown,
    op: unknown,
    root: number,
  ): CacheEntry | undefined {
    for (const entry of entries) {
      if (entry.root !== root || entry.op !== op || entry.isBusy || !entry.isRebindable || !isEvictable(entry, entries))
        continue;
      const { spec, counts } = entry.checked;
      const buffers = (spec.send.length === 0 ? [recv] : spec.recv.length === 0 ? [send] : [send, recv]) as Numbers[];
      if (!buffers.every((array, index) => spec.type.getLengthIfInstance(array) === counts[index])) continue;
      if (buffers.length === 2 && !(spec.inPlace ? send === recv : areDisjoint(buffers[0], buffers[1]))) continue;
      entry.bind({ spec, buffers, counts }, send, recv, op, root);
      return entry;
    }
    return undefined;
  }

  /** The slow path: validates all arguments, and creates a schedule unless an evictable entry has an equal spec. */
  private prepareEntry(
    call: string,
    signature: CollectiveSignature,
    nonblocking: 0 | 1,
    send: unknown,
    recv: unknown,
    op: unknown,
    root: number,
  ): CacheEntry {
    const { comm, entryLists } = this;
    const form = comm.attributes.mixedCollectives ? "either" : nonblocking ? "nonblocking" : "blocking";
    const checked = checkArguments(comm, call, signature, form, send, recv, op, root);
    while (entryLists.length <= 2 * signature.index + nonblocking) entryLists.push([]);
    const entries = entryLists[2 * signature.index + nonblocking];
    let entry = entries.find(
      (candidate) =>
        !candidate.isBusy && isEvictable(candidate, entries) && areSpecsEqual(candidate.checked.spec, checked.spec),
    );
    if (entry === undefined) {
      entry = new CacheEntry(checked, comm.context.createCollective(checked.spec));
      if (entries.unshift(entry) > MAX_ENTRIES) entries.pop();
    }
    entry.bind(checked, send, recv, op, root);
    return entry;
  }
}
