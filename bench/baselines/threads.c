/* The C baseline of accumulate-threads: two threads of rank 0 accumulate to rank 1 concurrently. It is a separate
 * program because MPI_THREAD_MULTIPLE slows every call, and some libraries fail under it.
 * Usage: mpiexec -n 2 threads [SUBSTRING], with ranks not bound to cores. */
#include <pthread.h>
#include <unistd.h>

#include "measure.h"

static MPI_Win win;

static void *accumulate_ones(void *argument) {
  const double one = 1;
  for (long i = 0, iterations = *(long *)argument; i < iterations; i++) {
    MPI_Accumulate(&one, 1, MPI_DOUBLE, 1, 0, 1, MPI_DOUBLE, MPI_SUM, win);
    MPI_Win_flush(1, win);
  }
  return NULL;
}

static void repeat_threaded_accumulate(long iterations) {
  if (rank == 0) {
    pthread_t second_thread;
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
    pthread_create(&second_thread, NULL, accumulate_ones, &iterations);
    accumulate_ones(&iterations);
    pthread_join(second_thread, NULL);
    MPI_Win_unlock(1, win);
  }
  /* MPI_Barrier would busy-wait and take a core from the two threads; a blocked mpi4ts rank sleeps. */
  MPI_Request barrier_request;
  MPI_Ibarrier(WORLD, &barrier_request);
  for (int done = 0; !done; usleep(100)) MPI_Test(&barrier_request, &done, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
  int provided;
  double *window_base;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  if (provided < MPI_THREAD_MULTIPLE) {
    fputs("this library does not provide MPI_THREAD_MULTIPLE\n", stderr);
    MPI_Abort(WORLD, 1);
  }
  init_cases(argc, argv);
  MPI_Win_allocate(64, 8, MPI_INFO_NULL, WORLD, &window_base, &win);
  *window_base = 0;
  MPI_Barrier(WORLD);
  run_case("accumulate-threads", 8, repeat_threaded_accumulate, 2);
  MPI_Win_free(&win);
  MPI_Finalize();
  return 0;
}
