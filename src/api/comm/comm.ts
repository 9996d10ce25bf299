// The public communicator classes, with the methods that create communicators, topologies and windows. The
// point-to-point and collective methods are inherited.

import { resolveArrayType } from "../../core/allocation.ts";
import { PROC_NULL } from "../../core/constants.ts";
import type { Context } from "../../core/context.ts";
import type { ArrayType, Like, Numbers } from "../../core/element-types.ts";
import { engine } from "../../core/engine.ts";
import { formatCount, formatValue, isCount, throwMpiError } from "../../core/errors.ts";
import { SERIALIZE } from "../../core/serialization.ts";
import { checkTypedArray } from "../buffers.ts";
import { ObjectCollectives } from "../collectives/objects.ts";
import { Group } from "../group.ts";
import type { Request } from "../requests/types.ts";
import type { HandleDescriptor, SharedState } from "../shared-state.ts";
import { startThread } from "../threads/worker-threads.ts";
import { createWin, type WindowOptions } from "../windows/create.ts";
import type { DynamicWin } from "../windows/dynamic-win.ts";
import type { Win } from "../windows/win.ts";
import { COLLECTIVE_COUNTER, type CommAttributes, LOCAL_DUPLICATE_COUNTER } from "./comm-base.ts";
import {
  checkDimensionFlags,
  createGrid,
  type Grid,
  getCoordinates,
  getGridNeighbors,
  getRankAt,
  getShiftedRank,
} from "./grid.ts";

/** @internal */
export function createComm(context: Context, attributes: CommAttributes, state?: SharedState): Comm {
  return new (attributes.grid ? CartesianComm : Comm)(context, attributes, state);
}

/** A communicator (`MPI_Comm`): a group of ranks with its own context for messages, collectives and windows. */
export class Comm extends ObjectCollectives implements Disposable {
  /** Collective. `members` are the world ranks of the caller's new context, or undefined if the caller joins none. */
  private createSubcontext(call: string, members: readonly number[] | undefined): Context | undefined {
    this.checkAlive(call);
    const serial = this.advanceCounter(COLLECTIVE_COUNTER);
    if (members === undefined) this.context.splitUndefined();
    return members && this.context.createSubcontext(serial, members);
  }

  /** Collective. Returns a communicator of the same ranks. */
  private duplicateWith(call: string, attributes: CommAttributes): Comm {
    return createComm(this.createSubcontext(call, this.context.members) as Context, attributes);
  }

  /**
   * Duplicates this communicator (`MPI_Comm_dup`). Collective; may block until all ranks have called it.
   * @param options With `mixedCollectives`, a blocking collective on some ranks matches its nonblocking form on
   *   others. Default: as in this communicator.
   * @returns A communicator with the same ranks and topology and a separate context. Free it when it is no longer
   *   needed.
   */
  dup(options?: { mixedCollectives?: boolean }): this {
    const mixedCollectives = options?.mixedCollectives ?? this.attributes.mixedCollectives;
    return this.duplicateWith("dup", { ...this.attributes, mixedCollectives }) as this;
  }

  /**
   * Duplicates this communicator without waiting for the other ranks (closest to `MPI_Comm_idup`). Every rank must call
   * it, in the same order. Never blocks, but on the mpi engine the first use of the duplicate may.
   * @returns The duplicate, or `undefined` on all ranks if the engine cannot create one this way.
   */
  dupLocal(): this | undefined {
    this.checkAlive("dupLocal");
    const context = this.context.duplicateLocally(this.advanceCounter(LOCAL_DUPLICATE_COUNTER));
    return context && (createComm(context, this.attributes) as this);
  }

  /** @internal */
  splitContext(call: string, color: number | undefined, key: number): Context | undefined {
    this.checkAlive(call);
    if (color !== undefined && !isCount(color))
      throwMpiError(
        "ERR_ARG",
        `${call}: color must be a non-negative integer or undefined, but is ${formatValue(color)}`,
      );
    if (typeof key !== "number" || Number.isNaN(key))
      throwMpiError("ERR_ARG", `${call}: key must be a number, but is ${formatValue(key)}`);
    const colorsAndKeys = new Float64Array(2 * this.size);
    this.allgather(Float64Array.of(color ?? -1, key), colorsAndKeys);
    const ranks = [...this.context.members.keys()].filter((rank) => colorsAndKeys[2 * rank] === color);
    const members = ranks
      .sort((a, b) => colorsAndKeys[2 * a + 1] - colorsAndKeys[2 * b + 1] || a - b)
      .map((rank) => this.context.members[rank]);
    return this.createSubcontext(call, color === undefined ? undefined : members);
  }

