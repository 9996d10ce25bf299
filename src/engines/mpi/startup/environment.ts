// Configures the MPI library and UCX through environment variables. Values that the user has set are never overridden.

import { randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { getKoffi, hasSymbol, isOpenMpi4, type Library } from "../binding.ts";
import type { Launcher } from "./launcher.ts";

const { env } = process;

/**
 * Whether a mapping directly above the C heap prevents it from growing. V8 allocates its code range there, and in a few
 * percent of process starts the two are adjacent.
 */
function isHeapGrowthBlocked(): boolean {
  const maps = existsSync("/proc/self/maps") ? readFileSync("/proc/self/maps", "utf8") : "";
  const [, heapEnd, nextMappingStart] = [...maps.matchAll(/^\w+-(\w+) .*\[heap\]\n(?=(\w+)-)/gm)].at(-1) ?? [];
  const pageBytes = getKoffi().load(null).func("int getpagesize()")();
  return Number.parseInt(nextMappingStart, 16) - Number.parseInt(heapEnd, 16) < 2 * pageBytes;
}

/** Sets the variables that UCX reads when it is loaded. */
export function configureBeforeLoad(): void {
  // UCX tests its memory hooks by growing the heap by one page and shrinking it again, even if growing failed.
  if (isHeapGrowthBlocked()) {
    env.UCX_MEM_MMAP_HOOK_MODE ??= "none";
    env.UCX_MEM_EVENTS ??= "no";
  }
  // UCX would otherwise handle the signals that V8 uses for WebAssembly bounds checks.
  env.UCX_ERROR_SIGNALS ??= "";
  env.UCX_DEBUG_SIGNO ??= "0";
}

/** Whether the MCA `selection`, such as "sm,rdma" or "^ucx", enables `component`. */
function isComponentEnabled(selection: string, component: string): boolean {
  return selection.replace(/^\^/, "").split(",").includes(component) !== selection.startsWith("^");
}

/** Calls the UCX function `name` with string arguments. Returns undefined if the MPI library has not loaded UCX. */
function callUcx(returnType: string, name: string, ...args: string[]): string | undefined {
  const processSymbols = getKoffi().load(null);
  const parameters = args.map(() => "const char *");
  return hasSymbol(processSymbols, name) ? processSymbols.func(name, returnType, parameters)(...args) : undefined;
}

export function getUcxVersion(): string | undefined {
  return callUcx("const char *", "ucp_get_version_string");
}

/**
 * Selects a per-process directory for the backing files of windows, and returns its path. Open MPI 4 uses the same file
 * name for windows that disjoint communicators create concurrently.
 */
export function configureWindowDirectory(library: Library): string | undefined {
  if (!isOpenMpi4(library) || env.OMPI_MCA_osc_rdma_backing_directory !== undefined) return undefined;
  env.OMPI_MCA_osc_rdma_backing_directory = join(
    existsSync("/dev/shm") ? "/dev/shm" : tmpdir(),
    `mpi4ts-${randomUUID()}`,
  );
  return env.OMPI_MCA_osc_rdma_backing_directory;
}

/**
 * Open MPI 4 closes the UCX connections of windows without a barrier, after all data has arrived. A rank whose peer has
 * already disconnected would log a harmless error into the program's output.
 */
export function configureBeforeFinalize(library: Library): void {
  if (isOpenMpi4(library) && env.UCX_LOG_LEVEL === undefined) {
    callUcx("int", "ucs_global_opts_set_value", "LOG_LEVEL", "fatal");
  }
}

/** Sets the variables that MPI_Init reads. Returns whether to request only MPI_THREAD_SERIALIZED. */
export function configureBeforeInit(library: Library, { size, localSize }: Launcher): boolean {
  const isSerializedRequested = env.MPI4TS_SERIALIZED === "1";
  if (library.abi !== "openmpi") {
    // MPICH assumes that a window starts at its memory registration, but UCX 1.13's cache merges registrations.
    if (getUcxVersion()?.startsWith("1.13.")) env.UCX_RCACHE_ENABLE ??= "n";
    return isSerializedRequested;
  }
  // The omitted instruction sets saturate 8-bit and 16-bit sums, which must wrap. Floating-point ops stay vectorized.
  env.OMPI_MCA_op_avx_support ??= "SSE,SSE2,AVX,AVX512F";
  // With hardware atomics for single elements, the logical ops behave as bitwise ops.
  env.OMPI_MCA_osc_rdma_acc_use_amo ??= "0";
  env.OMPI_MCA_osc_rdma_max_attach ??= "1024";
  if (!isOpenMpi4(library)) {
    // Short blocks would be accumulated with one compare-and-swap loop per element, which does not always terminate.
    env.OMPI_MCA_osc_rdma_network_max_amo ??= "0";
    // Without InfiniBand, the "ucx" component only prints warnings.
    if (!existsSync("/sys/class/infiniband")) env.OMPI_MCA_osc ??= "^ucx";
    return isSerializedRequested;
  }
  // The "rdma" component crashes in compare-and-swap over shared memory, so prefer "sm" wherever it applies.
  env.OMPI_MCA_osc_rdma_priority ??= "90";
  // Over TCP only "ucx" and "pt2pt" can create windows, and "pt2pt" does not support MPI_THREAD_MULTIPLE. Debian
  // disables both.
  if (size !== localSize) env.OMPI_MCA_osc ??= isSerializedRequested ? "^ucx" : "^pt2pt";
  const selection = env.OMPI_MCA_osc;
  return (
    isSerializedRequested ||
    (selection !== undefined && isComponentEnabled(selection, "pt2pt") && !isComponentEnabled(selection, "ucx"))
  );
}
