// The barrier and the data movement collectives of a communicator, each in blocking, nonblocking and persistent form.

import type { Like, Numbers } from "../../core/element-types.ts";
import type { Data } from "../../core/layout.ts";
import { COLLECTIVE_COUNTER, PERSISTENT_TAG_COUNTER } from "../comm/comm-base.ts";
import { PointToPointComm } from "../comm/point-to-point.ts";
import type { Persistent, Request } from "../requests/types.ts";
import {
  ALLGATHER,
  ALLREDUCE,
  ALLTOALL,
  BARRIER,
  BCAST,
  type Blocks,
  type CollectiveSignature,
  GATHER,
  NEIGHBOR_ALLGATHER,
  NEIGHBOR_ALLTOALL,
  SCATTER,
  type Spread,
} from "./arguments.ts";
import { checkInitArguments, PersistentCollective, type PlanOptions } from "./persistent.ts";
import { reduceScalar } from "./scalar-reduction.ts";
import { ScheduleCache, snapshotArgument } from "./schedule-cache.ts";

/**
 * All ranks must call the collectives of a communicator in the same order. A call is in place (`MPI_IN_PLACE`) if
 * `send` and `recv` cover the same memory, or if one is the caller's own block of the other. Any other overlap throws
 * ERR_BUFFER.
 */
export class Collectives extends PointToPointComm {
  /** @internal */
  protected readonly scheduleCache = new ScheduleCache(this);

  /** @internal Collective; blocks while the ranks agree on `options.blocking`. */
  protected createPersistent(
    signature: CollectiveSignature,
    send: unknown,
    recv: unknown,
    op: unknown,
    root: number,
    options?: PlanOptions,
  ): Persistent {
    this.checkAlive(`${signature.name}Init`);
    const checked = checkInitArguments({ comm: this, signature, send, recv, op, root });
    const blocking = reduceScalar(this.scheduleCache, ALLREDUCE, options?.blocking ? 1 : 0, "min", this.rank) === 1;
    const initArguments = {
      comm: this,
      signature,
      send: snapshotArgument(send),
      recv: snapshotArgument(recv),
      op,
      root,
    };
    const context = this.context
      .createPersistentContext(this.advanceCounter(COLLECTIVE_COUNTER), checked.spec, blocking)
      .serialize();
    return new PersistentCollective(initArguments, checked, {
      tag: this.allocateTags(PERSISTENT_TAG_COUNTER),
      blocking,
      context,
    });
  }

  /**
   * Performs a barrier, which completes on a rank only after all ranks have entered it (`MPI_Barrier`). Collective;
   * blocks.
   */
  barrier(): void {
    this.scheduleCache.run("barrier", BARRIER, undefined, undefined, undefined, 0);
  }

  /**
   * Starts a barrier, which completes on a rank only after all ranks have entered it (`MPI_Ibarrier`). Collective;
   * never blocks.
   * @returns A request.
   */
  ibarrier(): Request {
    return this.scheduleCache.start("ibarrier", BARRIER, undefined, undefined, undefined, 0);
  }

  /**
   * Creates a persistent request for a barrier, which completes on a rank only after all ranks have entered it
   * (`MPI_Barrier_init`). Collective; blocks.
   * @param options With `blocking` on all ranks, the request supports only `run`, and may use a blocking algorithm.
   * @returns An inactive persistent request.
   */
  barrierInit(options?: PlanOptions): Persistent {
    return this.createPersistent(BARRIER, undefined, undefined, undefined, 0, options);
  }

  /**
   * Performs a broadcast from the root to all ranks (`MPI_Bcast`). Collective; blocks.
   * @param data The array or region to send on the root, and to receive into on other ranks.
   * @param root The root rank, the same on all ranks.
   */
  bcast(data: Data, root: number): void {
    this.scheduleCache.run("bcast", BCAST, undefined, data, undefined, root);
  }

  /**
   * Starts a broadcast from the root to all ranks (`MPI_Ibcast`). Collective; never blocks.
   * @param data The array or region to send on the root, and to receive into on other ranks.
   * @param root The root rank, the same on all ranks.
   * @returns A request. Until it is complete, do not modify a buffer that is sent or access one that is received into.
   */
  ibcast(data: Data, root: number): Request {
    return this.scheduleCache.start("ibcast", BCAST, undefined, data, undefined, root);
  }

