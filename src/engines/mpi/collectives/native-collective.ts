// Collectives that map to one MPI call. The choice of function may depend only on what all ranks know. Block sizes may
// be unequal without every rank knowing it, so gather, scatter and alltoall always use the "v" variants.

import type { Collective, CollectiveSpec } from "../../../core/collective.ts";
import type { Numbers } from "../../../core/element-types.ts";
import type { Failure } from "../../../core/errors.ts";
import type { Data } from "../../../core/layout.ts";
import type { Operation } from "../../../core/operation.ts";
import type { WaitReason } from "../../../core/wait-reason.ts";
import { getKoffi, type NativeArgument, type NativeFunction, pinAndGetAddress } from "../binding.ts";
import { callBlocking, needsJavaScriptProgress } from "../blocking.ts";
import { getDatatype, getNativeCount } from "../datatypes.ts";
import { binding, DATATYPES, MPI, mpi, OPS } from "../native.ts";
import { wait } from "../progress.ts";
import { enableBackgroundProgress, getNextRequestAddress, Request } from "../requests.ts";
import { getNonblockingName, type NativeCollectiveName } from "../signatures.ts";
import { BufferArguments } from "./buffer-arguments.ts";

/** Placeholders for the send and receive buffers in an argument list. */
const SEND_BUFFER = new Int8Array(0);
const RECV_BUFFER = new Int8Array(0);
/** Distinct dummy addresses for empty buffers, since an empty array may have the same address as the other buffer. */
const EMPTY_SEND_ADDRESS = pinAndGetAddress(new Float64Array(2));
const EMPTY_RECV_ADDRESS = EMPTY_SEND_ADDRESS + 8;

function hasEqualBlocks({ recv }: CollectiveSpec): boolean {
  return recv.every(({ count }) => count === recv[0].count);
}

/** Returns the MPI function for `spec`, and its arguments except for the communicator and the request. */
function selectNativeCall(
  spec: CollectiveSpec,
  send: BufferArguments,
  recv: BufferArguments,
): [NativeCollectiveName, ...NativeArgument[]] {
  const { name, type, root } = spec;
  const { count } = spec.send[0] ?? spec.recv[0] ?? { count: 0 };
  const getCountAndType = (length: number): number[] => [
    getNativeCount(length, undefined),
    getDatatype(type, length, undefined),
  ];
  const op = OPS[spec.op?.code ?? 0];
  switch (name) {
    case "bcast":
      return ["Bcast", RECV_BUFFER, ...getCountAndType(count), root];
    case "reduce":
      return ["Reduce", SEND_BUFFER, RECV_BUFFER, ...getCountAndType(count), op, root];
    case "allreduce":
      return ["Allreduce", SEND_BUFFER, RECV_BUFFER, ...getCountAndType(count), op];
    case "scan":
      return ["Scan", SEND_BUFFER, RECV_BUFFER, ...getCountAndType(count), op];
    case "exscan":
      return ["Exscan", SEND_BUFFER, RECV_BUFFER, ...getCountAndType(count), op];
    case "reduceScatter":
      return ["Reduce_scatter", SEND_BUFFER, RECV_BUFFER, send.getVectorArguments(name)[0], DATATYPES[type.id], op];
    case "gather":
      return ["Gatherv", SEND_BUFFER, ...getCountAndType(count), RECV_BUFFER, ...recv.getVectorArguments(name), root];
    case "scatter":
      return [
        "Scatterv",
        SEND_BUFFER,
        ...send.getVectorArguments(name),
        RECV_BUFFER,
        ...getCountAndType(spec.recv[0].count),
        root,
      ];
    case "alltoall":
      return [
        "Alltoallv",
        SEND_BUFFER,
        ...send.getVectorArguments(name),
        RECV_BUFFER,
        ...recv.getVectorArguments(name),
      ];
    case "allgather":
      return hasEqualBlocks(spec)
        ? ["Allgather", SEND_BUFFER, ...getCountAndType(count), RECV_BUFFER, ...getCountAndType(count)]
        : ["Allgatherv", SEND_BUFFER, ...getCountAndType(count), RECV_BUFFER, ...recv.getVectorArguments(name)];
    default:
      return ["Barrier"];
  }
}

/** The context that owns the communicator, if an MPI_Comm_idup of that communicator may be pending. */
export interface PendingDuplicateWaiter {
  waitForPendingDuplicate(): void;
}

export class NativeCollective extends Request implements Collective {
  private readonly send: BufferArguments;
  private readonly recv: BufferArguments;
  private readonly name: NativeCollectiveName;
  private readonly nonblockingCall: NativeFunction;
  private readonly isBlocking: boolean;
  private readonly args: NativeArgument[];
  private readonly sendArgIndex: number;
  private readonly recvArgIndex: number;
  private readonly inPlace: boolean;
  private readonly readsRecvBuffer: boolean;
  private readonly writesRecvBuffer: boolean;
  private buffers: readonly Data[] | undefined = undefined;
  /** The staging buffer that the current call receives into, if any. */
  private stagingBuffer: Numbers | undefined = undefined;
  private usesStaging = false;
  private lastBuffers: readonly Data[] | undefined = undefined;
  /**
   * When the same `buffers` list is passed twice in a row, `boundCall` caches the call with all its arguments bound.
   */
  private boundBuffers: readonly Data[] | undefined = undefined;
  private boundCall!: (...request: number[]) => number;
  private readonly spec: CollectiveSpec;
  private readonly context: PendingDuplicateWaiter | undefined;

