// Combines the traces of a job's processes into one timeline, whose times are microseconds since the first record.

import type { Site } from "../instrument/sites.ts";
import { type FlowEndpoint, type FlowEvent, matchFlowEndpoints } from "./flow-events.ts";
import {
  AWAIT,
  CHANNEL,
  COUNT,
  END,
  EPOCH,
  EPOCHS,
  NAME,
  PEER,
  RECORD_LENGTH,
  RECORD_TYPE,
  type RetainedRecords,
  SITE,
  START,
  TOTAL,
  WAIT,
} from "./trace-buffer.ts";

/** A copy of one thread's `TraceBuffer`, with the thread's registration. */
interface ThreadTrace extends RetainedRecords {
  readonly rank: number;
  readonly isRankMain: boolean;
  readonly clockOffset: number;
  readonly names: readonly string[];
  readonly waits: Float64Array;
  readonly traffic: Float64Array;
}

/** The trace of one process. Times are milliseconds on the host's monotonic clock. */
export interface ProcessTrace {
  readonly host: string;
  /** Converts the monotonic clock to wall-clock time when added. */
  readonly wallClockOffset: number;
  readonly stopTime: number;
  readonly sites: readonly Site[];
  readonly threads: readonly ThreadTrace[];
}

/** The first four are indexed by record type. A gap stands for overwritten records. */
export const CATEGORIES = ["call", "wait", "await", "epoch", "gap"] as const;
const GAP = CATEGORIES.indexOf("gap");

/** `category` is an index into CATEGORIES. `name` and `sourceLocation` are indices into `Timeline.strings`. */
type Span = [category: number, name: number, sourceLocation: number, start: number, duration: number];

interface Track {
  readonly rank: number;
  /** 0 for the rank's main thread. */
  readonly thread: number;
  readonly spans: Span[];
}

/** The waits of all ranks at one source location. */
export interface WaitSummary {
  readonly operation: string;
  readonly sourceLocation: string;
  count: number;
  readonly timeByRank: Record<number, number>;
}

export interface Timeline {
  readonly duration: number;
  readonly strings: string[];
  readonly tracks: Track[];
  readonly flows: FlowEvent[];
  readonly traffic: [source: number, dest: number, bytes: number][];
  readonly waits: WaitSummary[];
}

/** Rounds to whole nanoseconds. */
function convertToMicroseconds(milliseconds: number): number {
  return Math.round(milliseconds * 1e6) / 1e3;
}

function computeDuration(start: number, end: number): number {
  return convertToMicroseconds(Math.max(0, end - start) / 1e3);
}

class TimelineBuilder {
  readonly stringIndices = new Map<string, number>();
  readonly tracks: Track[] = [];
  readonly flowEndpoints: FlowEndpoint[] = [];
  readonly waits = new Map<string, WaitSummary>();
  readonly traffic = new Map<string, [number, number, number]>();

  private internString(text: string): number {
    return this.stringIndices.getOrInsert(text, this.stringIndices.size);
  }

  private addWait({ operation, sourceLocation }: Site, rank: number, time: number, count: number): void {
    const summary = this.waits.getOrInsert(sourceLocation, { operation, sourceLocation, count: 0, timeByRank: {} });
    summary.count += count;
    summary.timeByRank[rank] = (summary.timeByRank[rank] ?? 0) + time;
  }

  private addTraffic(source: number, dest: number, bytes: number): void {
    if (bytes !== 0) this.traffic.getOrInsert(`${source} ${dest}`, [source, dest, 0])[2] += bytes;
  }

  addTotals({ rank, waits, traffic }: ThreadTrace, sites: readonly Site[]): void {
    for (const [index, site] of sites.entries())
      if (waits[2 * index + 1] > 0)
        this.addWait(site, rank, convertToMicroseconds(waits[2 * index]), waits[2 * index + 1]);
    for (let peer = 0; 2 * peer < traffic.length; peer++) {
      this.addTraffic(rank, peer, traffic[2 * peer]);
      this.addTraffic(peer, rank, traffic[2 * peer + 1]);
    }
  }