  /**
   * Creates a persistent request for a broadcast from the root to all ranks (`MPI_Bcast_init`). Collective; blocks.
   * @param data The array or region to send on the root, and to receive into on other ranks.
   * @param root The root rank, the same on all ranks.
   * @param options With `blocking` on all ranks, the request supports only `run`, and may use a blocking algorithm.
   * @returns An inactive persistent request.
   */
  bcastInit(data: Data, root: number, options?: PlanOptions): Persistent {
    return this.createPersistent(BCAST, undefined, data, undefined, root, options);
  }

  /**
   * Performs a gather of one block from each rank to the root (`MPI_Gather`, `MPI_Gatherv`). Collective; blocks.
   * @param send This rank's block. For an in-place call, the root passes a view of its own block of `recv`.
   * @param recv Receives the blocks in rank order on the root: an array of equal blocks, or `Blocks`. May be null on
   *   other ranks.
   * @param root The root rank, the same on all ranks.
   */
  gather<A extends Numbers>(send: Data<A>, recv: Like<A> | Blocks<Like<A>> | null, root: number): void {
    this.scheduleCache.run("gather", GATHER, send, recv, undefined, root);
  }

  /**
   * Starts a gather of one block from each rank to the root (`MPI_Igather`, `MPI_Igatherv`). Collective; never blocks.
   * @param send This rank's block. For an in-place call, the root passes a view of its own block of `recv`.
   * @param recv Receives the blocks in rank order on the root: an array of equal blocks, or `Blocks`. May be null on
   *   other ranks.
   * @param root The root rank, the same on all ranks.
   * @returns A request. Until it is complete, do not modify a buffer that is sent or access one that is received into.
   */
  igather<A extends Numbers>(send: Data<A>, recv: Like<A> | Blocks<Like<A>> | null, root: number): Request {
    return this.scheduleCache.start("igather", GATHER, send, recv, undefined, root);
  }

  /**
   * Creates a persistent request for a gather of one block from each rank to the root (`MPI_Gather_init`,
   * `MPI_Gatherv_init`). Collective; blocks.
   * @param send This rank's block. For an in-place call, the root passes a view of its own block of `recv`.
   * @param recv Receives the blocks in rank order on the root: an array of equal blocks, or `Blocks`. May be null on
   *   other ranks.
   * @param root The root rank, the same on all ranks.
   * @param options With `blocking` on all ranks, the request supports only `run`, and may use a blocking algorithm.
   * @returns An inactive persistent request.
   */
  gatherInit<A extends Numbers>(
    send: Data<A>,
    recv: Like<A> | Blocks<Like<A>> | null,
    root: number,
    options?: PlanOptions,
  ): Persistent {
    return this.createPersistent(GATHER, send, recv, undefined, root, options);
  }

  /**
   * Performs a scatter of one block from the root to each rank (`MPI_Scatter`, `MPI_Scatterv`). Collective; blocks.
   * @param send The blocks in rank order on the root: an array of equal blocks, or `Blocks`. May be null on other
   *   ranks.
   * @param recv Receives this rank's block. For an in-place call, the root passes a view of its own block of `send`.
   * @param root The root rank, the same on all ranks.
   */
  scatter<A extends Numbers>(send: A | Blocks<A> | null, recv: Data<Like<A>>, root: number): void {
    this.scheduleCache.run("scatter", SCATTER, send, recv, undefined, root);
  }

  /**
   * Starts a scatter of one block from the root to each rank (`MPI_Iscatter`, `MPI_Iscatterv`). Collective; never
   * blocks.
   * @param send The blocks in rank order on the root: an array of equal blocks, or `Blocks`. May be null on other
   *   ranks.
   * @param recv Receives this rank's block. For an in-place call, the root passes a view of its own block of `send`.
   * @param root The root rank, the same on all ranks.
   * @returns A request. Until it is complete, do not modify a buffer that is sent or access one that is received into.
   */
  iscatter<A extends Numbers>(send: A | Blocks<A> | null, recv: Data<Like<A>>, root: number): Request {
    return this.scheduleCache.start("iscatter", SCATTER, send, recv, undefined, root);
  }

  /**
   * Creates a persistent request for a scatter of one block from the root to each rank (`MPI_Scatter_init`,
   * `MPI_Scatterv_init`). Collective; blocks.
   * @param send The blocks in rank order on the root: an array of equal blocks, or `Blocks`. May be null on other
   *   ranks.
   * @param recv Receives this rank's block. For an in-place call, the root passes a view of its own block of `send`.
   * @param root The root rank, the same on all ranks.
   * @param options With `blocking` on all ranks, the request supports only `run`, and may use a blocking algorithm.
   * @returns An inactive persistent request.
   */
  scatterInit<A extends Numbers>(
    send: A | Blocks<A> | null,
    recv: Data<Like<A>>,
    root: number,
    options?: PlanOptions,
  ): Persistent {
    return this.createPersistent(SCATTER, send, recv, undefined, root, options);
  }