  /**
   * Partitions this communicator by color (`MPI_Comm_split`). Collective; blocks.
   * @param color A non-negative integer, or `undefined` to join no communicator (`MPI_UNDEFINED`).
   * @param key Orders the ranks of one color; ties are ordered by rank. Default: 0.
   * @returns The communicator of the ranks with the caller's color, or `undefined` if `color` is.
   */
  split(color: number | undefined, key = 0): Comm | undefined {
    const context = this.splitContext("split", color, key);
    return context && createComm(context, {});
  }

  /**
   * Partitions this communicator by machine (`MPI_Comm_split_type` with `MPI_COMM_TYPE_SHARED`). Collective; may block
   * until all ranks have called it.
   * @returns The communicator of the ranks that can share memory with the caller.
   */
  splitShared(): Comm {
    this.checkAlive("splitShared");
    return createComm(this.createSubcontext("splitShared", this.context.getNodeLocalRanks()) as Context, {});
  }

  /**
   * Creates a communicator from a group (`MPI_Comm_create`). Collective over this communicator; blocks.
   * @param group A subset of this communicator's ranks. All its members must pass the same group.
   * @returns A communicator ordered as `group`, or `undefined` if the caller is not a member.
   */
  create(group: Group): Comm | undefined {
    const ranks = this.group.translateMembers("create", Group.check("create", group));
    const context = this.splitContext("create", group.rank === undefined ? undefined : ranks[0], group.rank ?? 0);
    const members = context?.members ?? group.members;
    if (members.length !== group.size || members.some((member, rank) => member !== group.members[rank])) {
      throwMpiError(
        "ERR_MISMATCH",
        `create: group has the ranks ${formatValue(ranks)} on this rank, but some of its members passed a different group`,
      );
    }
    return context && createComm(context, {});
  }

  /**
   * Creates a Cartesian topology of all ranks, in row-major order and without reordering (`MPI_Dims_create` and
   * `MPI_Cart_create`). Collective; blocks. All ranks must specify the same grid.
   * @param dims The number of ranks in each dimension. Entries of 0 are chosen so that the product is `size`.
   * @param options `periodic` says whether dimensions wrap around: one boolean for all, or one each. Default: false.
   * @returns A new communicator with that topology.
   */
  cartesian(dims: readonly number[], options?: { periodic?: boolean | readonly boolean[] }): CartesianComm {
    this.checkAlive("cartesian");
    const grid = createGrid(this.size, dims, options?.periodic);
    const rootGrid = this.bcastObject(grid, 0);
    if (this.allreduce(formatValue(rootGrid) === formatValue(grid) ? 1 : 0, "min") === 0) {
      throwMpiError(
        "ERR_MISMATCH",
        `cartesian: the grid is ${formatValue(grid)} on this rank and ${formatValue(rootGrid)} on rank 0; it must be the same on all ranks`,
      );
    }
    return this.duplicateWith("cartesian", { grid, neighbors: getGridNeighbors(grid, this.rank) }) as CartesianComm;
  }

  /**
   * Creates a graph topology for the neighborhood collectives (`MPI_Dist_graph_create_adjacent`, without weights or
   * reordering). Collective; blocks.
   * @param neighbors The ranks that the caller receives from (`sources`) and sends to (`destinations`). Both
   *   endpoints must list each edge.
   * @returns A new communicator of the same ranks with that topology.
   */
  graph(neighbors: { sources: readonly number[]; destinations: readonly number[] }): Comm {
    this.checkAlive("graph");
    const sources = this.group.checkRanks("graph", neighbors?.sources, false);
    const destinations = this.group.checkRanks("graph", neighbors.destinations, false);
    // For each peer: the edges to this rank that the peer declares, minus those that `sources` declares.
    const edgeCounts = new Int32Array(this.size);
    for (const peer of destinations) edgeCounts[peer]++;
    this.alltoall(edgeCounts, edgeCounts);
    for (const peer of sources) edgeCounts[peer]--;
    const peer = edgeCounts.findIndex((surplus) => surplus !== 0);
    const mismatchedRank = this.allreduce(peer < 0 ? -1 : this.rank, "max");
    if (peer >= 0) {
      const difference = `${formatCount(Math.abs(edgeCounts[peer]), "edge")} ${edgeCounts[peer] > 0 ? "more" : "fewer"}`;
      throwMpiError(
        "ERR_TOPOLOGY",
        `graph: the destinations of rank ${peer} have ${difference} to this rank than sources ${formatValue(sources)} has from rank ${peer}`,
      );
    }
    if (mismatchedRank >= 0)
      throwMpiError(
        "ERR_TOPOLOGY",
        `graph: the sources of rank ${mismatchedRank} do not match the destinations of the other ranks`,
      );
    return this.duplicateWith("graph", { neighbors: { sources, destinations, isCartesian: false } });
  }

