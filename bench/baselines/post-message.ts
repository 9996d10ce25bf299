// The postMessage baseline: a ping-pong of a small object between two worker threads. The ports are polled, which is
// faster than message events. Usage: node post-message.ts [SUBSTRING]
import {
  isMainThread,
  MessageChannel,
  type MessagePort,
  receiveMessageOnPort,
  Worker,
  workerData,
} from "node:worker_threads";
import { SMALL_OBJECT } from "../cases/payloads.ts";
import { formatCaseName, printCaseTime } from "../harness/case-format.ts";
import { measureSecondsPerIteration } from "../harness/timing.ts";

function pollForMessage(port: MessagePort): unknown {
  for (;;) {
    const received = receiveMessageOnPort(port);
    if (received) return received.message;
  }
}

function timeRoundTrips(port: MessagePort, iterations: number): number {
  const start = performance.now();
  for (let i = 0; i < iterations; i++) {
    port.postMessage(SMALL_OBJECT);
    pollForMessage(port);
  }
  return (performance.now() - start) / 1000;
}

function runClient(filter: string): void {
  const name = formatCaseName("object-pingpong", 0, 2);
  if (!name.includes(filter)) return;
  const { port1, port2 } = new MessageChannel();
  new Worker(new URL(import.meta.url), { workerData: port2, transferList: [port2] });
  timeRoundTrips(port1, 1);
  printCaseTime(name, measureSecondsPerIteration((iterations) => timeRoundTrips(port1, iterations)) / 2);
  port1.postMessage(null);
}

function runEchoServer(port: MessagePort): void {
  while (pollForMessage(port) !== null) port.postMessage(SMALL_OBJECT);
}

if (isMainThread) runClient(process.argv[2] ?? "");
else runEchoServer(workerData);
