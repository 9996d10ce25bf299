// The cost of blocking: the CPU usage of a blocked rank, and a writer's latency on a lock that readers contend for.
import { now, type Win, world } from "mpi4ts";
import { runCustomCase } from "../harness/measure.ts";
import { getMedian } from "../harness/statistics.ts";

const QUIESCE_SECONDS = 0.2;
const READER_COUNT = 3;
const READER_HOLD_SECONDS = 0.001;
const WRITER_ATTEMPTS = 21;
const WRITER_PAUSE_SECONDS = 0.005;

const sleepWord = new Int32Array(new SharedArrayBuffer(4));

function sleepSeconds(seconds: number): void {
  Atomics.wait(sleepWord, 0, 0, seconds * 1000);
}

/** Returns CPU seconds per second of waiting. `cpuUsage` covers the whole process, so this is an upper bound. */
function measureIdleCpu(): number {
  // Background compilation and garbage collection from earlier cases must finish first, or they would be counted.
  sleepSeconds(QUIESCE_SECONDS);
  world.barrier();
  const start = now();
  const initialUsage = process.cpuUsage();
  if (world.rank === 1) sleepSeconds(1);
  world.sendrecv(new Int32Array(1), 1 - world.rank, new Int32Array(1), 1 - world.rank);
  const { user, system } = process.cpuUsage(initialUsage);
  return (user + system) / 1e6 / (now() - start);
}

function reacquireSharedLockUntilStopped(win: Win<Int32Array>): void {
  const stopFlag = new Int32Array(1);
  while (stopFlag[0] === 0) {
    using _ = win.lock(0, "shared");
    win.get(stopFlag, 0, 0);
    sleepSeconds(READER_HOLD_SECONDS);
  }
}

function timeExclusiveLock(win: Win<Int32Array>): number {
  sleepSeconds(WRITER_PAUSE_SECONDS);
  const start = now();
  using _ = win.lock(0, "exclusive");
  return now() - start;
}

/** Returns rank 0's median time to acquire an exclusive lock while three ranks hold shared locks for 1 ms each. */
function measureContendedLock(): number {
  using win: Win<Int32Array> = world.allocateWindow(Int32Array, 1);
  if (world.rank !== 0) {
    if (world.rank <= READER_COUNT) reacquireSharedLockUntilStopped(win);
    return 0;
  }
  const delays = Array.from({ length: WRITER_ATTEMPTS }, () => timeExclusiveLock(win));
  using _ = win.lock(0, "exclusive");
  win.put(1, 0, 0);
  return getMedian(delays);
}

export function runBlockingCases(): void {
  if (world.size === 2) runCustomCase("idle-cpu", 0, measureIdleCpu);
  if (world.size > READER_COUNT) runCustomCase("lock-contended", 0, measureContendedLock);
}
