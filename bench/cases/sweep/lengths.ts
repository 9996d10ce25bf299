// The sweep's `lengths` section: every data-movement call over a range of lengths, with `alloc` and non-shared arrays.
import { alloc, free, type Numbers, world } from "mpi4ts";
import { formatTime } from "../../harness/table.ts";
import { CALLS, createOperands } from "./calls.ts";
import { createLoop, measureNanoseconds, printOnRankZero } from "./measure.ts";

/** In doubles: odd lengths, and both sides of the library's thresholds. The filter bounds the total memory. */
const LENGTHS = [0, 1, 5, 9, 33, 62, 63, 255, 1024, 1025, 2048, 2049, 4095, 4097, 32_769, 524_289, 8_388_608].filter(
  (length) => length * world.size <= 1 << 24,
);
const MAX_LENGTH = Math.max(...LENGTHS);

/** Appends "!" to a time that is more than twice the previous length's time, scaled by the ratio of the lengths. */
function formatCells(times: readonly number[]): string[] {
  return times.map((time, index) => {
    const growth = Math.max(1, LENGTHS[index] / Math.max(1, LENGTHS[index - 1] ?? Infinity));
    return formatTime(time) + (time > 2 * growth * times[index - 1] ? "!" : " ");
  });
}

export async function sweepLengths(filter: string): Promise<void> {
  using win = world.allocateWindow<Numbers>(Float64Array, MAX_LENGTH);
  using _ = win.lockAll();
  const allocArrays = [0, 1].map(() => alloc(Float64Array, MAX_LENGTH + 1));
  const nonSharedArrays = [0, 1].map(() => new Float64Array(MAX_LENGTH + 1));
  const rows: string[][] = [];
  for (const [name, call] of Object.entries(CALLS).filter(([key]) => key.includes(filter))) {
    for (const [mode, [a, b]] of Object.entries({ alloc: allocArrays, "non-shared": nonSharedArrays })) {
      const times: number[] = [];
      for (const length of LENGTHS) {
        // `b` is offset by one element, so that it is not aligned to a cache line.
        const operands = createOperands(a.subarray(0, length), b.subarray(1, length + 1), win);
        times.push(
          await measureNanoseconds(
            createLoop(() => call(operands)),
            length < 1 << 16 ? 12 : 3,
          ),
        );
      }
      rows.push([name, mode, ...formatCells(times)]);
    }
  }
  printOnRankZero(
    "Nanoseconds by length in doubles",
    ["call", "arrays", ...LENGTHS.map((length) => `${length} `)],
    rows,
    2,
  );
  for (const array of allocArrays) free(array);
}