  /**
   * Performs a gather of one block from each rank to all ranks (`MPI_Allgather`, `MPI_Allgatherv`). Collective; blocks.
   * @param send This rank's block. For an in-place call, a view of its own block of `recv`.
   * @param recv Receives the blocks in rank order: an array of equal blocks, or `Blocks`.
   */
  allgather<A extends Numbers>(send: Data<A>, recv: Like<A> | Blocks<Like<A>>): void {
    this.scheduleCache.run("allgather", ALLGATHER, send, recv, undefined, 0);
  }

  /**
   * Starts a gather of one block from each rank to all ranks (`MPI_Iallgather`, `MPI_Iallgatherv`). Collective; never
   * blocks.
   * @param send This rank's block. For an in-place call, a view of its own block of `recv`.
   * @param recv Receives the blocks in rank order: an array of equal blocks, or `Blocks`.
   * @returns A request. Until it is complete, do not modify a buffer that is sent or access one that is received into.
   */
  iallgather<A extends Numbers>(send: Data<A>, recv: Like<A> | Blocks<Like<A>>): Request {
    return this.scheduleCache.start("iallgather", ALLGATHER, send, recv, undefined, 0);
  }

  /**
   * Creates a persistent request for a gather of one block from each rank to all ranks (`MPI_Allgather_init`,
   * `MPI_Allgatherv_init`). Collective; blocks.
   * @param send This rank's block. For an in-place call, a view of its own block of `recv`.
   * @param recv Receives the blocks in rank order: an array of equal blocks, or `Blocks`.
   * @param options With `blocking` on all ranks, the request supports only `run`, and may use a blocking algorithm.
   * @returns An inactive persistent request.
   */
  allgatherInit<A extends Numbers>(send: Data<A>, recv: Like<A> | Blocks<Like<A>>, options?: PlanOptions): Persistent {
    return this.createPersistent(ALLGATHER, send, recv, undefined, 0, options);
  }

  /**
   * Performs an exchange in which block `j` of rank `i`'s `send` becomes block `i` of rank `j`'s `recv`
   * (`MPI_Alltoall`, `MPI_Alltoallv`, `MPI_Alltoallw`). Collective; blocks.
   * @param send One block per rank: an array of equal blocks, `Blocks`, or a list of arrays or regions.
   * @param recv Receives one block per rank, in any of the same forms. For an in-place call, the same memory as `send`.
   */
  alltoall<A extends Numbers>(send: Spread<A>, recv: Spread<Like<A>>): void {
    this.scheduleCache.run("alltoall", ALLTOALL, send, recv, undefined, 0);
  }

  /**
   * Starts an exchange in which block `j` of rank `i`'s `send` becomes block `i` of rank `j`'s `recv` (`MPI_Ialltoall`,
   * `MPI_Ialltoallv`, `MPI_Ialltoallw`). Collective; never blocks.
   * @param send One block per rank: an array of equal blocks, `Blocks`, or a list of arrays or regions.
   * @param recv Receives one block per rank, in any of the same forms. For an in-place call, the same memory as `send`.
   * @returns A request. Until it is complete, do not modify a buffer that is sent or access one that is received into.
   */
  ialltoall<A extends Numbers>(send: Spread<A>, recv: Spread<Like<A>>): Request {
    return this.scheduleCache.start("ialltoall", ALLTOALL, send, recv, undefined, 0);
  }

  /**
   * Creates a persistent request for an exchange in which block `j` of rank `i`'s `send` becomes block `i` of rank
   * `j`'s `recv` (`MPI_Alltoall_init`, `MPI_Alltoallv_init`, `MPI_Alltoallw_init`). Collective; blocks.
   * @param send One block per rank: an array of equal blocks, `Blocks`, or a list of arrays or regions.
   * @param recv Receives one block per rank, in any of the same forms. For an in-place call, the same memory as `send`.
   * @param options With `blocking` on all ranks, the request supports only `run`, and may use a blocking algorithm.
   * @returns An inactive persistent request.
   */
  alltoallInit<A extends Numbers>(send: Spread<A>, recv: Spread<Like<A>>, options?: PlanOptions): Persistent {
    return this.createPersistent(ALLTOALL, send, recv, undefined, 0, options);
  }

