// Writes one thread's calls, awaits, epochs, flow endpoints and traffic to its trace buffer.

import { performance } from "node:perf_hooks";
import { CALL_NAMES } from "../interceptors/call-table.ts";
import { type Call, type CallObserver, currentCall } from "../interceptors/calls.ts";
import type { Scope } from "../interceptors/engine.ts";
import { AWAIT, CALL, EPOCH, type TraceBuffer, WAIT } from "./trace-buffer.ts";

export const NO_PEER = -1;

/** Bounds the memory for running totals, because a program may use a new tag for each message. */
const MAX_COUNTED_CHANNELS = 1 << 12;

export class Recorder implements CallObserver {
  private readonly traceBuffer: TraceBuffer;
  // The call in progress. Its start time is an array element, so that storing it allocates no heap number.
  private callRecordOffset = 0;
  private callSite = 0;
  private readonly callStartTime = new Float64Array(1);
  /** The running totals by channel key: at index 0 for sending, and at index 1 for receiving. */
  private readonly channelTotals = [new Map<number, number>(), new Map<number, number>()];
  // Time during which several requests are awaited is counted once.
  private awaitedCount = 0;
  private uncountedAwaitStart = 0;

  constructor(traceBuffer: TraceBuffer) {
    this.traceBuffer = traceBuffer;
  }

  onEnter({ nameIndex, blocks }: Call): void {
    const start = performance.now();
    const { site } = currentCall;
    this.callStartTime[0] = start;
    this.callSite = site;
    this.callRecordOffset = this.traceBuffer.appendRecord(blocks ? WAIT : CALL, nameIndex, site, start, 0, 0);
  }

  onLeave({ nameIndex, blocks }: Call): void {
    const { traceBuffer, callSite } = this;
    const start = this.callStartTime[0];
    const end = performance.now();
    if (!traceBuffer.setEndTime(this.callRecordOffset, start, end))
      traceBuffer.appendRecord(blocks ? WAIT : CALL, nameIndex, callSite, start, end, 0);
    if (blocks) traceBuffer.addWait(callSite, end - start);
  }

  onAwait(callName: string, site: number): () => void {
    const endSpan = this.beginSpan(AWAIT, CALL_NAMES.indexOf(callName), site, NO_PEER);
    if (this.awaitedCount++ === 0) this.uncountedAwaitStart = performance.now();
    return () => {
      const end = endSpan();
      this.traceBuffer.addWait(site, end - this.uncountedAwaitStart);
      this.awaitedCount--;
      this.uncountedAwaitStart = end;
    };
  }

  /** Begins a record that may last for several calls. The returned function ends it and returns the end time. */
  private beginSpan(recordType: number, nameIndex: number, site: number, peer: number): () => number {
    const start = performance.now();
    const offset = this.traceBuffer.appendRecord(recordType, nameIndex, site, start, 0, peer);
    return () => {
      const end = performance.now();
      if (!this.traceBuffer.setEndTime(offset, start, end))
        this.traceBuffer.appendRecord(recordType, nameIndex, site, start, end, peer);
      return end;
    };
  }

  /** Returns the function that ends the epoch. `peer` is a world rank or NO_PEER. */
  beginEpoch(nameIndex: number, peer: number): () => void {
    return this.beginSpan(EPOCH, nameIndex, currentCall.site, peer);
  }

  /** Records one end of `count` flows. A send has the start time of its call, so it never follows its receive. */
  recordFlowEndpoint(recordType: number, channel: number, count: number): void {
    const isReceive = recordType & 1;
    const totals = this.channelTotals[isReceive];
    const previousTotal = totals.get(channel) ?? (totals.size < MAX_COUNTED_CHANNELS ? 0 : undefined);
    if (previousTotal !== undefined) totals.set(channel, previousTotal + count);
    const time = isReceive ? performance.now() : this.callStartTime[0];
    const total = previousTotal === undefined ? 0 : previousTotal + count;
    this.traceBuffer.appendRecord(recordType, channel, count, time, total, 0);
  }

  addBytesSent({ members }: Scope, peer: number, byteCount: number): void {
    this.traceBuffer.arrays.traffic[2 * members[peer]] += byteCount;
  }

  addBytesFetched({ members }: Scope, peer: number, byteCount: number): void {
    this.traceBuffer.arrays.traffic[2 * members[peer] + 1] += byteCount;
  }
}
