// One thread's trace records. They are in shared memory, so the supervisor can read them however the thread terminates.
// The buffer keeps the first records, and the latest ones in a ring. The wait and traffic totals cover all records.

// The field offsets of a record. Times are the thread's `performance.now()`, and END is 0 while the span is open.
export const RECORD_TYPE = 0;
export const NAME = 1;
export const SITE = 2;
export const START = 3;
export const END = 4;
/** The target rank of an epoch. */
export const PEER = 5;
export const RECORD_LENGTH = 6;
// The record of a flow endpoint (a message or notification that is sent or received) reuses three fields.
export const CHANNEL = NAME;
export const COUNT = SITE;
/** The thread's running total of COUNT on the channel, including this record; 0 if the channel is not counted. */
export const TOTAL = END;

// The types of record. The types above EPOCH are flow endpoints: even for sending, and odd for receiving.
export const CALL = 0;
/** A call that can block. */
export const WAIT = 1;
export const AWAIT = 2;
export const EPOCH = 3;
export const MESSAGE_OUT = 4;
export const MESSAGE_IN = 5;
export const NOTIFICATION_OUT = 6;
export const NOTIFICATION_IN = 7;

/** The NAME field of an EPOCH record is an index into this list. */
export const EPOCHS = ["exclusive lock", "shared lock", "lockAll", "fence", "start", "post"] as const;

const RECORDS_PER_JOB = 1 << 18;
const MAX_RECORDS_PER_THREAD = 1 << 13;
const MIN_RECORDS_PER_THREAD = 1 << 10;
const MAX_SITES = 1 << 16;

/** The shared memory of a `TraceBuffer`, which can be posted to the supervisor. */
export interface TraceArrays {
  /** One element: the number of records appended, including those that have been overwritten. */
  readonly recordCount: Float64Array;
  readonly records: Float64Array;
  /** Two elements per site: the total wait time in milliseconds, and the number of waits. */
  readonly waits: Float64Array;
  /** Two elements per world rank: the bytes that this thread transferred to that rank, and from it. */
  readonly traffic: Float64Array;
}

export interface RetainedRecords {
  /** In chronological order. */
  readonly records: Float64Array;
  /** The number of overwritten records, which belong immediately before `gapOffset` in `records`. */
  readonly omittedCount: number;
  readonly gapOffset: number;
}

export function allocateTraceArrays(rankCount: number): TraceArrays {
  const allocateShared = (length: number): Float64Array => new Float64Array(new SharedArrayBuffer(8 * length));
  const capacity = Math.max(
    MIN_RECORDS_PER_THREAD,
    Math.min(MAX_RECORDS_PER_THREAD, Math.floor(RECORDS_PER_JOB / rankCount)),
  );
  return {
    recordCount: allocateShared(1),
    records: allocateShared(capacity * RECORD_LENGTH),
    waits: allocateShared(2 * MAX_SITES),
    traffic: allocateShared(2 * rankCount),
  };
}

export class TraceBuffer {
  readonly arrays: TraceArrays;
  /** The number of initial records, which are never overwritten. The ring follows them. */
  private readonly prefixCapacity: number;
  private readonly ringCapacity: number;
  private writeOffset = 0;

  constructor(arrays: TraceArrays) {
    const capacity = arrays.records.length / RECORD_LENGTH;
    this.arrays = arrays;
    this.prefixCapacity = capacity >> 2;
    this.ringCapacity = capacity - this.prefixCapacity;
  }

  /** Returns the record's offset, for `setEndTime`. */
  appendRecord(recordType: number, name: number, site: number, start: number, end: number, peer: number): number {
    const { records, recordCount } = this.arrays;
    const offset = this.writeOffset;
    records[offset + RECORD_TYPE] = recordType;
    records[offset + NAME] = name;
    records[offset + SITE] = site;
    records[offset + START] = start;
    records[offset + END] = end;
    records[offset + PEER] = peer;
    this.writeOffset =
      offset + RECORD_LENGTH === records.length ? this.prefixCapacity * RECORD_LENGTH : offset + RECORD_LENGTH;
    recordCount[0]++;
    return offset;
  }

  /** Returns false if the record at `offset` has been overwritten, which is detected by its start time. */
  setEndTime(offset: number, start: number, end: number): boolean {
    const { records } = this.arrays;
    if (records[offset + START] !== start) return false;
    records[offset + END] = end;
    return true;
  }

  addWait(site: number, durationMs: number): void {
    const offset = site < MAX_SITES ? 2 * site : 0;
    this.arrays.waits[offset] += durationMs;
    this.arrays.waits[offset + 1]++;
  }

  copyRecords(): RetainedRecords {
    const { records, recordCount } = this.arrays;
    // The thread may still be appending, so the count is read once.
    const [count] = recordCount;
    const omittedCount = Math.max(0, count - this.prefixCapacity - this.ringCapacity);
    const gapOffset = this.prefixCapacity * RECORD_LENGTH;
    const copy = new Float64Array(records.subarray(0, (count - omittedCount) * RECORD_LENGTH));
    if (omittedCount !== 0) {
      const oldestOffset = gapOffset + (omittedCount % this.ringCapacity) * RECORD_LENGTH;
      copy.set(records.subarray(oldestOffset), gapOffset);
      copy.set(records.subarray(gapOffset, oldestOffset), gapOffset + records.length - oldestOffset);
    }
    return { records: copy, omittedCount, gapOffset };
  }
}