  /**
   * Frees this communicator (`MPI_Comm_free`), which must not be `world` or `commSelf`. Its pending operations,
   * persistent requests and windows remain valid. Collective; never blocks.
   */
  free(): void {
    this.checkAlive("free");
    if (this.context === engine.world || this.context === engine.self)
      throwMpiError("ERR_COMM", "free: world and commSelf cannot be freed");
    this.state.free();
    this.context.free();
  }

  /** Calls `free` (`MPI_Comm_free`) unless this communicator has been freed. Collective; never blocks. */
  [Symbol.dispose](): void {
    if (this.state.isAlive) this.free();
  }

  /**
   * Creates a window over new, zeroed memory (`MPI_Win_allocate`). Collective; blocks.
   * @param type The typed array class of the window's elements, such as `Float64Array`.
   * @param length The number of elements on this rank. It may be 0, and may differ between ranks.
   * @param options `counters` is the number of notification counters on this rank. Default: `size`.
   * @returns The window. Its `local` is this rank's memory.
   */
  allocateWindow<A extends Numbers>(type: ArrayType<A>, length: number, options?: WindowOptions): Win<A> {
    return createWin(this, "allocateWindow", resolveArrayType("allocateWindow", type), length, undefined, options);
  }

  /**
   * Creates a window over new, zeroed memory that is contiguous in rank order and that all ranks can load and store
   * directly (`MPI_Win_allocate_shared`). All ranks must be on one machine. Collective; blocks.
   * @param type The typed array class of the window's elements, such as `Float64Array`.
   * @param length The number of elements on this rank. It may be 0, and may differ between ranks.
   * @param options `counters` is the number of notification counters on this rank. Default: `size`.
   * @returns The window. Its `shared` method returns any rank's memory.
   */
  allocateSharedWindow<A extends Numbers>(type: ArrayType<A>, length: number, options?: WindowOptions): Win<A> {
    return createWin(
      this,
      "allocateSharedWindow",
      resolveArrayType("allocateSharedWindow", type),
      length,
      undefined,
      options,
    );
  }

  /**
   * Creates a window over existing memory (`MPI_Win_create`). Collective; blocks.
   * @param memory An array from `alloc` or in a SharedArrayBuffer, or an empty array. Any other throws ERR_BUFFER.
   * @param options `counters` is the number of notification counters on this rank. Default: `size`.
   * @returns The window. Freeing it does not free `memory`.
   */
  createWindow<A extends Numbers>(memory: A, options?: WindowOptions): Win<Like<A>> {
    return createWin(this, "createWindow", checkTypedArray("createWindow", memory), memory.length, memory, options);
  }

  /**
   * Creates a window to which memory is attached later (`MPI_Win_create_dynamic`). Collective; blocks.
   * @param type The typed array class of the window's elements, such as `Float64Array`.
   * @param options `counters` is the number of notification counters on this rank. Default: `size`.
   * @returns The window, with no memory attached.
   */
  createDynamicWindow<A extends Numbers>(type: ArrayType<A>, options?: WindowOptions): DynamicWin<A> {
    const call = "createDynamicWindow";
    return createWin(this, call, resolveArrayType(call, type), 0, undefined, options) as DynamicWin<A>;
  }

