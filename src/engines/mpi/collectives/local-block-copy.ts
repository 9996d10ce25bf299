// Copies a rank's own block of a large alltoall directly, and leaves only the other blocks to the MPI library. MPICH
// would send that block through its transport, which costs several times as much as a copy.

import type { Collective, CollectiveSpec, Slice } from "../../../core/collective.ts";
import type { Failure } from "../../../core/errors.ts";
import type { Data } from "../../../core/layout.ts";
import type { Operation } from "../../../core/operation.ts";
import { copyElements } from "../../../shm/element-copy.ts";
import { NativeCollective, type PendingDuplicateWaiter } from "./native-collective.ts";

/** A local block of at most this size is left to the library. */
const MAX_SELF_SEND_BYTES = 4 << 10;

/** Copies block `rank` of `spec` from the send buffer to the receive buffer, then runs `remoteBlocks`. */
class LocalBlockCopy implements Collective {
  private readonly spec: CollectiveSpec;
  private readonly rank: number;
  private readonly remoteBlocks: NativeCollective;

  constructor(spec: CollectiveSpec, rank: number, remoteBlocks: NativeCollective) {
    this.spec = spec;
    this.rank = rank;
    this.remoteBlocks = remoteBlocks;
  }

  private copyLocalBlock(buffers: readonly Data[]): void {
    const { type, send, recv } = this.spec;
    const to = recv[this.rank];
    const from = send[this.rank];
    copyElements(type, buffers[to.bufferIndex], to.offset, buffers[from.bufferIndex], from.offset, to.count);
  }

  start(buffers: readonly Data[]): Operation {
    this.copyLocalBlock(buffers);
    return this.remoteBlocks.start(buffers);
  }

  run(buffers: readonly Data[]): Failure | undefined {
    this.copyLocalBlock(buffers);
    return this.remoteBlocks.run(buffers);
  }
}

function omitBlock(slices: readonly Slice[], rank: number): readonly Slice[] {
  return slices.with(rank, { ...slices[rank], count: 0 });
}

/** Returns a `NativeCollective` for `spec`, wrapped in a `LocalBlockCopy` if it is an alltoall that needs one. */
export function createNativeCollective(
  spec: CollectiveSpec,
  rank: number,
  comm: number,
  context?: PendingDuplicateWaiter,
): Collective {
  if (spec.name !== "alltoall" || spec.recv[rank].count * spec.type.size <= MAX_SELF_SEND_BYTES) {
    return new NativeCollective(spec, rank, comm, context);
  }
  const remoteSpec = { ...spec, send: omitBlock(spec.send, rank), recv: omitBlock(spec.recv, rank) };
  const remoteBlocks = new NativeCollective(remoteSpec, rank, comm, context);
  // In an in-place call the local block is already in the receive buffer.
  return spec.inPlace ? remoteBlocks : new LocalBlockCopy(spec, rank, remoteBlocks);
}
