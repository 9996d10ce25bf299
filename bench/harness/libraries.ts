// The C MPI libraries: where each is installed, and the launch settings that keep its traffic on this host.
import { existsSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { type Command, runCommand } from "./child-process.ts";
import { getProjectPath } from "./paths.ts";

export interface Library {
  readonly name: string;
  readonly mpicc: string;
  readonly mpiexec: string;
  readonly installCommand: string;
  readonly linkFlags: readonly string[];
  readonly launcherFlags: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  /** Launcher flags that bind each rank to a core. Not used for multithreaded jobs. */
  readonly bindingFlags: readonly string[];
  /** False for MPICH, which takes milliseconds per call when there are more ranks than cores. */
  readonly supportsOversubscription: boolean;
  /** The path of a Python interpreter whose mpi4py uses this library. */
  readonly python?: string;
}

type LaunchSettings = Pick<Library, "launcherFlags" | "env" | "bindingFlags" | "supportsOversubscription">;

const CONDA_LIBRARIES_DIRECTORY = resolve(process.env.MPI4TS_PEERS ?? getProjectPath("build/peers"));

function createOpenMpiSettings(transports: Readonly<Record<string, string>>): LaunchSettings {
  return {
    launcherFlags: ["--oversubscribe"],
    env: {
      OMPI_CC: "gcc",
      OMPI_ALLOW_RUN_AS_ROOT: "1",
      OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: "1",
      OMPI_MCA_pml: "ob1",
      OMPI_MCA_osc: "^ucx,pt2pt",
      ...transports,
    },
    bindingFlags: [],
    supportsOversubscription: true,
  };
}

const OPEN_MPI_4 = createOpenMpiSettings({ OMPI_MCA_btl: "self,vader", OMPI_MCA_oob_tcp_if_include: "lo" });
// Open MPI 5 cannot restrict its control channel to loopback, but it starts no daemon for a single-host job.
const OPEN_MPI_5 = createOpenMpiSettings({ OMPI_MCA_btl: "self,sm" });

const MPICH: LaunchSettings = {
  launcherFlags: ["-launcher", "fork", "-hosts", "127.0.0.1", "-iface", "lo"],
  env: { MPICH_CC: "gcc", UCX_TLS: "self,sm", FI_PROVIDER: "shm" },
  bindingFlags: ["-bind-to", "core"],
  supportsOversubscription: false,
};

function createDebianLibrary(name: string, packages: string, settings: LaunchSettings): Library {
  const installCommand = `apt-get install ${packages}`;
  return { name, mpicc: `mpicc.${name}`, mpiexec: `mpiexec.${name}`, installCommand, linkFlags: [], ...settings };
}

function createCondaForgeLibrary(name: string, packages: string, settings: LaunchSettings): Library {
  const prefix = join(CONDA_LIBRARIES_DIRECTORY, name);
  const installCommand = `micromamba create -p ${prefix} -c conda-forge ${packages}`;
  // Without an rpath, the dynamic loader finds no library, or Debian's library of the same name.
  const linkFlags = [`-Wl,-rpath,${prefix}/lib`];
  return {
    name,
    mpicc: `${prefix}/bin/mpicc`,
    mpiexec: `${prefix}/bin/mpiexec`,
    installCommand,
    linkFlags,
    ...settings,
  };
}

const LIBRARIES: readonly Library[] = [
  createDebianLibrary("openmpi", "openmpi-bin libopenmpi-dev", OPEN_MPI_4),
  createDebianLibrary("mpich", "mpich libmpich-dev", MPICH),
  {
    ...createCondaForgeLibrary("openmpi5", "openmpi=5 mpi4py numpy", OPEN_MPI_5),
    python: join(CONDA_LIBRARIES_DIRECTORY, "openmpi5/bin/python"),
  },
  createCondaForgeLibrary("mpich5", "mpich=5", MPICH),
];

function isExecutableInstalled(program: string): boolean {
  return (process.env.PATH ?? "").split(delimiter).some((directory) => existsSync(resolve(directory, program)));
}

function hasMpi4py(python: string): boolean {
  return !runCommand({ program: python, args: ["-c", "import mpi4py, numpy"], timeoutSeconds: 30 }, "mpi4py").failure;
}

/** Returns the installed libraries, and prints the installation command for each missing one. */
export function findLibraries(): Library[] {
  return LIBRARIES.flatMap((library) => {
    const { python, ...withoutPython } = library;
    const hasC = isExecutableInstalled(library.mpicc) && isExecutableInstalled(library.mpiexec);
    if (hasC && (!python || hasMpi4py(python))) return [library];
    console.log(`${hasC ? "mpi4py" : library.name} is missing. To install it: ${library.installCommand}`);
    return hasC ? [withoutPython] : [];
  });
}

export interface MpiJob {
  readonly rankCount: number;
  readonly argv: readonly string[];
  readonly timeoutSeconds: number;
  readonly isMultithreaded?: boolean;
}

export function createMpiexecCommand(
  library: Library,
  { rankCount, argv, timeoutSeconds, isMultithreaded }: MpiJob,
): Command {
  const bindingFlags = isMultithreaded ? ["--bind-to", "none"] : library.bindingFlags;
  return {
    program: library.mpiexec,
    args: [...library.launcherFlags, ...bindingFlags, "-n", String(rankCount), ...argv],
    env: { ...library.env, MPIEXEC_TIMEOUT: String(timeoutSeconds) },
    timeoutSeconds,
  };
}
