// The reduction collectives of a communicator, each in blocking, nonblocking and persistent form.

import type { Like, Numbers } from "../../core/element-types.ts";
import type { Data } from "../../core/layout.ts";
import type { BuiltinOp, OpFor } from "../../core/ops.ts";
import type { Persistent, Request } from "../requests/types.ts";
import { ALLREDUCE, type Blocks, EXSCAN, REDUCE, REDUCE_SCATTER, SCAN } from "./arguments.ts";
import { Collectives } from "./collectives.ts";
import type { PlanOptions } from "./persistent.ts";
import { reduceScalar } from "./scalar-reduction.ts";

/** The reductions and prefix reductions of a communicator. */
export class Reductions extends Collectives {
  /**
   * Performs an element-wise reduction, in rank order, whose result goes to the root (`MPI_Reduce`). Collective;
   * blocks.
   * @param send This rank's operands.
   * @param recv Receives the result on the root; may be null on other ranks. For an in-place call, the same memory as
   *   `send`.
   * @param op The reduction: the name of a built-in op such as "sum", or a result of `defineOp`.
   * @param root The root rank, the same on all ranks.
   */
  reduce<A extends Numbers>(send: Data<A>, recv: Data<Like<A>> | null, op: OpFor<A>, root: number): void {
    this.scheduleCache.run("reduce", REDUCE, send, recv, op, root);
  }

  /**
   * Starts an element-wise reduction, in rank order, whose result goes to the root (`MPI_Ireduce`). Collective; never
   * blocks.
   * @param send This rank's operands.
   * @param recv Receives the result on the root; may be null on other ranks. For an in-place call, the same memory as
   *   `send`.
   * @param op The reduction: the name of a built-in op such as "sum", or a result of `defineOp`.
   * @param root The root rank, the same on all ranks.
   * @returns A request. Until it is complete, do not modify a buffer that is sent or access one that is received into.
   */
  ireduce<A extends Numbers>(send: Data<A>, recv: Data<Like<A>> | null, op: OpFor<A>, root: number): Request {
    return this.scheduleCache.start("ireduce", REDUCE, send, recv, op, root);
  }

  /**
   * Creates a persistent request for an element-wise reduction, in rank order, whose result goes to the root
   * (`MPI_Reduce_init`). Collective; blocks.
   * @param send This rank's operands.
   * @param recv Receives the result on the root; may be null on other ranks. For an in-place call, the same memory as
   *   `send`.
   * @param op The reduction: the name of a built-in op such as "sum", or a result of `defineOp`.
   * @param root The root rank, the same on all ranks.
   * @param options With `blocking` on all ranks, the request supports only `run`, and may use a blocking algorithm.
   * @returns An inactive persistent request.
   */
  reduceInit<A extends Numbers>(
    send: Data<A>,
    recv: Data<Like<A>> | null,
    op: OpFor<A>,
    root: number,
    options?: PlanOptions,
  ): Persistent {
    return this.createPersistent(REDUCE, send, recv, op, root, options);
  }

  /**
   * Performs an element-wise reduction, in rank order, whose bitwise identical result goes to all ranks
   * (`MPI_Allreduce`). Collective; blocks.
   * @param send This rank's operands.
   * @param recv Receives the result. For an in-place call, the same memory as `send`.
   * @param op The reduction: the name of a built-in op such as "sum", or a result of `defineOp`.
   */
  allreduce<A extends Numbers>(send: Data<A>, recv: Data<Like<A>>, op: OpFor<A>): void;
  /**
   * Reduces one number from each rank (`MPI_Allreduce` with a count of 1). Collective; blocks.
   * @param value This rank's operand. The bitwise ops require a safe integer.
   * @param op The name of a built-in op, such as "sum".
   * @returns The result, identical on all ranks.
   */
  allreduce(value: number, op: BuiltinOp): number;
  /**
   * Reduces one bigint from each rank (`MPI_Allreduce` of one `MPI_INT64_T`). Collective; blocks.
   * @param value This rank's operand, a signed 64-bit integer.
   * @param op The name of a built-in op, such as "sum".
   * @returns The result, identical on all ranks.
   */
  allreduce(value: bigint, op: BuiltinOp): bigint;
  allreduce(send: unknown, recv: unknown, op?: unknown): unknown {
    if (typeof send === "number" || typeof send === "bigint")
      return reduceScalar(this.scheduleCache, ALLREDUCE, send, recv, this.rank);
    this.scheduleCache.run("allreduce", ALLREDUCE, send, recv, op, 0);
    return undefined;
  }

