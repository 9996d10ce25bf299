// Reproduces, with no JavaScript, the bugs in MPI libraries that docs/clusters.md lists under known limits:
//   mpicc test/engines/mpi/library-bugs.c -o library-bugs && mpiexec -n 2 ./library-bugs
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank;

static void check_truncation_overrun(void) {
  enum { LENGTH = 1 << 17 };
  static char bytes[LENGTH];
  if (rank == 0) {
    MPI_Send(memset(bytes, 1, LENGTH), LENGTH, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    return;
  }
  MPI_Recv(bytes, LENGTH / 2, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  printf("a message that is too long %s the buffer\n", bytes[LENGTH - 1] ? "OVERRUNS" : "stays inside");
}

static void time_reversed_tags(int count) {
  MPI_Request *requests = malloc(count * sizeof *requests);
  double start = MPI_Wtime();
  if (rank == 0) {
    for (int tag = 0; tag < count; tag++) MPI_Isend(NULL, 0, MPI_BYTE, 1, tag, MPI_COMM_WORLD, &requests[tag]);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
  } else {
    for (int tag = count; tag--;) MPI_Recv(NULL, 0, MPI_BYTE, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    printf("%d messages received in reverse: %.3f s\n", count, MPI_Wtime() - start);
  }
  free(requests);
  MPI_Barrier(MPI_COMM_WORLD);
}

// On two hosts, with 3 ranks: rank 1 finalizes while rank 0 is still in the library. MPICH 4.0 over TCP then hangs.
static void finalize_early(void) {
  if (rank < 2) MPI_Sendrecv_replace(NULL, 0, MPI_BYTE, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank == 2) sleep(1);
  if (rank != 1) MPI_Sendrecv_replace(NULL, 0, MPI_BYTE, 2 - rank, 0, 2 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(void) {
  MPI_Init(NULL, NULL);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int size;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (size == 3) {
    finalize_early();
    return MPI_Finalize();
  }
  check_truncation_overrun();
  for (int count = 5000; count <= 20000; count *= 2) time_reversed_tags(count);
  return MPI_Finalize();
}
