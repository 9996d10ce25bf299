// Sparse matrices in compressed sparse row (CSR) format.

/** The entries of row `r` are at the indices from `starts[r]` up to `starts[r + 1]` of `columns` and `values`. */
export interface SparseMatrix {
  readonly starts: Int32Array;
  readonly columns: Int32Array;
  readonly values: Float64Array;
}

/** Collects the entries of a symmetric matrix in any order, and converts them to CSR format. */
export class SymmetricMatrixBuilder {
  private readonly rows: number[] = [];
  private readonly columns: number[] = [];
  private readonly values: number[] = [];

  /** Sets both (row, column) and (column, row). */
  setEntry(row: number, column: number, value: number): void {
    this.appendEntry(row, column, value);
    if (row !== column) this.appendEntry(column, row, value);
  }

  private appendEntry(row: number, column: number, value: number): void {
    this.rows.push(row);
    this.columns.push(column);
    this.values.push(value);
  }

  build(rowCount: number): SparseMatrix {
    const starts = new Int32Array(rowCount + 1);
    for (const row of this.rows) starts[row + 1]++;
    for (let row = 0; row < rowCount; row++) starts[row + 1] += starts[row];
    const cursors = starts.slice();
    const columns = new Int32Array(starts[rowCount]);
    const values = new Float64Array(starts[rowCount]);
    for (const [entry, row] of this.rows.entries()) {
      const index = cursors[row]++;
      columns[index] = this.columns[entry];
      values[index] = this.values[entry];
    }
    return { starts, columns, values };
  }
}

/** Returns the five-point Laplacian of a grid of `height` × `width` points. */
export function createPoissonMatrix(height: number, width: number): SparseMatrix {
  const builder = new SymmetricMatrixBuilder();
  for (let row = 0; row < height * width; row++) {
    if (row >= width) builder.setEntry(row, row - width, -1);
    if (row % width !== 0) builder.setEntry(row, row - 1, -1);
    builder.setEntry(row, row, 4);
  }
  return builder.build(height * width);
}

/** Computes the rows of `product` = `matrix` × `x` from `startRow` up to, but excluding, `endRow`. */
export function multiplyRows(
  matrix: SparseMatrix,
  x: Float64Array,
  product: Float64Array,
  startRow: number,
  endRow: number,
): void {
  const { starts, columns, values } = matrix;
  for (let row = startRow; row < endRow; row++) {
    let sum = 0;
    for (let k = starts[row]; k < starts[row + 1]; k++) sum += values[k] * x[columns[k]];
    product[row] = sum;
  }
}
