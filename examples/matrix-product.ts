// Multiplies two matrices that are distributed over the ranks, and compares the product with its closed form.
import { parseArgs } from "node:util";
import { world } from "mpi4ts";
import { GlobalArray } from "mpi4ts/tools";
import { parseOptions, parsePositiveInteger } from "./lib/options.ts";
import { type Matrix, multiplyMatrices } from "./matrix-product/multiply.ts";

const n = parseOptions("matrix-product.ts [--size N]", () =>
  parsePositiveInteger("size", parseArgs({ options: { size: { type: "string", default: "512" } } }).values.size),
);

/** Returns the values of `getEntry` for the rows of the matrix that this rank owns. */
function computeLocalBlock({ owned }: Matrix, getEntry: (row: number, column: number) => number): Float64Array {
  return owned.data.map((_, index) => getEntry(owned.start[0] + Math.floor(index / n), index % n));
}

using a = new GlobalArray(world, Float64Array, [n, n]);
using b = new GlobalArray(world, Float64Array, [n, n]);
using c = new GlobalArray(world, Float64Array, [n, n]);
a.owned.data.set(computeLocalBlock(a, (i, k) => i + k));
b.owned.data.set(computeLocalBlock(b, (k, j) => k - j));
a.sync();
b.sync();

multiplyMatrices(world, a, b, c);

const sum = (n * (n - 1)) / 2;
const sumOfSquares = (sum * (2 * n - 1)) / 3;
const expected = computeLocalBlock(c, (i, j) => sumOfSquares + (i - j) * sum - n * i * j);
const mismatchCount = world.allreduce(expected.filter((entry, index) => entry !== c.owned.data[index]).length, "sum");
if (world.rank === 0)
  console.log(`${n} × ${n}: ${mismatchCount} wrong entries; the last is ${c.get([n - 1, n - 1], [1, 1])}`);
if (mismatchCount !== 0) process.exitCode = 1;
