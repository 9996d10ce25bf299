// Rank 1 of a job whose rank 0 is mixed.ts. An extra collective on either rank would hang the job or corrupt a value.
#include <assert.h>
#include <mpi.h>
#include <stdio.h>

int main(void) {
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Init(NULL, NULL);

  double values[3];
  MPI_Recv(values, 3, MPI_DOUBLE, 0, 7, world, MPI_STATUS_IGNORE);
  int sums[2] = {values[0] + values[1], values[1] + values[2]};
  MPI_Send(sums, 2, MPI_INT, 0, 8, world);

  float factor;
  MPI_Bcast(&factor, 1, MPI_FLOAT, 0, world);
  double total = 10 * factor;
  MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_DOUBLE, MPI_SUM, world);
  assert(total == 26);

  int local_value = 21, received[2], counts[2] = {1, 1}, offsets[2] = {0, 1};
  MPI_Request request;
  MPI_Iallgather(&local_value, 1, MPI_INT, received, 1, MPI_INT, world, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  assert(received[0] == 20);
  MPI_Gatherv(&local_value, 1, MPI_INT, NULL, NULL, NULL, MPI_INT, 0, world);
  MPI_Alltoallv(sums, counts, offsets, MPI_INT, received, counts, offsets, MPI_INT, world);
  assert(received[0] == 31 && received[1] == sums[1]);
  MPI_Barrier(world);

  puts("C passed");
  return MPI_Finalize();
}
