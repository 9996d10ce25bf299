// Each syntactic form of an element access. In every case, element 5 is the target of a pending put.
import { world } from "mpi4ts";
import { CONFLICT, defineCase, rank, useValue } from "./test-case.ts";

export { runCase as default } from "./test-case.ts";

/** `access` receives the window's memory, and the index 5 in the erroneous variant or 4 in the corrected one. */
function withPendingPut(access) {
  return async (hasError) => {
    const win = world.allocateWindow(Float64Array, 600);
    win.fence();
    win.put(1, rank, 5); // !*
    await access(win.local, hasError ? 5 : 4);
    win.fence();
  };
}

const defineAccessCase = (name, access) => defineCase(name, CONFLICT, 1, withPendingPut(access));

defineAccessCase("withPendingPut: the last iteration of a loop", (a, i) => {
  let sum = 0;
  for (let k = 0; k < i; k++) {
    const next = k + 1;
    sum += a[next]; // !
  }
  return sum;
});

defineAccessCase("withPendingPut: the first iteration of a long loop", (a, i) => {
  for (let k = 11 - i; k <= 500; k += 1) a[k - 1] = k; // !
});

defineAccessCase("withPendingPut: a loop that skips elements", (a, i) => {
  for (let k = 0; k < 10; k++) if (k % 2 === i % 2) a[k] *= 2; // !
});

defineAccessCase("withPendingPut: a loop with a break", (a, i) => {
  for (let k = 0; k < 10; k++) {
    a[k] = 1; // !
    if (k === i) break;
  }
});

defineAccessCase("withPendingPut: a loop that modifies its own limit", (a, i) => {
  for (let k = 0, end = 10; k < end; k++) end = a[k] * 0 + i + 1; // !
});

defineAccessCase("withPendingPut: a loop whose limit is the length of an Array", (a, i) => {
  const list = new Array(i + 2);
  for (let k = 0; k < list.length - 1; k++) a[k] = 1; // !
});

defineAccessCase("withPendingPut: a table of indices", (a, i) => {
  const indices = Int32Array.of(90, i, 7, 300);
  for (let k = 0; k < indices.length; k++) a[indices[k]]++; // !
});

defineAccessCase("withPendingPut: rows that are views", (a, i) => {
  const grid = { rows: [a.subarray(0, 3), a.subarray(3, 6)] };
  for (const row of [0, 1]) useValue(grid.rows[row][i - 3]); // !
});

defineAccessCase("withPendingPut: a view of bytes", (a, i) => {
  new Uint8Array(a.buffer, a.byteOffset)[8 * i + 7] = 1; // !
});

defineAccessCase("withPendingPut: destructuring into an element", (a, i) => {
  [a[0], a[i]] = [1, 2]; // !
});

defineAccessCase("withPendingPut: a value that is awaited", async (a, i) => {
  a[i] = await Promise.resolve(1); // !
});

defineAccessCase("withPendingPut: set", (a, i) => a.set([1, 2], i - 1)); // !

defineAccessCase("withPendingPut: the source of set", (a, i) => new Float64Array(9).set(a.subarray(0, i + 1))); // !

defineAccessCase("withPendingPut: copyWithin", (a, i) => a.copyWithin(100, 0, i + 1)); // !

defineAccessCase("withPendingPut: reduce", (a, i) => a.subarray(0, i + 1).reduce((sum, value) => sum + value)); // !

defineAccessCase("withPendingPut: spread", (a, i) => Math.max(...a.subarray(0, i + 1))); // !

defineAccessCase("withPendingPut: Array.from", (a, i) => Array.from(a.subarray(0, i + 1))); // !

defineAccessCase("withPendingPut: for of with a break", (a, i) => {
  let count = 0;
  for (const _ of a) if (count++ === i) break; // !
});
