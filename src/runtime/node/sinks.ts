// The process's standard output and error, as the supervisor writes to them.

import { fstatSync } from "node:fs";

/** A sink is identified by its file descriptor minus 1. */
export const STDOUT = 0;
export const STDERR = 1;
const NEWLINE = 0x0a;

let isSameFile: boolean | undefined;
/** For each file index, whether the last byte written was not a newline. */
const hasOpenLine = [false, false];

export function getSinkStream(sink: number): NodeJS.WriteStream {
  return sink === STDOUT ? process.stdout : process.stderr;
}

/** False on a worker, whose streams are read by its parent thread. */
export function hasFileDescriptors(): boolean {
  return process.stdout.fd !== undefined;
}

function compareFiles(): boolean {
  if (!hasFileDescriptors()) return false;
  const [stdout, stderr] = [1, 2].map((fileDescriptor) => fstatSync(fileDescriptor, { bigint: true }));
  return stdout.ino !== 0n && stdout.ino === stderr.ino && stdout.dev === stderr.dev;
}

/** Returns `sink`, or STDOUT if both sinks are the same file, as on a terminal or after `2>&1`. */
export function getFileIndex(sink: number): number {
  isSameFile ??= compareFiles();
  return isSameFile ? STDOUT : sink;
}

/**
 * Each of Node's streams queues what a full pipe does not accept. If both are the same file, `data` is therefore
 * written to the stream that has a queue, which it could otherwise overtake.
 */
export function writeToSink(sink: number, data: Uint8Array): void {
  const otherStream = getSinkStream(1 - sink);
  const followsOther = getFileIndex(STDERR) === STDOUT && otherStream.writableLength !== 0;
  (followsOther ? otherStream : getSinkStream(sink)).write(data);
  hasOpenLine[getFileIndex(sink)] = data[data.length - 1] !== NEWLINE;
}

/** Writes `text` to standard error, after the ranks' output and on a new line. */
export function writeReport(text: string): void {
  writeToSink(STDERR, Buffer.from(hasOpenLine[getFileIndex(STDERR)] ? `\n${text}` : text));
}
