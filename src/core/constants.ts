// MPI_ANY_SOURCE, MPI_ANY_TAG and MPI_PROC_NULL. The values are far below 0, so that a rank or tag that is off by one
// is an error and not a wildcard.
export const ANY_SOURCE = -10001;
export const ANY_TAG = -10002;
export const PROC_NULL = -10003;
