// Detects from environment variables which MPI launcher, if any, started this process.

export interface Launcher {
  /** "hydra" is MPICH's mpiexec, and "generic" is any other launcher that provides PMI or PMIx. */
  readonly type: "openmpi" | "hydra" | "slurm" | "generic";
  /** For messages only; code branches on `type`. */
  readonly name: string;
  /** The ABI of the libraries that use this launcher's process management protocol. */
  readonly preferredAbi: "openmpi" | "mpich";
  /** The number of ranks in the job, or undefined if the launcher does not report it. */
  readonly size: number | undefined;
  /** The number of ranks on this host, or undefined if the launcher does not report it. */
  readonly localSize: number | undefined;
  /** Whether the launcher reports that every rank runs the same command. */
  readonly isSingleProgram: boolean;
}

/** Set by a rank, so that its child processes ignore the launcher variables that they inherit. */
export const INSIDE_RANK = "MPI4TS_INSIDE_RANK";

function parseCount(text: string | undefined): number | undefined {
  return Number.parseInt(text ?? "", 10) || undefined;
}

export function findLauncher(env: NodeJS.ProcessEnv = process.env): Launcher | undefined {
  const createLauncher = (
    type: Launcher["type"],
    name: string,
    preferredAbi: Launcher["preferredAbi"],
    size?: string,
    localSize?: string,
  ): Launcher => ({
    type,
    name,
    preferredAbi,
    size: parseCount(size),
    localSize: parseCount(localSize),
    isSingleProgram: env.OMPI_NUM_APP_CTX === "1",
  });
  if (env[INSIDE_RANK]) return undefined;
  // Inside an allocation, mpiexec starts its daemons with srun, so Slurm's variables are checked last.
  if (env.OMPI_COMM_WORLD_SIZE) {
    return createLauncher(
      "openmpi",
      "Open MPI's mpiexec",
      "openmpi",
      env.OMPI_COMM_WORLD_SIZE,
      env.OMPI_COMM_WORLD_LOCAL_SIZE,
    );
  }
  if (env.MPI_LOCALNRANKS)
    return createLauncher("hydra", "MPICH's mpiexec", "mpich", env.PMI_SIZE, env.MPI_LOCALNRANKS);
  const hasPmix = env.PMIX_RANK !== undefined;
  const hasPmi = hasPmix || env.PMI_RANK !== undefined;
  const preferredAbi = hasPmix ? "openmpi" : "mpich";
  const taskCount = env.SLURM_STEP_NUM_TASKS;
  // A step with one task and no MPI plugin is an interactive Slurm shell, not an MPI job.
  if (taskCount && (hasPmi || taskCount !== "1")) {
    return createLauncher("slurm", "Slurm's srun", preferredAbi, taskCount, env.SLURM_STEP_TASKS_PER_NODE);
  }
  return hasPmi
    ? createLauncher("generic", `a ${hasPmix ? "PMIx" : "PMI"} launcher`, preferredAbi, env.PMI_SIZE)
    : undefined;
}
