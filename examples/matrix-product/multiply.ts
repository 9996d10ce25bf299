// Tiled multiplication of global arrays, with dynamic load balancing through a shared counter.
import { alloc, type Comm, free } from "mpi4ts";
import { Counter, type GlobalArray } from "mpi4ts/tools";

export type Matrix = GlobalArray<Float64Array>;

export const TILE_SIZE = 64;

/** Sets `c` to `a` × `b`, where `a` has `innerLength` columns and `b` has `innerLength` rows. */
export function multiplyBlock(a: Float64Array, b: Float64Array, c: Float64Array, innerLength: number): void {
  const rowCount = a.length / innerLength;
  const columnCount = b.length / innerLength;
  for (let i = 0; i < rowCount; i++) {
    for (let j = 0; j < columnCount; j++) {
      let sum = 0;
      for (let k = 0; k < innerLength; k++) sum += a[i * innerLength + k] * b[k * columnCount + j];
      c[i * columnCount + j] = sum;
    }
  }
}

/** Collective. Sets the square matrix `c` to `a` × `b`. Each rank repeatedly claims and computes a tile of `c`. */
export function multiplyMatrices(comm: Comm, a: Matrix, b: Matrix, c: Matrix): void {
  const [n] = c.shape;
  const tilesPerSide = Math.ceil(n / TILE_SIZE);
  const rowBuffer = alloc(Float64Array, TILE_SIZE * n);
  const columnBuffer = alloc(Float64Array, n * TILE_SIZE);
  const productBuffer = alloc(Float64Array, TILE_SIZE * TILE_SIZE);
  using tileCounter = new Counter(comm);
  for (let tile = tileCounter.next(); tile < tilesPerSide ** 2; tile = tileCounter.next()) {
    const top = Math.floor(tile / tilesPerSide) * TILE_SIZE;
    const left = (tile % tilesPerSide) * TILE_SIZE;
    const height = Math.min(TILE_SIZE, n - top);
    const width = Math.min(TILE_SIZE, n - left);
    const rows = a.get([top, 0], [height, n], rowBuffer.subarray(0, height * n));
    const columns = b.get([0, left], [n, width], columnBuffer.subarray(0, n * width));
    const product = productBuffer.subarray(0, height * width);
    multiplyBlock(rows, columns, product, n);
    c.put(product, [top, left], [height, width]);
  }
  c.sync();
  for (const buffer of [rowBuffer, columnBuffer, productBuffer]) free(buffer);
}
