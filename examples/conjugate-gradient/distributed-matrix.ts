// A sparse matrix with one block of rows on each rank. All communication uses persistent requests: an allreduce for the
// dot products, and an exchange of ghost elements (the vector elements of other ranks that the local rows read).
import { bundle, Layout, type Persistent, world } from "mpi4ts";
import { multiplyRows, type SparseMatrix } from "./matrix.ts";
import type { Operator } from "./solver.ts";

const ranks = Array.from({ length: world.size }, (_, rank) => rank);

export interface DistributedMatrix extends Operator, Disposable {
  readonly globalRowCount: number;
  /** The global index of this rank's first row. */
  readonly firstRow: number;
}

function sliceRows({ starts, columns, values }: SparseMatrix, startRow: number, endRow: number): SparseMatrix {
  const startEntry = starts[startRow];
  const endEntry = starts[endRow];
  return {
    starts: starts.slice(startRow, endRow + 1).map((entry) => entry - startEntry),
    columns: columns.subarray(startEntry, endEntry),
    values: values.subarray(startEntry, endEntry),
  };
}

/** Returns the longest range of rows that read no ghost element. Ghost elements are the columns from `rowCount` on. */
function findInteriorRows({ starts, columns }: SparseMatrix, rowCount: number): [start: number, end: number] {
  let longest: [number, number] = [0, 0];
  let start = 0;
  for (let row = 0; row < rowCount; row++) {
    if (columns.subarray(starts[row], starts[row + 1]).some((column) => column >= rowCount)) start = row + 1;
    else if (row + 1 - start > longest[1] - longest[0]) longest = [start, row + 1];
  }
  return longest;
}

/**
 * Collective. Creates the persistent sends and receives that fill the ghost elements of `vector`, which follow its
 * `rowCount` local elements. `receiveIndices[r]` lists the indices, in rank r's block, that this rank needs.
 */
function createGhostRequests(
  vector: Float64Array,
  rowCount: number,
  receiveIndices: readonly number[][],
): Persistent<unknown>[] {
  const requests: Persistent<unknown>[] = [];
  let offset = rowCount;
  for (const [peer, sendIndices] of world.alltoallObject(receiveIndices).entries()) {
    const ghosts = vector.subarray(offset, offset + receiveIndices[peer].length);
    offset += ghosts.length;
    if (ghosts.length > 0) requests.push(world.recvInit(ghosts, peer));
    if (sendIndices.length > 0) requests.push(world.sendInit(Layout.indexed(sendIndices).of(vector), peer));
  }
  return requests;
}

/**
 * Collective. Distributes `globalMatrix`, which only rank 0 passes. The result is an object of closures and not a class
 * instance, because V8 compiles a closure's arrays into the loops as constants, which makes the loops much faster.
 */
export function distributeMatrix(globalMatrix: SparseMatrix | undefined): DistributedMatrix {
  const globalRowCount = world.bcastObject(globalMatrix && globalMatrix.starts.length - 1, 0);
  const blockLength = Math.ceil(globalRowCount / world.size);
  const getOwner = (row: number): number => Math.floor(row / blockLength);
  const getFirstRow = (rank: number): number => Math.min(globalRowCount, rank * blockLength);
  const blocks = globalMatrix && ranks.map((rank) => sliceRows(globalMatrix, getFirstRow(rank), getFirstRow(rank + 1)));
  const block = world.scatterObject(blocks, 0);
  const rowCount = block.starts.length - 1;
  const firstRow = getFirstRow(world.rank);

  // Renumber the global columns as indices into `vector`, which holds the local elements and then the ghost elements.
  const ghostColumns = [...new Set(block.columns.filter((column) => getOwner(column) !== world.rank).sort())];
  const ghostIndices = new Map(ghostColumns.map((column, index) => [column, rowCount + index]));
  const columns = block.columns.map((column) => ghostIndices.get(column) ?? column - firstRow);
  const localMatrix = { starts: block.starts, columns, values: block.values };
  const vector = new Float64Array(rowCount + ghostColumns.length);
  const [interiorStart, interiorEnd] = findInteriorRows(localMatrix, rowCount);

  const receiveIndices = ranks.map((): number[] => []);
  for (const column of ghostColumns) receiveIndices[getOwner(column)].push(column % blockLength);
  const ghostRequests = createGhostRequests(vector, rowCount, receiveIndices);
  const ghostExchange = bundle(ghostRequests);
  const sumBuffer = new Float64Array(1);
  const allreduce = world.allreduceInit(sumBuffer, sumBuffer, "sum", { blocking: true });

  const multiplyLocalRows = (product: Float64Array, startRow: number, endRow: number): void =>
    multiplyRows(localMatrix, vector, product, startRow, endRow);
  return {
    globalRowCount,
    firstRow,
    input: vector.subarray(0, rowCount),
    apply(product) {
      // The interior rows need no ghost elements, so their computation overlaps the exchange.
      ghostExchange.start();
      multiplyLocalRows(product, interiorStart, interiorEnd);
      ghostExchange.wait();
      multiplyLocalRows(product, 0, interiorStart);
      multiplyLocalRows(product, interiorEnd, rowCount);
    },
    sumOverRanks(localValue) {
      sumBuffer[0] = localValue;
      allreduce.run();
      return sumBuffer[0];
    },
    [Symbol.dispose]() {
      for (const request of [ghostExchange, ...ghostRequests, allreduce]) request.free();
    },
  };
}
