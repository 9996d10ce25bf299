// The time that one core takes to copy each large payload once, as a reference for the cases that copy it.
import { type Loop, restrictToRankZero, runCase } from "../harness/measure.ts";
import { KiB, MiB } from "./payloads.ts";

/** Between non-shared arrays, `TypedArray.prototype.set` calls libc's copy routine. */
function createMemcpyLoop(bytes: number): Loop {
  const src = new Uint8Array(bytes).fill(1);
  const dst = new Uint8Array(bytes);
  return restrictToRankZero((iterations) => {
    for (let i = 0; i < iterations; i++) dst.set(src);
  });
}

export function runMemcpyCases(): void {
  for (const bytes of [64 * KiB, MiB, 4 * MiB]) runCase("memcpy", bytes, createMemcpyLoop(bytes));
}
