// Finds and loads the MPI library that belongs to a launcher, and detects its ABI.

import { existsSync, readFileSync, readlinkSync } from "node:fs";
import { machine } from "node:os";
import { basename, dirname, join } from "node:path";
import type { LibraryHandle } from "koffi";
import type { AbiName } from "../abi.ts";
import { getKoffi, hasSymbol, type Library } from "../binding.ts";
import type { Launcher } from "./launcher.ts";

const SONAMES = {
  openmpi: ["libmpi.so.40"],
  mpich: ["libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12", "libmpi_abi.so.1"],
};
const LAUNCHER_EXECUTABLES = /^(orte(run|d)|prte(run|d)?|(hydra_)?pmi_proxy|mpiexec.*)$/;
/**
 * RTLD_NOW | RTLD_GLOBAL, for the library's plugins, | RTLD_NODELETE, since the library has threads and exit handlers.
 */
const DLOPEN_FLAGS = 0x2 | 0x100 | 0x1000;
const MAX_VERSION_BYTES = 8192;

/** Returns the path of the launcher's executable, if it is an ancestor of this process. */
function findLauncherExecutable(): string | undefined {
  try {
    for (let pid = process.ppid; pid > 1;) {
      const executable = readlinkSync(`/proc/${pid}/exe`);
      if (LAUNCHER_EXECUTABLES.test(basename(executable))) return executable;
      pid = Number(/^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]);
    }
  } catch {
    // The remaining ancestors belong to another user and cannot be inspected.
  }
  return undefined;
}

/**
 * In order of preference: the libraries installed with the launcher, then sonames for the dynamic loader to resolve.
 */
function getCandidatePaths({ preferredAbi }: Launcher): string[] {
  const executable = findLauncherExecutable();
  const subdirectories = executable ? ["lib", "lib64", "lib/release", `lib/${machine()}-linux-gnu`] : [];
  const directories = subdirectories.map((directory) => join(dirname(executable as string), "..", directory));
  if (process.env.OMPI_LIBDIR_LOC) directories.unshift(process.env.OMPI_LIBDIR_LOC);
  const installed = directories
    .flatMap((directory) => SONAMES[preferredAbi].map((file) => join(directory, file)))
    .filter(existsSync);
  return [...new Set([...installed, ...SONAMES[preferredAbi], ...SONAMES.openmpi, ...SONAMES.mpich])];
}

function detectAbi(library: LibraryHandle, version: string): AbiName | undefined {
  const major = new Int32Array(1);
  if (hasSymbol(library, "MPI_Abi_get_version")) {
    library.func("int MPI_Abi_get_version(void *major, void *minor)")(major, new Int32Array(1));
  }
  if (major[0] > 0) return "standard";
  if (hasSymbol(library, "ompi_mpi_comm_world")) return "openmpi";
  return /MPICH|MVAPICH|Intel/.test(version) ? "mpich" : undefined;
}

function openLibrary(path: string): Library {
  const library = getKoffi().load(path, { global: true });
  getKoffi().load(null).func("void *dlopen(const char *path, int flags)")(path, DLOPEN_FLAGS);
  const text = Buffer.alloc(MAX_VERSION_BYTES);
  library.func("int MPI_Get_library_version(void *text, void *length)")(text, new Int32Array(1));
  const description = text.toString("utf8", 0, text.indexOf(0));
  const version = description.split(/[,\n]/)[0].replace(/\s+(Version:\s*)?/g, " ");
  const abi = detectAbi(library, description);
  if (abi === undefined)
    throw new Error(`${version} has an unsupported ABI; expected the Open MPI, MPICH or MPI 5 standard ABI`);
  return { path, abi, version };
}

export function findLibrary(launcher: Launcher): Library {
  const configuredPath = process.env.MPI4TS_LIBRARY;
  const loadErrors: string[] = [];
  for (const path of configuredPath ? [configuredPath] : getCandidatePaths(launcher)) {
    try {
      return openLibrary(path);
    } catch (error) {
      loadErrors.push(`\n  ${path}: ${(error as Error).message.split("\n")[0]}`);
    }
  }
  const remedy = configuredPath
    ? "Correct MPI4TS_LIBRARY"
    : "Load the site's MPI module, or set MPI4TS_LIBRARY to its libmpi";
  throw new Error(`started by ${launcher.name}, but no MPI library could be loaded. ${remedy}.${loadErrors.join("")}`);
}