  /**
   * Starts an element-wise reduction, in rank order, whose bitwise identical result goes to all ranks
   * (`MPI_Iallreduce`). Collective; never blocks.
   * @param send This rank's operands.
   * @param recv Receives the result. For an in-place call, the same memory as `send`.
   * @param op The reduction: the name of a built-in op such as "sum", or a result of `defineOp`.
   * @returns A request. Until it is complete, do not modify a buffer that is sent or access one that is received into.
   */
  iallreduce<A extends Numbers>(send: Data<A>, recv: Data<Like<A>>, op: OpFor<A>): Request {
    return this.scheduleCache.start("iallreduce", ALLREDUCE, send, recv, op, 0);
  }

  /**
   * Creates a persistent request for an element-wise reduction, in rank order, whose bitwise identical result goes to
   * all ranks (`MPI_Allreduce_init`). Collective; blocks.
   * @param send This rank's operands.
   * @param recv Receives the result. For an in-place call, the same memory as `send`.
   * @param op The reduction: the name of a built-in op such as "sum", or a result of `defineOp`.
   * @param options With `blocking` on all ranks, the request supports only `run`, and may use a blocking algorithm.
   * @returns An inactive persistent request.
   */
  allreduceInit<A extends Numbers>(
    send: Data<A>,
    recv: Data<Like<A>>,
    op: OpFor<A>,
    options?: PlanOptions,
  ): Persistent {
    return this.createPersistent(ALLREDUCE, send, recv, op, 0, options);
  }

  /**
   * Performs an element-wise reduction that gives block `i` of the result to rank `i` (`MPI_Reduce_scatter_block`,
   * `MPI_Reduce_scatter`). Collective; blocks.
   * @param send This rank's operands, one block per rank: an array of equal blocks, or `Blocks`.
   * @param recv Receives this rank's block. For an in-place call, a view of its own block of `send`.
   * @param op The reduction: the name of a built-in op such as "sum", or a result of `defineOp`.
   */
  reduceScatter<A extends Numbers>(send: A | Blocks<A>, recv: Like<A>, op: OpFor<A>): void {
    this.scheduleCache.run("reduceScatter", REDUCE_SCATTER, send, recv, op, 0);
  }

  /**
   * Starts an element-wise reduction that gives block `i` of the result to rank `i` (`MPI_Ireduce_scatter_block`,
   * `MPI_Ireduce_scatter`). Collective; never blocks.
   * @param send This rank's operands, one block per rank: an array of equal blocks, or `Blocks`.
   * @param recv Receives this rank's block. For an in-place call, a view of its own block of `send`.
   * @param op The reduction: the name of a built-in op such as "sum", or a result of `defineOp`.
   * @returns A request. Until it is complete, do not modify a buffer that is sent or access one that is received into.
   */
  ireduceScatter<A extends Numbers>(send: A | Blocks<A>, recv: Like<A>, op: OpFor<A>): Request {
    return this.scheduleCache.start("ireduceScatter", REDUCE_SCATTER, send, recv, op, 0);
  }

  /**
   * Creates a persistent request for an element-wise reduction that gives block `i` of the result to rank `i`
   * (`MPI_Reduce_scatter_block_init`, `MPI_Reduce_scatter_init`). Collective; blocks.
   * @param send This rank's operands, one block per rank: an array of equal blocks, or `Blocks`.
   * @param recv Receives this rank's block. For an in-place call, a view of its own block of `send`.
   * @param op The reduction: the name of a built-in op such as "sum", or a result of `defineOp`.
   * @param options With `blocking` on all ranks, the request supports only `run`, and may use a blocking algorithm.
   * @returns An inactive persistent request.
   */
  reduceScatterInit<A extends Numbers>(
    send: A | Blocks<A>,
    recv: Like<A>,
    op: OpFor<A>,
    options?: PlanOptions,
  ): Persistent {
    return this.createPersistent(REDUCE_SCATTER, send, recv, op, 0, options);
  }

