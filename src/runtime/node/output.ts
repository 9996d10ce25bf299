// The supervisor's side of the output: copies the threads' writes from the ring to the process's streams, in order.

import { ByteRing } from "../../core/byte-ring.ts";
import type { OutputDescriptor } from "../protocol.ts";
import { LineTagger } from "./line-tagger.ts";
import { getSinkStream, hasFileDescriptors, STDERR, STDOUT, writeToSink } from "./sinks.ts";

const SINKS = [STDOUT, STDERR];

/** V8 is slow to collect shared memory, so a host that runs many jobs reuses its rings. */
const freeRings: ByteRing[] = [];
let mayHaveQueuedOutput = false;

export function waitForDrain(sink: NodeJS.WriteStream): Promise<void> {
  return new Promise((resolve) => sink.write("", () => resolve()));
}

/** Resolves once the streams have written what they have queued so far. Returns undefined if that is nothing. */
function waitForQueuedWrites(): Promise<unknown> | undefined {
  const streams = SINKS.map(getSinkStream).filter((stream) => stream.writableLength !== 0);
  return streams.length === 0 ? undefined : Promise.all(streams.map(waitForDrain));
}

/**
 * Resolves once the output that jobs have flushed has left the process, so that the host cannot lose it by exiting, or
 * accumulate it by running more jobs. Returns undefined if there is nothing to wait for.
 */
export function waitForFlushedOutput(): Promise<unknown> | undefined {
  if (!mayHaveQueuedOutput) return undefined;
  // The parent of a worker need not ever read its streams.
  const drained = hasFileDescriptors() ? waitForQueuedWrites() : undefined;
  mayHaveQueuedOutput = drained !== undefined;
  return drained;
}

export class Output {
  private readonly ring = freeRings.pop() ?? new ByteRing();
  private readonly tagger: LineTagger | undefined;
  /** Each thread has two consecutive stream ids, one per sink. */
  private streamCount = 0;
  /**
   * The chunks of a string whose end is not in the ring yet. A string is forwarded whole, so that the output of the
   * host or of another job cannot split it. Binary data, which has no maximum length, is forwarded as it arrives.
   */
  private heldChunks: Uint8Array[] = [];
  private heldStreamId = 0;
  private batch: Uint8Array[] = [];
  private batchSink = STDOUT;
  private isClosed = false;

  constructor(isTagged: boolean) {
    this.tagger = isTagged ? new LineTagger((sink, data) => this.appendToBatch(sink, data)) : undefined;
    void this.forwardOutput();
  }

  registerThread(rank: number): OutputDescriptor {
    const stream = this.streamCount;
    this.streamCount += SINKS.length;
    for (const sink of SINKS) this.tagger?.addStream(rank, sink);
    const terminals = SINKS.map(getSinkStream).map((sink) =>
      sink.isTTY ? { columns: sink.columns, colorDepth: sink.getColorDepth() } : undefined,
    );
    return { ring: this.ring.buffer, stream, terminals };
  }

  private async forwardOutput(): Promise<void> {
    while (!this.isClosed) {
      this.readChunks();
      await waitForQueuedWrites();
      // Yields to the event loop, so that continuous output does not starve timers and signal handlers.
      await new Promise(setImmediate);
      if (!this.isClosed) await this.ring.waitForData();
    }
  }

  private readChunks(): void {
    this.ring.read((streamId, chunk, hasMore) => {
      if (this.heldChunks.length !== 0 && (!hasMore || streamId !== this.heldStreamId)) this.forwardHeldChunks();
      if (hasMore) {
        this.heldStreamId = streamId;
        this.heldChunks.push(chunk);
      } else {
        this.forwardChunk(streamId, chunk);
      }
    });
    this.flushBatch();
    this.tagger?.schedulePrompts(() => this.flushBatch());
  }

  private forwardHeldChunks(): void {
    for (const chunk of this.heldChunks) this.forwardChunk(this.heldStreamId, chunk);
    this.heldChunks = [];
  }

  private forwardChunk(streamId: number, chunk: Uint8Array): void {
    if (this.tagger) this.tagger.appendChunk(streamId, chunk);
    else this.appendToBatch(streamId % SINKS.length, chunk);
  }

  private appendToBatch(sink: number, data: Uint8Array): void {
    if (sink !== this.batchSink) this.flushBatch();
    this.batchSink = sink;
    this.batch.push(data);
  }

  private flushBatch(): void {
    if (this.batch.length === 0) return;
    const data = Buffer.concat(this.batch);
    this.batch = [];
    mayHaveQueuedOutput = true;
    writeToSink(this.batchSink, data);
  }

  allowPrompts(): void {
    if (this.tagger) this.tagger.showsPrompts = true;
    this.readChunks();
  }

  /** Makes the ring available to another job. Call it after `close`, and only if every thread has exited. */
  recycle(): void {
    this.ring.resetWriterLock();
    freeRings.push(this.ring);
  }

  /** Passes the data of every write that has returned to the process's streams, which may queue it. */
  flushAll(): void {
    this.readChunks();
    this.tagger?.emitIncompleteLines();
    this.flushBatch();
  }

  /** Writes all that is left, once no thread writes any more. */
  close(): void {
    this.isClosed = true;
    this.ring.wakeReader();
    this.readChunks();
    // A thread was terminated in the middle of a write.
    this.forwardHeldChunks();
    this.flushAll();
  }
}
