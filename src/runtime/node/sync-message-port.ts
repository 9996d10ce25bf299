// A message port that a thread can poll or block on without its event loop.

import { type MessagePort, receiveMessageOnPort } from "node:worker_threads";
import type { PortDescriptor } from "../protocol.ts";

const COUNTER_SPACING_WORDS = 32;

/** One end of the channel. Shared memory holds the number of messages sent in each direction. */
export class SyncMessagePort<Out, In> {
  private readonly counts: Int32Array;
  private readonly incomingIndex: number;
  private receivedCount = 0;
  readonly port: MessagePort;

  constructor(port: MessagePort, remoteCounts?: SharedArrayBuffer) {
    this.port = port;
    this.counts = new Int32Array(remoteCounts ?? new SharedArrayBuffer(8 * COUNTER_SPACING_WORDS));
    this.incomingIndex = remoteCounts ? COUNTER_SPACING_WORDS : 0;
  }

  static fromDescriptor<Out, In>({ port, counts }: PortDescriptor): SyncMessagePort<Out, In> {
    return new SyncMessagePort(port, counts);
  }

  getRemoteDescriptor(port: MessagePort): PortDescriptor {
    return { port, counts: this.counts.buffer as SharedArrayBuffer };
  }

  send(message: Out, transfer: MessagePort[] = []): void {
    this.port.postMessage(message, transfer);
    Atomics.add(this.counts, COUNTER_SPACING_WORDS - this.incomingIndex, 1);
    Atomics.notify(this.counts, COUNTER_SPACING_WORDS - this.incomingIndex);
  }

  /** The sender increments the count after it posts, so `receivedCount` can briefly exceed the count. */
  private get hasMessage(): boolean {
    return ((Atomics.load(this.counts, this.incomingIndex) - this.receivedCount) | 0) > 0;
  }

  tryReceive(): In | undefined {
    if (!this.hasMessage) return undefined;
    this.receivedCount++;
    return receiveMessageOnPort(this.port)?.message;
  }

  receiveBlocking(): In {
    while (!this.hasMessage) Atomics.wait(this.counts, this.incomingIndex, this.receivedCount | 0);
    return this.tryReceive() as In;
  }

  listen(listener: (message: In) => void): void {
    this.port.on("message", (message: In) => {
      this.receivedCount++;
      listener(message);
    });
  }
}
