/* Times a benchmark case of the C baselines and prints the result, by the method of ../harness/timing.ts. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define BATCH_COUNT 5
#define BATCH_SECONDS 0.02
#define MIN_BATCH_SECONDS 0.015

static int rank, size;
static int bytes; /* The payload size of the current case. */
static const char *filter = "";

static void init_cases(int argc, char **argv) {
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  if (argc > 1) filter = argv[1];
}

static double time_slowest_rank(void (*loop)(long), long iterations) {
  MPI_Barrier(WORLD);
  double seconds = MPI_Wtime();
  loop(iterations);
  seconds = MPI_Wtime() - seconds;
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, WORLD);
  return seconds;
}

static int compare_doubles(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double measure_seconds_per_iteration(void (*loop)(long)) {
  for (long iterations = 1;; iterations *= 2) {
    if (time_slowest_rank(loop, iterations) < BATCH_SECONDS) continue;
    double batch_seconds[BATCH_COUNT];
    int completed_count = 0;
    while (completed_count < BATCH_COUNT &&
           (batch_seconds[completed_count] = time_slowest_rank(loop, iterations)) >= MIN_BATCH_SECONDS)
      completed_count++;
    if (completed_count < BATCH_COUNT) continue;
    qsort(batch_seconds, BATCH_COUNT, sizeof(double), compare_doubles);
    return batch_seconds[BATCH_COUNT / 2] / iterations;
  }
}

static void run_case(const char *operation, int payload_bytes, void (*loop)(long), int operations_per_iteration) {
  char name[64];
  snprintf(name, sizeof name, "%s/%d/n%d", operation, payload_bytes, size);
  if (!strstr(name, filter)) return;
  bytes = payload_bytes;
  loop(1);
  double seconds = measure_seconds_per_iteration(loop) / operations_per_iteration;
  if (rank == 0) printf("%s\t%.1f\n", name, seconds * 1e9);
  fflush(stdout);
}
