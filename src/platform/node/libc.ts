// The libc functions that Node lacks, called through koffi. Without koffi, every caller has a slower fallback.

import type * as Koffi from "koffi";
import { loadPackage } from "./loading.ts";
import { withTerminationDeferred } from "./termination-guard.ts";
import { getThreadSingleton } from "./thread-state.ts";

const MADV_DONTNEED = 4;
const MADV_HUGEPAGE = 14;

interface Libc {
  readonly pageBytes: number;
  readonly yield: () => number;
  readonly madvise: (address: bigint, bytes: number, advice: number) => number;
  readonly exit: (code: number) => void;
  readonly copyToAddress: (to: number, from: ArrayBufferView, bytes: number) => void;
  readonly copyFromAddress: (to: ArrayBufferView, from: number, bytes: number) => void;
  readonly copyBetweenViews: (to: ArrayBufferView, from: ArrayBufferView, bytes: number) => void;
  readonly getAddress: (array: Uint8Array) => bigint;
  readonly createView: (address: bigint, bytes: number) => ArrayBuffer;
}

let cachedLibc: Libc | null | undefined;

function loadLibc(): Libc | null {
  try {
    const koffi = loadPackage<typeof Koffi>("koffi");
    const library = koffi.load(null as never);
    return {
      pageBytes: library.func("int getpagesize()")(),
      yield: library.func("int sched_yield()"),
      madvise: library.func("int madvise(uintptr_t address, size_t bytes, int advice)"),
      exit: library.func("void _exit(int code)"),
      copyToAddress: library.func("void memmove(intptr_t to, const void *from, size_t bytes)"),
      copyFromAddress: library.func("void memmove(void *to, intptr_t from, size_t bytes)"),
      copyBetweenViews: library.func("void memmove(void *to, const void *from, size_t bytes)"),
      getAddress: koffi.address,
      createView: koffi.view,
    };
  } catch {
    return null;
  }
}

function getLibc(): Libc | null {
  if (cachedLibc === undefined) cachedLibc = getThreadSingleton("libc", () => withTerminationDeferred(loadLibc));
  return cachedLibc;
}

/** Calls `sched_yield`. Returns false if it is unavailable. */
export function yieldCore(): boolean {
  return getLibc()?.yield() === 0;
}

/** Ends the process from any thread. `process.exit` would wait for threads that are stuck in a system call. */
export function exitImmediately(code: number): void {
  getLibc()?.exit(code);
  process.kill(process.pid, "SIGKILL");
}

/** Returns the native address of `buffer`, which must not be empty, or undefined without koffi. */
export function getBufferAddress(buffer: ArrayBufferLike): bigint | undefined {
  return getLibc()?.getAddress(new Uint8Array(buffer, 0, 1));
}

/** Copies between the starts of arrays and byte offsets in one buffer. It checks no bounds. */
export interface ByteCopier {
  copy(to: ArrayBufferView, from: ArrayBufferView, bytes: number): void;
  write(offset: number, from: ArrayBufferView, bytes: number): void;
  read(to: ArrayBufferView, offset: number, bytes: number): void;
}

export function createByteCopier(buffer: ArrayBufferLike): ByteCopier | undefined {
  const libc = getLibc();
  if (!libc) return undefined;
  const { copyToAddress, copyFromAddress, copyBetweenViews } = libc;
  const base = Number(getBufferAddress(buffer));
  return {
    copy: (to, from, bytes) => copyBetweenViews(to, from, bytes),
    write: (offset, from, bytes) => copyToAddress(base + offset, from, bytes),
    read: (to, offset, bytes) => copyFromAddress(to, base + offset, bytes),
  };
}

/** Whether `createExternalBuffer` is available. */
export function canMapMemory(): boolean {
  return getLibc() !== null;
}

/** Returns a non-shared ArrayBuffer over the native memory at `address`. It does not keep that memory alive. */
export function createExternalBuffer(address: bigint, bytes: number): ArrayBuffer {
  if (bytes === 0) return new ArrayBuffer(0);
  return withTerminationDeferred(() => (getLibc() as Libc).createView(address, bytes));
}

/** Returns a non-shared ArrayBuffer that aliases a range of `buffer`, or undefined without koffi. */
export function createUnsharedView(buffer: ArrayBufferLike, start: number, bytes: number): ArrayBuffer | undefined {
  const base = getBufferAddress(buffer);
  return base === undefined ? undefined : createExternalBuffer(base + BigInt(start), bytes);
}

/** Calls glibc's `mallopt`. Returns false if it fails or is unavailable. */
export function setMallocOption(option: number, value: number): boolean {
  try {
    return withTerminationDeferred(() => {
      const library = loadPackage<typeof Koffi>("koffi").load(null as never);
      return library.func("int mallopt(int option, int value)")(option, value) === 1;
    });
  } catch {
    return false;
  }
}

const sleepWord = new Int32Array(new SharedArrayBuffer(4));

export function sleepMs(milliseconds: number): void {
  Atomics.wait(sleepWord, 0, 0, milliseconds);
}

/** Pauses between attempts to acquire a spinlock, whose holder may have been descheduled. */
export function backOff(attempts: number): void {
  if (!yieldCore() && attempts > 100) sleepMs(0.02);
}

/** Calls `madvise` on the complete pages in a byte range, and returns their bounds, which are equal on failure. */
function advisePages(buffer: ArrayBufferLike, start: number, end: number, advice: number): [number, number] {
  const libc = process.platform === "linux" ? getLibc() : null;
  if (!libc) return [start, start];
  const { pageBytes } = libc;
  const base = getBufferAddress(buffer) as bigint;
  const misalignment = Number(base % BigInt(pageBytes));
  const first = Math.ceil((start + misalignment) / pageBytes) * pageBytes - misalignment;
  const last = Math.floor((end + misalignment) / pageBytes) * pageBytes - misalignment;
  return first < last && libc.madvise(base + BigInt(first), last - first, advice) === 0
    ? [first, last]
    : [start, start];
}

/** The size from which `madvise` saves more time than the system call costs. */
export const MIN_MADVISE_BYTES = 2 << 20;

export function preferHugePages(buffer: ArrayBufferLike, start: number, bytes: number): void {
  advisePages(buffer, start, start + bytes, MADV_HUGEPAGE);
}

/** Returns the complete pages of `buffer` to the operating system, where possible. Their contents become zero. */
export function releasePages(buffer: ArrayBufferLike): void {
  if (buffer.byteLength !== 0) advisePages(buffer, 0, buffer.byteLength, MADV_DONTNEED);
}

const ZEROS = new Uint8Array(16 << 10);

/** Writes only to the chunks that are not zero, because a write would make an untouched page resident. */
function fillWithZeros(buffer: ArrayBufferLike, start: number, end: number): void {
  for (let offset = start; offset < end; offset += ZEROS.length) {
    const chunk = Buffer.from(buffer, offset, Math.min(ZEROS.length, end - offset));
    // With a number as its argument, `fill` writes shared memory one element at a time.
    if (chunk.compare(ZEROS, 0, chunk.length) !== 0) chunk.fill(ZEROS);
  }
}

/** Zeroes a byte range. The pages of a large range are returned to the operating system where possible. */
export function zeroMemory(buffer: ArrayBufferLike, start: number, bytes: number): void {
  const [first, last] =
    bytes < MIN_MADVISE_BYTES ? [start, start] : advisePages(buffer, start, start + bytes, MADV_DONTNEED);
  fillWithZeros(buffer, start, first);
  fillWithZeros(buffer, last, start + bytes);
}
