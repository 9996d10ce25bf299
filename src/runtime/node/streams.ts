// A thread's standard output and error.

import { writeSync } from "node:fs";
import { getEnvironmentData, isMainThread, setEnvironmentData } from "node:worker_threads";
import { sleepMs } from "#platform";
import { ByteRing } from "../../core/byte-ring.ts";
import type { OutputDescriptor } from "../protocol.ts";

const WRITE_LOCK_KEY = "mpi4ts.writeLock";

/** Serializes the writes of a process's threads to its file descriptors. Workers inherit it from the main thread. */
const writeLock =
  (getEnvironmentData(WRITE_LOCK_KEY) as Int32Array | undefined) ?? new Int32Array(new SharedArrayBuffer(4));
setEnvironmentData(WRITE_LOCK_KEY, writeLock);
let holdsWriteLock = false;
let areMainStreamsLocked = false;

/** Reentrant, because a stream starts its next write from the callback of the previous one. */
function withWriteLock(write: () => void): void {
  if (holdsWriteLock) {
    write();
    return;
  }
  while (Atomics.exchange(writeLock, 0, 1) !== 0) Atomics.wait(writeLock, 0, 1);
  holdsWriteLock = true;
  try {
    write();
  } finally {
    holdsWriteLock = false;
    Atomics.store(writeLock, 0, 0);
    Atomics.notify(writeLock, 0, 1);
  }
}

/**
 * Node queues what a full pipe does not accept, and a thread's write would overtake that queue. It cannot be drained
 * synchronously, so a main thread that may start threads must block from its first write. A host of `launch` must not.
 */
export function setMainStreamsBlocking(isBlocking: boolean): void {
  // Terminals, files and the pipes of Windows always block.
  if (!isMainThread || areMainStreamsLocked || process.platform === "win32") return;
  for (const stream of [process.stdout, process.stderr]) {
    const { _handle: handle } = stream as { _handle?: { setBlocking?(isBlocking: boolean): void } };
    if (!stream.isTTY) handle?.setBlocking?.(isBlocking);
  }
}

/** Called before a thread starts that writes to the file descriptors. Does nothing on a worker. */
export function lockMainStreams(): void {
  if (!isMainThread || areMainStreamsLocked) return;
  setMainStreamsBlocking(true);
  areMainStreamsLocked = true;
  for (const stream of [process.stdout, process.stderr]) {
    const { _write: write, _writev: writev } = stream;
    stream._write = (...args) => withWriteLock(() => write.apply(stream, args));
    if (writev) stream._writev = (...args) => withWriteLock(() => writev.apply(stream, args));
  }
}

function writeFully(fileDescriptor: number, data: Uint8Array): void {
  for (let offset = 0; offset < data.length;) {
    try {
      offset += writeSync(fileDescriptor, data, offset);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EAGAIN") throw error;
      sleepMs(1);
    }
  }
}

function encodeChunk(chunk: Uint8Array | string, encoding: BufferEncoding): Uint8Array {
  return typeof chunk === "string" ? Buffer.from(chunk, encoding) : chunk;
}

/**
 * Makes writes to stdout and stderr synchronous: to the ring of `output`, or else directly to the file descriptors. A
 * supervisor does not use the write lock, so that a thread that is blocked on a full pipe cannot delay a failure.
 */
export function redirectOutput(output: OutputDescriptor | undefined, usesWriteLock = true): void {
  const ring = output && new ByteRing(output.ring);
  for (const [index, stream] of [process.stdout, process.stderr].entries()) {
    const writeBytes = (data: Uint8Array, isText: boolean): void => {
      if (ring) ring.write(output.stream + index, data, isText);
      else if (usesWriteLock) withWriteLock(() => writeFully(1 + index, data));
      else writeFully(1 + index, data);
    };
    stream._write = (chunk: Uint8Array | string, encoding, callback) => {
      writeBytes(encodeChunk(chunk, encoding), typeof chunk === "string");
      callback();
    };
    // The writes between `cork` and `uncork` become one write.
    stream._writev = (entries, callback) => {
      writeBytes(Buffer.concat(entries.map(({ chunk, encoding }) => encodeChunk(chunk, encoding))), true);
      callback();
    };
    const terminal = output?.terminals[index];
    if (terminal)
      Object.assign(stream, { isTTY: true, columns: terminal.columns, getColorDepth: () => terminal.colorDepth });
  }
}
