// The bundle that initializes, progresses and finalizes an MPI library. A job on threads never loads it.

export { ProgressThread } from "../engines/mpi/startup/progress-thread.ts";
export { abortJob, Session } from "../engines/mpi/startup/session.ts";
