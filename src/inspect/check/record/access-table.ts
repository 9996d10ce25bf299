// Coalesces the program's array accesses between two API calls. The analyzer needs only the set of accessed elements
// and one site for each. A site that accesses consecutive elements just extends its current run. Short runs are merged
// in an access table, whatever their pattern, and the next API call logs the table's contents.

import { EVENT_NAMES } from "../events.ts";
import { appendEvent, log } from "./log.ts";

/** A table is scanned in blocks of 2^BLOCK_SHIFT elements. */
const BLOCK_SHIFT = 6;
const BLOCK_LENGTH = 1 << BLOCK_SHIFT;
const ACCESS_EVENT = EVENT_NAMES.indexOf("recordAccess");

/** Logging a run of this many elements costs less than writing it to a table. */
const MIN_DIRECT_RUN_LENGTH = 128;
/** Bounds `openRuns`, because a loop may create a new subarray in every iteration. */
const MAX_OPEN_RUNS = 1024;
const NO_RUN = -(2 ** 30);

const openRuns: RunTracker[] = [];
const dirtyTables: AccessTable[] = [];
let isBatchOpen = false;

/** `start` and `end` are byte offsets in the buffer. */
export function logAccess(site: number, accessType: number, bufferId: number, start: number, end: number): void {
  appendEvent(ACCESS_EVENT, site, accessType, bufferId, start, end);
  isBatchOpen = true;
}

/** The unlogged accesses of one access type and one element size to a range of a buffer. */
export class AccessTable {
  /** By element: the site of the latest access, or 0 if there was none. */
  readonly sites: Int32Array;
  /** By block: 1 if the block is in `dirtyBlocks`. */
  private readonly dirtyFlags: Uint8Array;
  private readonly dirtyBlocks: number[] = [];
  private readonly accessType: number;
  private readonly bufferId: number;
  private readonly byteOffset: number;
  private readonly elementSize: number;

  constructor(accessType: number, bufferId: number, byteOffset: number, elementSize: number, length: number) {
    this.accessType = accessType;
    this.bufferId = bufferId;
    this.byteOffset = byteOffset;
    this.elementSize = elementSize;
    this.dirtyFlags = new Uint8Array(Math.ceil(length / BLOCK_LENGTH));
    this.sites = new Int32Array(length);
  }

  addRun(site: number, start: number, end: number): void {
    if (end - start >= MIN_DIRECT_RUN_LENGTH) {
      this.logRun(site, start, end);
      return;
    }
    const { sites, dirtyFlags } = this;
    for (let index = start; index < end; index++) {
      sites[index] = site;
      if (dirtyFlags[index >> BLOCK_SHIFT] === 0) this.markDirty(index >> BLOCK_SHIFT);
    }
  }

  private markDirty(block: number): void {
    this.dirtyFlags[block] = 1;
    if (this.dirtyBlocks.push(block) === 1) dirtyTables.push(this);
  }

  /** Logs each run of elements with the same site, and clears the table. */
  flush(): void {
    const { sites, dirtyBlocks } = this;
    let runSite = 0;
    let runStart = 0;
    let index = 0;
    for (const block of dirtyBlocks) {
      this.dirtyFlags[block] = 0;
      if (index !== block * BLOCK_LENGTH) {
        this.logRun(runSite, runStart, index);
        runSite = 0;
        index = block * BLOCK_LENGTH;
      }
      for (const end = Math.min(index + BLOCK_LENGTH, sites.length); index < end; index++) {
        const site = sites[index];
        sites[index] = 0;
        if (site === runSite) continue;
        this.logRun(runSite, runStart, index);
        runSite = site;
        runStart = index;
      }
    }
    this.logRun(runSite, runStart, index);
    dirtyBlocks.length = 0;
  }

  private logRun(site: number, start: number, end: number): void {
    if (site === 0) return;
    const { byteOffset, elementSize } = this;
    logAccess(site, this.accessType, this.bufferId, byteOffset + start * elementSize, byteOffset + end * elementSize);
  }
}

/** The current run of consecutive indices that one site has accessed in one array. */
export class RunTracker {
  readonly array: object | null;
  /** False if the array's buffer is not tracked, in which case there is no table. */
  readonly isTracked: boolean;
  private runStart = NO_RUN;
  runEnd = NO_RUN;
  private readonly table: AccessTable | undefined;
  private readonly site: number;
  /** The index in `table` of the array's element 0. */
  private readonly tableOffset: number;
  private readonly arrayLength: number;

  constructor(array: object | null, table?: AccessTable, site = 0, tableOffset = 0, arrayLength = 0) {
    this.array = array;
    this.table = table;
    this.site = site;
    this.tableOffset = tableOffset;
    this.arrayLength = arrayLength;
    this.isTracked = table !== undefined;
  }

  /** Begins a new run at `index`, unless `index` is in the current run or is not a valid index of the array. */
  beginRun(index: number): void {
    if (index >= this.runStart && index < this.runEnd) return;
    if ((index | 0) !== index || index < 0 || index >= this.arrayLength) return;
    if (openRuns.length === MAX_OPEN_RUNS) endOpenRuns();
    if (this.runStart === NO_RUN) openRuns.push(this);
    else this.endRun();
    this.runStart = index | 0;
    this.runEnd = (index | 0) + 1;
  }

  /** Extends the current run to `end`, if it contains `start`. */
  extendRun(start: number, end: number): void {
    if (start >= this.runStart && start < this.runEnd && end > this.runEnd)
      this.runEnd = Math.min(end, this.arrayLength) | 0;
  }

  endRun(): void {
    const { tableOffset } = this;
    this.table?.addRun(this.site, tableOffset + this.runStart, tableOffset + Math.min(this.runEnd, this.arrayLength));
    this.runStart = NO_RUN;
    this.runEnd = NO_RUN;
  }
}

function endOpenRuns(): void {
  while (openRuns.length !== 0) openRuns.pop()?.endRun();
}

/** Logs the program's accesses so far as one batch. Must be called before any other event is logged. */
export function flushAccesses(): void {
  endOpenRuns();
  while (dirtyTables.length !== 0) dirtyTables.pop()?.flush();
  if (isBatchOpen) log.endAccessBatch();
  isBatchOpen = false;
}
