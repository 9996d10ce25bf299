// Rank 0's standard input. The supervisor reads it only when the rank requests data, so that a job can run in the
// background or in a shell loop. A worker's own `stdin` would keep the rank alive after it has stopped reading.

import { Readable } from "node:stream";
import { MessageChannel, type MessagePort } from "node:worker_threads";

/** Replaces `process.stdin` on the rank. The first read calls `connect` with the supervisor's end of the channel. */
export function replaceStdin(connect: (port: MessagePort) => void): void {
  const { port1: rankPort, port2: supervisorPort } = new MessageChannel();
  let isConnected = false;
  let isReadPending = false;
  const stdin = new Readable({
    read() {
      if (!isConnected) connect(supervisorPort);
      isConnected = true;
      isReadPending = true;
      rankPort.postMessage(undefined); // Requests one chunk.
      // The port keeps the thread alive only while the program is consuming the stream.
      if (stdin.readableFlowing !== false || stdin.listenerCount("readable") > 0) rankPort.ref();
    },
  });
  rankPort.on("message", (chunk: Uint8Array | null) => {
    isReadPending = false;
    rankPort.unref();
    stdin.push(chunk);
  });
  rankPort.unref();
  stdin.on("pause", () => rankPort.unref()).on("close", () => rankPort.close());
  stdin.on("resume", () => isReadPending && stdin.readableFlowing && rankPort.ref());
  Object.defineProperty(process, "stdin", { value: Object.assign(stdin, { fd: 0 }) });
}

/** Runs on the supervisor: answers each request on `port` with one chunk, or with null at the end of the input. */
export function serveStdin(port: MessagePort, onError: (error: unknown) => void): void {
  const chunks = process.stdin[Symbol.asyncIterator]();
  port.on("message", () => chunks.next().then(({ value }) => port.postMessage(value ?? null), onError));
}