  /** `timeOffsetMs` is added to the times of the records. Open spans end at `stopTime`, which is a timeline time. */
  addTrack(
    { rank, names, records, omittedCount, gapOffset }: ThreadTrace,
    sites: readonly Site[],
    timeOffsetMs: number,
    stopTime: number,
  ): void {
    const previous = this.tracks.at(-1);
    const spans: Span[] = [];
    const track = this.tracks.push({ rank, thread: previous?.rank === rank ? previous.thread + 1 : 0, spans }) - 1;
    const readTime = (offset: number): number => convertToMicroseconds(records[offset] + timeOffsetMs);
    for (let offset = 0; offset < records.length; offset += RECORD_LENGTH) {
      const recordType = records[offset + RECORD_TYPE];
      const start = readTime(offset + START);
      if (recordType > EPOCH) {
        const [channel, count, total] = [records[offset + CHANNEL], records[offset + COUNT], records[offset + TOTAL]];
        this.flowEndpoints.push({ recordType, track, time: start, channel, count, total });
        continue;
      }
      const site = sites[records[offset + SITE]];
      const isOpen = records[offset + END] === 0;
      const duration = computeDuration(start, isOpen ? stopTime : readTime(offset + END));
      const peer = records[offset + PEER];
      const callName = names[records[offset + NAME]] ?? "request";
      const epochName =
        recordType === EPOCH && `${EPOCHS[records[offset + NAME]]}${peer < 0 ? "" : ` on rank ${peer}`}`;
      const name = epochName || (recordType === AWAIT ? `await ${callName}` : callName);
      spans.push([recordType, this.internString(name), this.internString(site.sourceLocation), start, duration]);
      // The thread's totals include only the waits that have ended.
      if (isOpen && (recordType === WAIT || recordType === AWAIT)) this.addWait(site, rank, duration, 1);
    }
    if (omittedCount === 0) return;
    // The gap extends from the end of the last call before the omitted records to the start of the first call after them.
    const lastStartBeforeGap = readTime(gapOffset - RECORD_LENGTH + START);
    const gapStart = Math.max(
      ...spans.map(([recordType, , , start, duration]) =>
        recordType < AWAIT && start <= lastStartBeforeGap ? start + duration : 0,
      ),
    );
    const gapEnd = Math.min(
      ...spans.map(([recordType, , , start]) => (recordType < AWAIT && start >= gapStart ? start : stopTime)),
    );
    const label = this.internString(`${omittedCount} events omitted`);
    spans.push([GAP, label, this.internString(""), gapStart, computeDuration(gapStart, gapEnd)]);
  }
}

export function buildTimeline(processTraces: readonly ProcessTrace[]): Timeline {
  // The processes of one host share a monotonic clock, so all of them use the wall-clock offset of the first.
  const getHostOffset = ({ host }: ProcessTrace): number =>
    (processTraces.find((trace) => trace.host === host) as ProcessTrace).wallClockOffset -
    processTraces[0].wallClockOffset;
  const entries = processTraces
    .flatMap((processTrace) =>
      processTrace.threads.map((thread) => ({
        processTrace,
        thread,
        offset: getHostOffset(processTrace) + thread.clockOffset,
      })),
    )
    .sort((a, b) => a.thread.rank - b.thread.rank || +b.thread.isRankMain - +a.thread.isRankMain);
  const timeOrigin = Math.min(...entries.map(({ thread, offset }) => (thread.records[START] ?? Infinity) + offset));
  const builder = new TimelineBuilder();
  for (const { processTrace, thread, offset } of entries) {
    const stopTime = convertToMicroseconds(processTrace.stopTime + getHostOffset(processTrace) - timeOrigin);
    builder.addTrack(thread, processTrace.sites, offset - timeOrigin, stopTime);
    builder.addTotals(thread, processTrace.sites);
  }
  const { tracks, stringIndices, flowEndpoints, traffic, waits } = builder;
  const getTotalTime = ({ timeByRank }: WaitSummary): number =>
    Object.values(timeByRank).reduce((sum, time) => sum + time);
  return {
    duration: tracks
      .flatMap(({ spans }) => spans)
      .reduce((end, [, , , start, duration]) => Math.max(end, start + duration), 0),
    strings: [...stringIndices.keys()],
    tracks,
    flows: matchFlowEndpoints(flowEndpoints),
    traffic: [...traffic.values()],
    waits: [...waits.values()].sort((a, b) => getTotalTime(b) - getTotalTime(a)),
  };
}