  constructor(spec: CollectiveSpec, rank: number, comm: number, context?: PendingDuplicateWaiter) {
    super();
    this.spec = spec;
    this.context = context;
    const { name, type } = spec;
    const isBcastRoot = name === "bcast" && rank === spec.root;
    // Ranks may differ in `spec.inPlace`. MPI_IN_PLACE is used only for allreduce; the other collectives would require
    // the ranks to agree, so they stage one of the two buffers instead.
    this.inPlace = spec.inPlace && name === "allreduce";
    const stagedBuffer =
      !spec.inPlace || this.inPlace ? "none" : name === "scatter" || name === "reduceScatter" ? "recv" : "send";
    const isResultUndefined = name === "exscan" && rank === 0;
    const recvHasDisplacements = name === "gather" || name === "alltoall" || !hasEqualBlocks(spec);
    this.readsRecvBuffer = this.inPlace || isBcastRoot;
    this.writesRecvBuffer = !isResultUndefined && !isBcastRoot;
    this.send = new BufferArguments(
      type,
      spec.send,
      name !== "scatter" && name !== "alltoall",
      stagedBuffer === "send",
    );
    this.recv = new BufferArguments(
      type,
      spec.recv,
      !recvHasDisplacements,
      stagedBuffer === "recv" || isResultUndefined,
    );
    [this.name, ...this.args] = selectNativeCall(spec, this.send, this.recv);
    this.nonblockingCall = mpi[getNonblockingName(this.name)];
    this.isBlocking = spec.form === "blocking";
    this.args.push(comm);
    this.sendArgIndex = this.args.indexOf(SEND_BUFFER);
    this.recvArgIndex = this.args.indexOf(RECV_BUFFER);
  }

  private bindBuffers(buffers: readonly Data[]): void {
    const { args, send, recv } = this;
    this.buffers = buffers;
    this.usesStaging = false;
    if (this.sendArgIndex >= 0) {
      const stagingBuffer = this.inPlace ? undefined : send.createStagingBuffer(buffers);
      this.usesStaging ||= stagingBuffer !== undefined;
      args[this.sendArgIndex] = this.inPlace
        ? MPI.IN_PLACE
        : stagingBuffer
          ? send.pack(stagingBuffer, buffers)
          : send.getPointer(buffers, EMPTY_SEND_ADDRESS);
    }
    if (this.recvArgIndex >= 0) {
      const stagingBuffer = recv.createStagingBuffer(buffers);
      if (stagingBuffer && this.readsRecvBuffer) recv.pack(stagingBuffer, buffers);
      this.usesStaging ||= stagingBuffer !== undefined;
      this.stagingBuffer = stagingBuffer;
      args[this.recvArgIndex] = stagingBuffer ?? recv.getPointer(buffers, EMPTY_RECV_ADDRESS);
    }
  }

  /** Copies out any staged result, and drops the references to the buffers so that they can be garbage collected. */
  private unbindBuffers(code: number): Failure | undefined {
    const { stagingBuffer, args } = this;
    if (stagingBuffer && this.writesRecvBuffer && code === 0)
      this.recv.unpack(stagingBuffer, this.buffers as readonly Data[]);
    if (this.sendArgIndex >= 0) args[this.sendArgIndex] = SEND_BUFFER;
    if (this.recvArgIndex >= 0) args[this.recvArgIndex] = RECV_BUFFER;
    this.stagingBuffer = undefined;
    this.buffers = undefined;
    return code === 0 ? undefined : binding.createFailure(code);
  }

  /**
   * Binds `buffers` and updates `boundCall`. An instance is always blocking or always non-blocking, so `call` never
   * changes.
   */
  private prepareCall(buffers: readonly Data[], call: NativeFunction): void {
    this.bindBuffers(buffers);
    if (buffers === this.lastBuffers && !this.usesStaging) {
      // Bind addresses instead of arrays, so that `boundCall` does not prevent their garbage collection.
      const boundArgs = this.args.map((arg) => (typeof arg === "number" ? arg : getKoffi().address(arg)));
      this.boundCall = call.bind(undefined, ...(boundArgs as number[]));
      this.boundBuffers = buffers;
    }
    this.lastBuffers = buffers;
  }

  start(buffers: readonly Data[]): Operation {
    this.context?.waitForPendingDuplicate();
    this.done = false;
    if (buffers === this.boundBuffers) {
      this.buffers = buffers;
      this.track(this.boundCall(getNextRequestAddress()));
    } else {
      this.prepareCall(buffers, this.nonblockingCall);
      this.track(this.nonblockingCall(...this.args, getNextRequestAddress()));
    }
    enableBackgroundProgress();
    return this;
  }

  run(buffers: readonly Data[]): Failure | undefined {
    if (!this.isBlocking) {
      if (!this.start(buffers).done) wait(this);
      return this.failure;
    }
    if (buffers !== this.boundBuffers || needsJavaScriptProgress()) return this.runUncached(buffers);
    const code = this.boundCall();
    return code === 0 ? undefined : binding.createFailure(code);
  }

  private runUncached(buffers: readonly Data[]): Failure | undefined {
    this.prepareCall(buffers, mpi[this.name]);
    return this.unbindBuffers(callBlocking(this.name, this.args));
  }

  override completeWithStatus(code: number): void {
    this.complete(this.unbindBuffers(code));
  }

  override getWaitReason(): WaitReason {
    return { type: "collective", collective: this.spec.name, peers: [] };
  }
}