  /**
   * Performs a gather from the caller's neighbors in a `cartesian` or `graph` topology (`MPI_Neighbor_allgather`,
   * `MPI_Neighbor_allgatherv`). Collective; blocks.
   * @param send The block to send to every destination.
   * @param recv Receives one block per source: an array of equal blocks, or `Blocks`.
   */
  neighborAllgather<A extends Numbers>(send: Data<A>, recv: Like<A> | Blocks<Like<A>>): void {
    this.scheduleCache.run("neighborAllgather", NEIGHBOR_ALLGATHER, send, recv, undefined, 0);
  }

  /**
   * Starts a gather from the caller's neighbors in a `cartesian` or `graph` topology (`MPI_Ineighbor_allgather`,
   * `MPI_Ineighbor_allgatherv`). Collective; never blocks.
   * @param send The block to send to every destination.
   * @param recv Receives one block per source: an array of equal blocks, or `Blocks`.
   * @returns A request. Until it is complete, do not modify a buffer that is sent or access one that is received into.
   */
  ineighborAllgather<A extends Numbers>(send: Data<A>, recv: Like<A> | Blocks<Like<A>>): Request {
    return this.scheduleCache.start("ineighborAllgather", NEIGHBOR_ALLGATHER, send, recv, undefined, 0);
  }

  /**
   * Creates a persistent request for a gather from the caller's neighbors in a `cartesian` or `graph` topology
   * (`MPI_Neighbor_allgather_init`, `MPI_Neighbor_allgatherv_init`). Collective; blocks.
   * @param send The block to send to every destination.
   * @param recv Receives one block per source: an array of equal blocks, or `Blocks`.
   * @param options With `blocking` on all ranks, the request supports only `run`, and may use a blocking algorithm.
   * @returns An inactive persistent request.
   */
  neighborAllgatherInit<A extends Numbers>(
    send: Data<A>,
    recv: Like<A> | Blocks<Like<A>>,
    options?: PlanOptions,
  ): Persistent {
    return this.createPersistent(NEIGHBOR_ALLGATHER, send, recv, undefined, 0, options);
  }

  /**
   * Performs an exchange with the caller's neighbors in a `cartesian` or `graph` topology (`MPI_Neighbor_alltoall`,
   * `MPI_Neighbor_alltoallv`, `MPI_Neighbor_alltoallw`). Collective; blocks.
   * @param send One block per destination: an array of equal blocks, `Blocks`, or a list of arrays or regions.
   * @param recv Receives one block per source, in any of the same forms.
   */
  neighborAlltoall<A extends Numbers>(send: Spread<A>, recv: Spread<Like<A>>): void {
    this.scheduleCache.run("neighborAlltoall", NEIGHBOR_ALLTOALL, send, recv, undefined, 0);
  }

  /**
   * Starts an exchange with the caller's neighbors in a `cartesian` or `graph` topology (`MPI_Ineighbor_alltoall`,
   * `MPI_Ineighbor_alltoallv`, `MPI_Ineighbor_alltoallw`). Collective; never blocks.
   * @param send One block per destination: an array of equal blocks, `Blocks`, or a list of arrays or regions.
   * @param recv Receives one block per source, in any of the same forms.
   * @returns A request. Until it is complete, do not modify a buffer that is sent or access one that is received into.
   */
  ineighborAlltoall<A extends Numbers>(send: Spread<A>, recv: Spread<Like<A>>): Request {
    return this.scheduleCache.start("ineighborAlltoall", NEIGHBOR_ALLTOALL, send, recv, undefined, 0);
  }

  /**
   * Creates a persistent request for an exchange with the caller's neighbors in a `cartesian` or `graph` topology
   * (`MPI_Neighbor_alltoall_init`, `MPI_Neighbor_alltoallv_init`, `MPI_Neighbor_alltoallw_init`). Collective; blocks.
   * @param send One block per destination: an array of equal blocks, `Blocks`, or a list of arrays or regions.
   * @param recv Receives one block per source, in any of the same forms.
   * @param options With `blocking` on all ranks, the request supports only `run`, and may use a blocking algorithm.
   * @returns An inactive persistent request.
   */
  neighborAlltoallInit<A extends Numbers>(send: Spread<A>, recv: Spread<Like<A>>, options?: PlanOptions): Persistent {
    return this.createPersistent(NEIGHBOR_ALLTOALL, send, recv, undefined, 0, options);
  }
}
