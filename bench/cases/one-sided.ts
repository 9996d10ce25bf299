// One-sided cases: rank 0 repeats an operation and a flush inside one passive-target epoch on rank 1.
import { Layout, type Numbers, type Win, world } from "mpi4ts";
import { type Loop, restrictToRankZero, runCase } from "../harness/measure.ts";
import { type Buffers, getBuffers } from "./buffers.ts";
import { getDoubleCount, KiB, MAX_BYTES, MiB } from "./payloads.ts";
import { runSynchronizationCases } from "./synchronization.ts";

const MATRIX_ROWS = 1024;
const MATRIX_COLUMNS = 100;

export function wrapInPassiveEpoch<A extends Numbers>(win: Win<A>, loop: Loop): Loop {
  return restrictToRankZero((iterations) => {
    win.lock(1, "shared");
    loop(iterations);
    win.unlock(1);
  });
}

function createPutLoop(win: Win<Float64Array>, { src }: Buffers): Loop {
  return wrapInPassiveEpoch(win, (iterations) => {
    for (let i = 0; i < iterations; i++) {
      win.put(src, 1, 0);
      win.flush(1);
    }
  });
}

/** Puts a column of a row-major matrix into the same column at the target. */
function createPutStridedLoop(win: Win<Float64Array>, { src }: Buffers): Loop {
  const layout = Layout.strided({ count: MATRIX_ROWS, stride: MATRIX_COLUMNS });
  const column = layout.of(src);
  return wrapInPassiveEpoch(win, (iterations) => {
    for (let i = 0; i < iterations; i++) {
      win.put(column, 1, 0, layout);
      win.flush(1);
    }
  });
}

function createGetLoop(win: Win<Float64Array>, { dst }: Buffers): Loop {
  return wrapInPassiveEpoch(win, (iterations) => {
    for (let i = 0; i < iterations; i++) {
      win.get(dst, 1, 0);
      win.flush(1);
    }
  });
}

function createAccumulateLoop(win: Win<Float64Array>, { src }: Buffers): Loop {
  return wrapInPassiveEpoch(win, (iterations) => {
    for (let i = 0; i < iterations; i++) {
      win.accumulate(src, 1, 0, "sum");
      win.flush(1);
    }
  });
}

function createFetchAddLoop(win: Win<Int32Array>): Loop {
  return wrapInPassiveEpoch(win, (iterations) => {
    for (let i = 0; i < iterations; i++) {
      win.fetchAndOp(1, 1, 0, "sum");
      win.flush(1);
    }
  });
}

function createCompareSwapLoop(win: Win<Int32Array>): Loop {
  return wrapInPassiveEpoch(win, (iterations) => {
    for (let i = 0; i < iterations; i++) {
      win.compareAndSwap(0, 1, 1, 0);
      win.flush(1);
    }
  });
}

export function runOneSidedCases(): void {
  using win: Win<Float64Array> = world.allocateWindow(Float64Array, getDoubleCount(MAX_BYTES));
  using integerWin: Win<Int32Array> = world.allocateWindow(Int32Array, 16);
  // The kernel maps all unwritten pages to one zero page, which would make reads unrealistically fast.
  win.local.fill(0);
  world.barrier();
  for (const bytes of [8, KiB, 64 * KiB, 4 * MiB]) runCase("put", bytes, createPutLoop(win, getBuffers(bytes)));
  runCase("put-strided", MATRIX_ROWS * 8, createPutStridedLoop(win, getBuffers(MATRIX_ROWS * MATRIX_COLUMNS * 8)));
  for (const bytes of [8, 64 * KiB]) runCase("get", bytes, createGetLoop(win, getBuffers(bytes)));
  for (const bytes of [8, KiB, 64 * KiB]) runCase("accumulate", bytes, createAccumulateLoop(win, getBuffers(bytes)));
  runCase("fetch-add", 4, createFetchAddLoop(integerWin));
  runCase("compare-swap", 4, createCompareSwapLoop(integerWin));
  runSynchronizationCases(win);
}
