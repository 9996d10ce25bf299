// A block-distributed multidimensional array, accessed with passive-target RMA. A "box" is a rectangular subarray,
// given by a start and an extent, as in `MPI_Type_create_subarray`.

import type { ArrayType, Comm, Data, Like, Numbers, Region, RmaOpFor, Win } from "mpi4ts";
import { commSelf, Layout } from "mpi4ts";
import { createArrayLike, getArrayTypeName } from "./arrays.ts";
import { BlockDistribution } from "./block-distribution.ts";
import { checkComm, checkSameOnAllRanks, formatValue, isCountArray, throwMpiError } from "./checks.ts";
import { WindowTool } from "./window-tool.ts";

/** One index or length for each dimension. */
type Coordinates = readonly number[];

function countElements(extent: Coordinates): number {
  return extent.reduce((product, length) => product * length, 1);
}

/**
 * A row-major array, block-distributed over the ranks along its first dimension. Any rank can access any box
 * (rectangular subarray) without the owner's participation, and each operation is complete when it returns.
 * Accumulates may overlap one another. Any other access that overlaps a write must be ordered by `sync` or a `Mutex`.
 */
export class GlobalArray<A extends Numbers> extends WindowTool<A> {
  /** The length of each dimension. */
  readonly shape: Coordinates;
  /** The box that this rank owns, which may be empty, and its elements for local loads and stores. */
  readonly owned: { readonly start: Coordinates; readonly extent: Coordinates; readonly data: A };
  /** @internal */
  private readonly rowDistribution: BlockDistribution;
  /** @internal A duplicate, so that the caller may free its communicator before the array. */
  private readonly comm: Comm;

  /**
   * Creates a zeroed array. Collective. Built on `MPI_Win_allocate`, `MPI_Comm_dup` and `MPI_Win_lock_all`.
   * @param comm The ranks over which the array is distributed.
   * @param type The typed array constructor of the elements, the same on all ranks.
   * @param shape The length of each dimension, the same on all ranks.
   */
  constructor(comm: Comm, type: ArrayType<A>, shape: Coordinates) {
    checkComm("GlobalArray", comm);
    if (!isCountArray(shape) || shape.length === 0) {
      const problem = `must be a non-empty array of non-negative integers, not ${formatValue(shape)}`;
      throwMpiError("ERR_DIMS", `GlobalArray: shape ${problem}`);
    }
    checkSameOnAllRanks(comm, "GlobalArray", "shape", `[${shape.join(", ")}]`);
    const rowDistribution = new BlockDistribution(shape[0], comm.size);
    const start = shape.map((_, axis) => (axis === 0 ? rowDistribution.getStart(comm.rank) : 0));
    const extent = shape.with(0, rowDistribution.getCount(comm.rank));
    const win = comm.allocateWindow(type, countElements(extent), { counters: 0 });
    super("GlobalArray", win);
    this.shape = Object.freeze([...shape]);
    this.owned = Object.freeze({ start: Object.freeze(start), extent: Object.freeze(extent), data: win.local });
    this.rowDistribution = rowDistribution;
    this.comm = comm.dup();
    win.lockAll();
  }

  /**
   * Reads a box. Not collective. Built on `MPI_Get` and `MPI_Win_flush_all`.
   * @param start The box's first index in each dimension.
   * @param extent The box's length in each dimension.
   * @param into The destination, with exactly as many elements as the box. The default is a new array.
   * @returns The destination, which holds the elements in row-major order.
   */
  get(start: Coordinates, extent: Coordinates, into?: Like<A>): A {
    const win = this.getWindow("get");
    this.checkBox("get", start, extent);
    const data = (into ?? createArrayLike(this.owned.data, countElements(extent))) as A;
    if (!ArrayBuffer.isView(data))
      throwMpiError("ERR_BUFFER", `GlobalArray.get: into must be a typed array, not ${formatValue(data)}`);
    this.checkData("get", "into", data, extent);
    this.forEachOwner(data, start, extent, (part, owner, layout) => win.get(part, owner, 0, layout));
    win.flush();
    return data;
  }

  /**
   * Writes a box. Not collective. Built on `MPI_Put` and `MPI_Win_flush_all`.
   * @param data A typed array or region with exactly as many elements as the box, in row-major order.
   * @param start The box's first index in each dimension.
   * @param extent The box's length in each dimension.
   */
  put(data: Data<Like<A>>, start: Coordinates, extent: Coordinates): void {
    const win = this.getWindow("put");
    this.checkBox("put", start, extent);
    this.checkData("put", "data", data, extent);
    this.forEachOwner(data as Data<A>, start, extent, (part, owner, layout) => win.put(part, owner, 0, layout));
    win.flush();
  }

