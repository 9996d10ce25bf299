// Dynamic windows. An index is a memory address divided by the element size. MPI does not validate it, so each rank
// publishes a table of its attached ranges in its control window, and an origin caches that table until the table's
// version changes.

import type { Numbers } from "../../../core/element-types.ts";
import { throwMpiError } from "../../../core/errors.ts";
import type { DynamicWindow } from "../../../core/window.ts";
import { getSyncCountWords } from "../../../shm/heap-layout.ts";
import { getAddress, getKoffi } from "../binding.ts";
import { mpi } from "../native.ts";
import { getControlBytes, TABLE_VERSION } from "./control-window.ts";
import { MpiWindow } from "./window.ts";

const MAX_ATTACHMENTS = 1024;
/** Each entry is a start index and an end index, as two float64 values. The end index is 0 in an unused entry. */
export const TABLE_BYTES = 16 * MAX_ATTACHMENTS;

interface CachedTable {
  version: bigint;
  readonly table: Float64Array;
}

export class DynamicMpiWindow extends MpiWindow implements DynamicWindow {
  private readonly table = new Float64Array(
    getKoffi().view(
      BigInt(this.parameters.controlAddress + this.getTableDisplacement(this.parameters.rank)),
      TABLE_BYTES,
    ),
  );
  private readonly cachedTables: CachedTable[] = [];

  private getTableDisplacement(rank: number): number {
    return getControlBytes(getSyncCountWords(this.lengths.length, this.counterCounts[rank]));
  }

  /** Returns the offset in `table` of the first entry that satisfies `predicate`, or -1. */
  private findEntry(predicate: (start: number, end: number) => boolean, table: Float64Array = this.table): number {
    for (let offset = 0; offset < table.length; offset += 2)
      if (predicate(table[offset], table[offset + 1])) return offset;
    return -1;
  }

  private publishTable(): void {
    this.control.syncMemory();
    this.control.fetchAdd([this.parameters.rank], TABLE_VERSION, 1n);
  }

  attach(memory: Numbers): number {
    const address = getAddress(memory);
    const start = address / this.type.size;
    if (memory.length === 0) return 0;
    if (this.findEntry((otherStart, end) => start < end && otherStart < start + memory.length) >= 0) {
      throwMpiError(
        "ERR_RMA_ATTACH",
        `attach: memory of length ${memory.length} overlaps an array that is already attached`,
      );
    }
    this.beginCall();
    const entry = this.findEntry((_, end) => end === 0);
    const code = entry < 0 ? 0 : mpi.Win_attach(this.handle, address, memory.byteLength);
    if (entry >= 0 && code === 0) this.table.set([start, start + memory.length], entry);
    this.endCall("attach", code);
    if (entry < 0)
      throwMpiError(
        "ERR_RMA_ATTACH",
        `attach: the window already has the maximum of ${MAX_ATTACHMENTS} attached arrays`,
      );
    this.publishTable();
    return start;
  }

  detach(memory: Numbers): boolean {
    if (memory.length === 0) return true;
    const address = getAddress(memory);
    const entry = this.findEntry((start, end) => start * this.type.size === address && end === start + memory.length);
    if (entry < 0) return false;
    this.table[entry + 1] = 0;
    this.publishTable();
    this.beginCall();
    this.endCall("detach", mpi.Win_detach(this.handle, address));
    return true;
  }

  resolveIndex(target: number, index: number, span: number): number {
    if (span === 0) return index;
    const { control } = this;
    this.cachedTables[target] ??= { version: 0n, table: new Float64Array(2 * MAX_ATTACHMENTS) };
    const cached = this.cachedTables[target];
    control.fetchAdd([target], TABLE_VERSION, 0n);
    if (cached.version !== control.getFetchedValue(target)) {
      cached.version = control.getFetchedValue(target);
      control.readTable(cached.table, target, this.getTableDisplacement(target));
    }
    return this.findEntry((start, end) => start <= index && index + span <= end, cached.table) < 0 ? -1 : index;
  }
}