  /**
   * Performs an inclusive prefix reduction (`MPI_Scan`). Collective; blocks.
   * @param send This rank's operands.
   * @param recv Receives the reduction over ranks 0 to `rank`. For an in-place call, the same memory as `send`.
   * @param op The reduction: the name of a built-in op such as "sum", or a result of `defineOp`.
   */
  scan<A extends Numbers>(send: A, recv: Like<A>, op: OpFor<A>): void {
    this.scheduleCache.run("scan", SCAN, send, recv, op, 0);
  }

  /**
   * Starts an inclusive prefix reduction (`MPI_Iscan`). Collective; never blocks.
   * @param send This rank's operands.
   * @param recv Receives the reduction over ranks 0 to `rank`. For an in-place call, the same memory as `send`.
   * @param op The reduction: the name of a built-in op such as "sum", or a result of `defineOp`.
   * @returns A request. Until it is complete, do not modify a buffer that is sent or access one that is received into.
   */
  iscan<A extends Numbers>(send: A, recv: Like<A>, op: OpFor<A>): Request {
    return this.scheduleCache.start("iscan", SCAN, send, recv, op, 0);
  }

  /**
   * Creates a persistent request for an inclusive prefix reduction (`MPI_Scan_init`). Collective; blocks.
   * @param send This rank's operands.
   * @param recv Receives the reduction over ranks 0 to `rank`. For an in-place call, the same memory as `send`.
   * @param op The reduction: the name of a built-in op such as "sum", or a result of `defineOp`.
   * @param options With `blocking` on all ranks, the request supports only `run`, and may use a blocking algorithm.
   * @returns An inactive persistent request.
   */
  scanInit<A extends Numbers>(send: A, recv: Like<A>, op: OpFor<A>, options?: PlanOptions): Persistent {
    return this.createPersistent(SCAN, send, recv, op, 0, options);
  }

  /**
   * Performs an exclusive prefix reduction (`MPI_Exscan`). Collective; blocks.
   * @param send This rank's operands.
   * @param recv Receives the reduction over ranks 0 to `rank - 1`; unchanged on rank 0. For an in-place call, the
   *   same memory as `send`.
   * @param op The reduction: the name of a built-in op such as "sum", or a result of `defineOp`.
   */
  exscan<A extends Numbers>(send: A, recv: Like<A>, op: OpFor<A>): void;
  /**
   * Performs an exclusive prefix reduction of one number per rank (`MPI_Exscan` with a count of 1). Collective; blocks.
   * @param value This rank's operand. The bitwise ops require a safe integer.
   * @param op The name of a built-in op, such as "sum".
   * @returns The reduction over ranks 0 to `rank - 1`, or the identity of `op` on rank 0.
   */
  exscan(value: number, op: BuiltinOp): number;
  exscan(send: unknown, recv: unknown, op?: unknown): unknown {
    if (typeof send === "number" || typeof send === "bigint")
      return reduceScalar(this.scheduleCache, EXSCAN, send, recv, this.rank);
    this.scheduleCache.run("exscan", EXSCAN, send, recv, op, 0);
    return undefined;
  }

  /**
   * Starts an exclusive prefix reduction (`MPI_Iexscan`). Collective; never blocks.
   * @param send This rank's operands.
   * @param recv Receives the reduction over ranks 0 to `rank - 1`; unchanged on rank 0. For an in-place call, the
   *   same memory as `send`.
   * @param op The reduction: the name of a built-in op such as "sum", or a result of `defineOp`.
   * @returns A request. Until it is complete, do not modify a buffer that is sent or access one that is received into.
   */
  iexscan<A extends Numbers>(send: A, recv: Like<A>, op: OpFor<A>): Request {
    return this.scheduleCache.start("iexscan", EXSCAN, send, recv, op, 0);
  }

  /**
   * Creates a persistent request for an exclusive prefix reduction (`MPI_Exscan_init`). Collective; blocks.
   * @param send This rank's operands.
   * @param recv Receives the reduction over ranks 0 to `rank - 1`; unchanged on rank 0. For an in-place call, the
   *   same memory as `send`.
   * @param op The reduction: the name of a built-in op such as "sum", or a result of `defineOp`.
   * @param options With `blocking` on all ranks, the request supports only `run`, and may use a blocking algorithm.
   * @returns An inactive persistent request.
   */
  exscanInit<A extends Numbers>(send: A, recv: Like<A>, op: OpFor<A>, options?: PlanOptions): Persistent {
    return this.createPersistent(EXSCAN, send, recv, op, 0, options);
  }
}
