// Works around a hang in MPI_Finalize. Up to version 4.1, MPICH over UCX flushes each connection and then blocks in a
// PMI barrier, where it no longer responds to flushes. Across hosts, a rank that finalizes later therefore hangs,
// unless every connection has traffic to flush and all ranks start finalizing together.

import { readSync, writeSync } from "node:fs";
import { sleepMs } from "#platform";
import { type Binding, getAddress, type Library } from "../binding.ts";
import { getUcxVersion } from "./environment.ts";
import type { Launcher } from "./launcher.ts";

/** Sends one PMI-1 command to the launcher and returns the response. The library must not be using PMI_FD meanwhile. */
function sendPmiCommand(command: string): string {
  const socket = Number(process.env.PMI_FD);
  const response = Buffer.alloc(2048);
  writeSync(socket, `cmd=${command}\n`);
  let length = 0;
  for (let bytesRead = 1; bytesRead !== 0 && !response.includes("\n"); length += bytesRead) {
    bytesRead = readSync(socket, response, length, response.length - length, null);
  }
  return response.toString("utf8", 0, length);
}

export function needsFinalizeBarrier({ abi, version }: Library, { type, size, localSize }: Launcher): boolean {
  const isAffected = abi === "mpich" && /^MPICH (3|4\.[01])\b/.test(version) && getUcxVersion() !== undefined;
  return isAffected && type === "hydra" && size !== localSize && process.env.PMI_FD !== undefined;
}

/**
 * Must be constructed before MPI_Init. Each mpi4ts rank registers in the launcher's key-value store, so that the
 * barrier can be skipped in a job with ranks in another language, which would not enter it.
 */
export class FinalizeBarrier {
  private readonly kvsName: string | undefined;

  constructor() {
    sendPmiCommand("init pmi_version=1 pmi_subversion=1");
    this.kvsName = /kvsname=(\S+)/.exec(sendPmiCommand("get_my_kvsname"))?.[1];
    sendPmiCommand(`put kvsname=${this.kvsName} key=mpi4ts-${process.env.PMI_RANK} value=1`);
  }

  /** Must be called immediately before MPI_Finalize. Collective. */
  synchronizeRanks(binding: Binding, size: number): void {
    const ranks = Int32Array.from({ length: size }, (_, rank) => rank);
    if (!ranks.every((rank) => / rc=0 /.test(sendPmiCommand(`get kvsname=${this.kvsName} key=mpi4ts-${rank}`)))) return;
    const { functions, constants, resultAddress } = binding;
    const { COMM_WORLD, BYTE, STATUS_IGNORE } = constants;
    const done = new Int32Array(1);
    binding.callForResult("Ibarrier", COMM_WORLD);
    for (; done[0] === 0; sleepMs(1))
      binding.checkReturnCode("MPI_Ibarrier", functions.Test(resultAddress, getAddress(done), STATUS_IGNORE));
    // Send one byte to every rank, so that every connection has traffic to flush.
    const ones = new Int32Array(size).fill(1);
    const createBufferArguments = (): Parameters<typeof functions.Alltoallv> => [
      new Uint8Array(size),
      ones,
      ranks,
      BYTE,
    ];
    binding.checkReturnCode(
      "MPI_Alltoallv",
      functions.Alltoallv(...createBufferArguments(), ...createBufferArguments(), COMM_WORLD),
    );
    sendPmiCommand("barrier_in");
  }
}