  /**
   * Combines `data` into a box, atomically for each element. Not collective. Built on `MPI_Accumulate` and
   * `MPI_Win_flush_all`.
   * @param data A typed array or region with exactly as many elements as the box, in row-major order.
   * @param start The box's first index in each dimension.
   * @param extent The box's length in each dimension.
   * @param op The operation, as for `Win.accumulate`.
   */
  accumulate(data: Data<Like<A>>, start: Coordinates, extent: Coordinates, op: RmaOpFor<A>): void {
    const win = this.getWindow("accumulate");
    this.checkBox("accumulate", start, extent);
    this.checkData("accumulate", "data", data, extent);
    this.forEachOwner(data as Data<A>, start, extent, (part, owner, layout) =>
      win.accumulate(part, owner, 0, op, layout),
    );
    win.flush();
  }

  /**
   * Makes every earlier write, including stores to `owned.data`, visible to all ranks. Collective; blocks. Built on
   * `MPI_Win_sync` and `MPI_Barrier`.
   */
  sync(): void {
    const win = this.getWindow("sync");
    win.sync();
    this.comm.barrier();
    win.sync();
  }

  /** @internal */
  protected override prepareFree(win: Win<A>): void {
    super.prepareFree(win);
    this.comm.free();
  }

  /** @internal */
  private checkBox(methodName: string, start: Coordinates, extent: Coordinates): void {
    const { shape } = this;
    const isWellFormed = [start, extent].every((values) => isCountArray(values) && values.length === shape.length);
    if (isWellFormed && shape.every((length, axis) => start[axis] + extent[axis] <= length)) return;
    const box = `start ${formatValue(start)} and extent ${formatValue(extent)}`;
    throwMpiError(
      "ERR_RMA_RANGE",
      `GlobalArray.${methodName}: ${box} are not a box within shape ${formatValue(shape)}`,
    );
  }

  /** @internal Checks that `data` has the array's element type, and the element count of a box of `extent`. */
  private checkData(methodName: string, parameterName: string, data: Data, extent: Coordinates): void {
    const region = ArrayBuffer.isView(data) ? undefined : data;
    const typeName = getArrayTypeName(this.owned.data);
    const array = region?.array ?? data;
    if (getArrayTypeName(array) !== typeName) {
      const problem = `must have type ${typeName}, not ${formatValue(array)}`;
      throwMpiError("ERR_TYPE", `GlobalArray.${methodName}: ${parameterName} ${problem}`);
    }
    const { length } = region?.layout ?? (data as Numbers);
    if (length !== countElements(extent)) {
      const problem = `has length ${length}, but extent ${formatValue(extent)} requires ${countElements(extent)}`;
      throwMpiError("ERR_COUNT", `GlobalArray.${methodName}: ${parameterName} ${problem}`);
    }
  }

  /**
   * @internal Calls `access` for each rank that owns rows of the box, with the part of `data` that corresponds to those
   * rows and the layout of that part in the owner's window.
   */
  private forEachOwner(
    data: Data<A>,
    start: Coordinates,
    extent: Coordinates,
    access: (part: Data<A>, owner: number, layout: Layout) => void,
  ): void {
    if (extent.includes(0)) return;
    const { rowDistribution } = this;
    const boxEndRow = start[0] + extent[0];
    const firstOwner = rowDistribution.getOwner(start[0]);
    const lastOwner = rowDistribution.getOwner(boxEndRow - 1);
    // A region cannot be sliced, so it is packed if the box has more than one owner.
    const packed = firstOwner === lastOwner ? undefined : packData(data);
    const rowLength = countElements(extent) / extent[0];
    for (let owner = firstOwner; owner <= lastOwner; owner++) {
      const startRow = Math.max(start[0], rowDistribution.getStart(owner));
      const endRow = Math.min(boxEndRow, rowDistribution.getStart(owner + 1));
      const layout = Layout.box({
        shape: this.shape,
        start: start.with(0, startRow - rowDistribution.getStart(owner)),
        extent: extent.with(0, endRow - startRow),
      });
      const part = packed?.subarray((startRow - start[0]) * rowLength, (endRow - start[0]) * rowLength);
      access((part as A | undefined) ?? data, owner, layout);
    }
  }
}

/** A duplicate of `commSelf`, because another thread of this rank may be in a collective on `commSelf` itself. */
let packComm: Comm | undefined;

/** Returns a typed array unchanged, and copies the elements of a region into a new contiguous array. */
function packData<A extends Numbers>(data: Data<A>): A {
  if (ArrayBuffer.isView(data)) return data;
  const packed = createArrayLike((data as Region<A>).array, data.layout.length);
  packComm ??= commSelf.dupLocal() ?? commSelf.dup();
  // A gather on one rank is a local copy that applies the layout.
  packComm.gather(data, packed, 0);
  return packed;
}
