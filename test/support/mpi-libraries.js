// The MPI libraries that the tests run on, and how to launch each so that its traffic stays on this host.
// MPI=mpich,openmpi5 in the environment selects libraries; a selected library that is not installed is an error.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, renameSync } from "node:fs";
import { basename, delimiter, join, resolve } from "node:path";
import { describe, test } from "node:test";
import { fileURLToPath } from "node:url";

const BUILD_DIRECTORY = fileURLToPath(new URL("../../build", import.meta.url));
const LIBRARY_DIRECTORY = resolve(process.env.MPI4TS_PEERS ?? join(BUILD_DIRECTORY, "peers"));

const OPEN_MPI = {
  abi: "openmpi",
  flags: ["--oversubscribe", "--bind-to", "none"],
  env: { OMPI_CC: "gcc", OMPI_ALLOW_RUN_AS_ROOT: "1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: "1" },
};
const MPICH = {
  abi: "mpich",
  flags: ["-launcher", "fork", "-hosts", "127.0.0.1", "-iface", "lo"],
  env: { MPICH_CC: "gcc" },
  loopbackEnv: { UCX_TLS: "self,sm", FI_PROVIDER: "shm" },
};

const describeDebianLibrary = (name, packages) => ({
  name,
  mpicc: [`mpicc.${name}`],
  mpiexec: `mpiexec.${name}`,
  installCommand: `apt-get install ${packages}`,
});
const describeCondaLibrary = (name, directory, packages, mpicc = "mpicc") => ({
  name,
  mpicc: [join(LIBRARY_DIRECTORY, directory, "bin", mpicc), `-Wl,-rpath,${join(LIBRARY_DIRECTORY, directory, "lib")}`],
  mpiexec: join(LIBRARY_DIRECTORY, directory, "bin/mpiexec"),
  installCommand: `micromamba create -p ${join(LIBRARY_DIRECTORY, directory)} -c conda-forge ${packages}`,
});

const LIBRARIES = [
  {
    ...OPEN_MPI,
    ...describeDebianLibrary("openmpi", "openmpi-bin libopenmpi-dev"),
    loopbackEnv: { OMPI_MCA_btl: "self,vader", OMPI_MCA_oob_tcp_if_include: "lo" },
  },
  { ...MPICH, ...describeDebianLibrary("mpich", "mpich libmpich-dev") },
  {
    ...OPEN_MPI,
    ...describeCondaLibrary("openmpi5", "openmpi5", "openmpi=5 mpi4py numpy"),
    loopbackEnv: { OMPI_MCA_pml: "ob1", OMPI_MCA_btl: "self,sm" },
  },
  { ...MPICH, ...describeCondaLibrary("mpich5", "mpich5", "mpich=5") },
  {
    ...MPICH,
    ...describeCondaLibrary("mpich5-abi", "mpich5", "mpich=5", "mpicc_abi"),
    abi: "standard",
    env: { ...MPICH.env, MPI4TS_LIBRARY: join(LIBRARY_DIRECTORY, "mpich5/lib/libmpi_abi.so.1") },
  },
];

export function isInstalled(program) {
  return process.env.PATH.split(delimiter).some((directory) => existsSync(resolve(directory, program)));
}

export const getLibrary = (name) =>
  LIBRARIES.find((library) => library.name === name) ??
  assert.fail(`MPI must name one of ${LIBRARIES.map(({ name }) => name)}`);

/**
 * Defines a suite with `define`, unless `missingReason` says which prerequisite this machine lacks. In that case one
 * skipped test shows the reason, or one failing test if CI or MPI is set in the environment.
 */
export function describeIfAvailable(title, missingReason, define) {
  if (!missingReason) return describe(title, define);
  const isRequired = process.env.CI || process.env.MPI;
  return test(title, { skip: !isRequired && missingReason }, () => assert.fail(missingReason));
}

/** Returns a message with the installation command if the library is not installed, or else undefined. */
export function findMissingInstallation({ mpicc, mpiexec, name, installCommand }) {
  return [mpicc[0], mpiexec].every(isInstalled) ? undefined : `${name} is not installed: ${installCommand}`;
}

/** Each library takes minutes, so outside CI the default is one of the installed ones. */
function getDefaultLibraries() {
  const libraries = ["mpich", "openmpi"].map(getLibrary);
  return process.env.CI ? libraries : [libraries.find((library) => !findMissingInstallation(library)) ?? libraries[0]];
}

export function forEachLibrary(define) {
  for (const library of process.env.MPI?.split(",").map(getLibrary) ?? getDefaultLibraries()) {
    describeIfAvailable(library.name, findMissingInstallation(library), () => define(library));
  }
}

const compiledPaths = new Set();

/** Compiles `source` for `library`, once per process, and returns the path of the output file. */
export function compileC(library, source, flags = [], [compiler, ...options] = library.mpicc) {
  const path = source instanceof URL ? fileURLToPath(source) : source;
  const output = join(BUILD_DIRECTORY, "test", `${basename(path, ".c")}-${library.name}`);
  if (compiledPaths.has(output)) return output;
  mkdirSync(join(BUILD_DIRECTORY, "test"), { recursive: true });
  // Another test process may be executing the existing file, so it is replaced atomically.
  const temporaryPath = `${output}.${process.pid}`;
  execFileSync(compiler, [...options, ...flags, path, "-o", temporaryPath], {
    env: { ...process.env, ...library.env },
  });
  renameSync(temporaryPath, output);
  compiledPaths.add(output);
  return output;
}

/** The mpiexec flags that preload yield.c into MPICH's ranks, so that they yield the CPU while they poll. */
export function getRankFlags(library) {
  if (library.abi === "openmpi") return [];
  return ["-genv", "LD_PRELOAD", compileC(library, new URL("yield.c", import.meta.url), ["-shared", "-fPIC"], ["cc"])];
}

/** Returns a launcher: the command line that precedes "-n", and the environment variables to add. */
export function createLocalLauncher(library) {
  const { mpiexec, flags, env, loopbackEnv } = library;
  return { argv: [mpiexec, ...flags, ...getRankFlags(library)], env: { ...env, ...loopbackEnv } };
}