  /**
   * Calls a module's default export as `(comm, arg)` on another thread of every rank, which makes a blocking algorithm
   * nonblocking. `comm` is a duplicate of this communicator, freed when the function ends. MPI has no counterpart.
   * Collective; blocks only where `dupLocal` would return `undefined`.
   * @param module The module's URL, or its path relative to the working directory.
   * @param arg The function's second argument, passed as by `thread`.
   * @returns A request for the function's result on this rank.
   */
  icall<R = unknown>(module: string | URL, arg?: unknown): Request<R> {
    this.checkAlive("icall");
    return startThread("icall", module, arg, () => this.dupLocal() ?? this.duplicateWith("icall", this.attributes));
  }

  /** @internal */
  [SERIALIZE](): HandleDescriptor {
    return {
      handleType: "comm",
      state: this.state.serialize(),
      factoryArgument: { context: this.context.serialize(), attributes: this.attributes },
    };
  }
}

/**
 * A communicator with a Cartesian topology (`MPI_CART`). The neighborhood collectives order its neighbors by dimension,
 * with the lower neighbor before the higher.
 */
export class CartesianComm extends Comm {
  private readonly grid = this.attributes.grid as Grid;
  /** The number of ranks in each dimension (`MPI_Cart_get`). */
  readonly dims: readonly number[] = this.grid.dims;
  /** The caller's coordinates (`MPI_Cart_get`). */
  readonly coords: readonly number[] = Object.freeze(getCoordinates(this.grid, this.rank));

  /**
   * Converts a rank to coordinates (`MPI_Cart_coords`). Local; never blocks.
   * @param rank A rank in this communicator.
   * @returns One coordinate per dimension.
   */
  coordsOf(rank: number): number[] {
    return getCoordinates(this.grid, this.hasRank(rank) ? rank : this.throwInvalidRank("coordsOf", "rank", rank));
  }

  /**
   * Converts coordinates to a rank (`MPI_Cart_rank`). Local; never blocks.
   * @param coords One integer per dimension. An out-of-range coordinate wraps in a periodic dimension, and throws
   *   ERR_ARG in any other.
   * @returns The rank at `coords`.
   */
  rankAt(coords: readonly number[]): number {
    const isWellFormed =
      Array.isArray(coords) && coords.length === this.dims.length && [...coords].every(Number.isSafeInteger);
    const rank = isWellFormed ? getRankAt(this.grid, coords) : PROC_NULL;
    return rank !== PROC_NULL
      ? rank
      : throwMpiError(
          "ERR_ARG",
          `rankAt: coords ${formatValue(coords)} is not a position in the grid with dims ${formatValue(this.dims)}`,
        );
  }

  /**
   * Finds the caller's peers for a shift along one dimension (`MPI_Cart_shift`). Local; never blocks.
   * @param dimension The index of the dimension, from 0.
   * @param by The displacement, which may be negative. Default: 1.
   * @returns The ranks at displacements `-by` (`source`) and `by` (`dest`); `PROC_NULL` beyond a non-periodic boundary.
   */
  shift(dimension: number, by = 1): { source: number; dest: number } {
    if (!isCount(dimension) || dimension >= this.dims.length) {
      throwMpiError(
        "ERR_DIMS",
        `shift: dimension must be a non-negative integer less than ${this.dims.length}, but is ${formatValue(dimension)}`,
      );
    }
    if (!Number.isSafeInteger(by)) throwMpiError("ERR_ARG", `shift: by must be an integer, but is ${formatValue(by)}`);
    const { grid, coords } = this;
    return { source: getShiftedRank(grid, coords, dimension, -by), dest: getShiftedRank(grid, coords, dimension, by) };
  }

  /**
   * Partitions the grid into lower-dimensional grids (`MPI_Cart_sub`). Collective; blocks.
   * @param keep For each dimension, whether the subgrids retain it.
   * @returns The subgrid that contains the caller.
   */
  sub(keep: readonly boolean[]): CartesianComm {
    const isRetained = checkDimensionFlags("sub", "keep", keep, this.dims.length);
    const subgridOrigin = getRankAt(
      this.grid,
      this.coords.map((coordinate, axis) => (isRetained[axis] ? 0 : coordinate)),
    );
    const context = this.splitContext("sub", subgridOrigin, 0) as Context;
    const selectRetained = <T>(list: readonly T[]): readonly T[] =>
      Object.freeze(list.filter((_, axis) => isRetained[axis]));
    const grid = { dims: selectRetained(this.dims), periodic: selectRetained(this.grid.periodic) };
    return createComm(context, { grid, neighbors: getGridNeighbors(grid, context.rank) }) as CartesianComm;
  }
}
