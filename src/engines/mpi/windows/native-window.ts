// Creates MPI windows, zeroes the memory that the library allocates, and opens the permanent MPI_Win_lock_all epoch.

import { mkdirSync, rmSync } from "node:fs";
import { createMpiError } from "../../../core/errors.ts";
import { services } from "../../../core/runtime-services.ts";
import type { WindowSpec } from "../../../core/window.ts";
import { getAddress, getKoffi, type NativeArgument, readUint64 } from "../binding.ts";
import { binding, checkReturnCode, MPI, mpi, processInfo, processState } from "../native.ts";
import { WINDOW_DIRECTORY_USERS } from "../process-info.ts";
import type { FunctionName } from "../signatures.ts";
import { withWindowsLock } from "./shared-state.ts";

type NativeWindow = [handle: number, address: number];

const basePointer = new Int32Array(2);

/** The directory exists only while a window is being created, so that a killed rank leaves no files behind. */
function withWindowDirectory(create: () => number): number {
  const directory = processInfo.windowDirectory;
  if (directory === undefined) return create();
  withWindowsLock(() => processState[WINDOW_DIRECTORY_USERS]++ === 0 && mkdirSync(directory, { mode: 0o700 }));
  try {
    return create();
  } finally {
    withWindowsLock(
      () => --processState[WINDOW_DIRECTORY_USERS] === 0 && rmSync(directory, { recursive: true, force: true }),
    );
  }
}

function createNativeWindow(call: string, name: FunctionName, ...args: NativeArgument[]): number {
  checkReturnCode(
    call,
    withWindowDirectory(() => mpi[name](...args, binding.resultAddress)),
  );
  const handle = binding.readHandle(binding.result, 0);
  mpi.Win_set_errhandler(handle, MPI.ERRORS_RETURN);
  checkReturnCode(call, mpi.Win_lock_all(MPI.MODE_NOCHECK, handle));
  return handle;
}

/**
 * Checks that MPI_WIN_BASE equals `address`; otherwise every access would be displaced. A mismatch ends the job instead
 * of throwing, because the other ranks are already in the next collective call.
 */
function checkBaseAddress(call: string, handle: number, address: number): void {
  checkReturnCode(call, mpi.Win_get_attr(handle, MPI.WIN_BASE, binding.resultAddress, new Int32Array(1)));
  const shift = address - readUint64(binding.result, 0);
  if (shift === 0) return;
  const problem = `${call}: MPI_WIN_BASE is ${shift} bytes below the window's memory; set UCX_RCACHE_ENABLE=n`;
  services.failJob(createMpiError("ERR_WIN", problem), 1);
}

function zeroMemory(address: number, bytes: number): void {
  if (bytes !== 0) new Uint8Array(getKoffi().view(BigInt(address), bytes)).fill(0);
}

export function allocateNativeWindow(call: string, isShared: boolean, bytes: number, comm: number): NativeWindow {
  // Round up to whole cache lines, to avoid false sharing between ranks on one host.
  const size = isShared ? bytes : Math.ceil(bytes / 64) * 64;
  const handle = createNativeWindow(
    call,
    isShared ? "Win_allocate_shared" : "Win_allocate",
    size,
    1,
    MPI.INFO_NULL,
    comm,
    basePointer,
  );
  const address = readUint64(basePointer, 0);
  if (bytes !== 0) checkBaseAddress(call, handle, address);
  zeroMemory(address, bytes);
  return [handle, address];
}

export function getSharedSegmentAddress(window: number, rank: number): number {
  checkReturnCode(
    "allocateSharedWindow",
    mpi.Win_shared_query(window, rank, basePointer, basePointer, binding.resultAddress),
  );
  return readUint64(binding.result, 0);
}

export function createDataWindow({ call, type, length, memory }: WindowSpec, comm: number): NativeWindow {
  const bytes = length * type.size;
  if (call === "createDynamicWindow") return [createNativeWindow(call, "Win_create_dynamic", MPI.INFO_NULL, comm), 0];
  if (memory === undefined) return allocateNativeWindow(call, call === "allocateSharedWindow", bytes, comm);
  const address = getAddress(memory);
  const handle = createNativeWindow(call, "Win_create", address, bytes, 1, MPI.INFO_NULL, comm);
  if (bytes !== 0) checkBaseAddress(call, handle, address);
  return [handle, address];
}
