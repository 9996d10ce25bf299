/* The C baseline of the cases in ../cases/, for any MPI library. Keep each case identical in both implementations.
 * Usage: mpiexec -n N cases [SUBSTRING]. Prints "name<TAB>nanoseconds" per case. */
#include <stdint.h>

#include "measure.h"

#define MAX_BYTES (4 << 20)
#define BURST_LENGTH 64
#define MATRIX_ROWS 1024
#define MATRIX_COLUMNS 100

static int peer;
static double *src, *dst, *window_base;
static volatile int64_t *flag;
static int64_t expected_flag;
static MPI_Win win, flag_win;
static MPI_Group peer_group;
static MPI_Datatype column;
static MPI_Comm ring;

static void repeat_pingpong(long iterations) {
  for (long i = 0; i < iterations; i++) {
    if (rank == 0) MPI_Send(src, bytes, MPI_BYTE, 1, 0, WORLD);
    MPI_Recv(dst, bytes, MPI_BYTE, peer, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(src, bytes, MPI_BYTE, 0, 0, WORLD);
  }
}

/* Like pingpong, but each rank sends back what it has just received, so the data is always freshly written. */
static void repeat_echo(long iterations) {
  for (long i = 0; i < iterations; i++) {
    if (rank == 0) MPI_Send(dst, bytes, MPI_BYTE, 1, 0, WORLD);
    MPI_Recv(dst, bytes, MPI_BYTE, peer, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(dst, bytes, MPI_BYTE, 0, 0, WORLD);
  }
}

static void repeat_stream(long iterations) {
  MPI_Request requests[BURST_LENGTH];
  for (long i = 0; i < iterations; i++) {
    for (int k = 0; k < BURST_LENGTH; k++) {
      if (rank == 0) MPI_Isend(src + k, 1, MPI_DOUBLE, 1, 0, WORLD, requests + k);
      else MPI_Irecv(dst + k, 1, MPI_DOUBLE, 0, 0, WORLD, requests + k);
    }
    MPI_Waitall(BURST_LENGTH, requests, MPI_STATUSES_IGNORE);
    if (rank == 0) MPI_Recv(dst, 0, MPI_BYTE, 1, 1, WORLD, MPI_STATUS_IGNORE);
    else MPI_Send(src, 0, MPI_BYTE, 0, 1, WORLD);
  }
}

/* Rank 0 repeats one call and a flush inside a single passive epoch on rank 1. */
#define DEFINE_PASSIVE_LOOP(name, call)                                   \
  static void name(long iterations) {                                     \
    if (rank != 0) return;                                                \
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);                             \
    for (long i = 0; i < iterations; i++) { call; MPI_Win_flush(1, win); } \
    MPI_Win_unlock(1, win);                                               \
  }
static int32_t one = 1, zero = 0, fetched;
DEFINE_PASSIVE_LOOP(repeat_put, MPI_Put(src, bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, win))
DEFINE_PASSIVE_LOOP(repeat_put_strided, MPI_Put(src, 1, column, 1, 0, 1, column, win))
DEFINE_PASSIVE_LOOP(repeat_get, MPI_Get(dst, bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, win))
DEFINE_PASSIVE_LOOP(repeat_accumulate,
                    MPI_Accumulate(src, bytes / 8, MPI_DOUBLE, 1, 0, bytes / 8, MPI_DOUBLE, MPI_SUM, win))
DEFINE_PASSIVE_LOOP(repeat_fetch_add, MPI_Fetch_and_op(&one, &fetched, MPI_INT32_T, 1, 0, MPI_SUM, win))
DEFINE_PASSIVE_LOOP(repeat_compare_swap, MPI_Compare_and_swap(&one, &zero, &fetched, MPI_INT32_T, 1, 0, win))

static void repeat_lock_put(long iterations) {
  for (long i = 0; rank == 0 && i < iterations; i++) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
    MPI_Put(src, 1, MPI_DOUBLE, 1, 0, 1, MPI_DOUBLE, win);
    MPI_Win_unlock(1, win);
  }
}

static void repeat_fence_put(long iterations) {
  MPI_Win_fence(0, win);
  for (long i = 0; i < iterations; i++) {
    MPI_Put(src, 1, MPI_DOUBLE, peer, 0, 1, MPI_DOUBLE, win);
    MPI_Win_fence(0, win);
  }
  MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
}

static void repeat_pscw_put(long iterations) {
  for (long i = 0; i < iterations; i++) {
    MPI_Win_post(peer_group, 0, win);
    MPI_Win_start(peer_group, 0, win);
    MPI_Put(src, 1, MPI_DOUBLE, peer, 0, 1, MPI_DOUBLE, win);
    MPI_Win_complete(win);
    MPI_Win_wait(win);
  }
}

/* Emulates a notified put: put the data, flush, increment a flag, flush. The target polls the flag. */
static void put_and_increment_flag(void) {
  const int64_t increment = 1;
  MPI_Put(src, bytes, MPI_BYTE, peer, 0, bytes, MPI_BYTE, win);
  MPI_Win_flush(peer, win);
  MPI_Accumulate(&increment, 1, MPI_INT64_T, peer, 0, 1, MPI_INT64_T, MPI_SUM, flag_win);
  MPI_Win_flush(peer, flag_win);
}

static void wait_for_flag(void) {
  int pending;
  expected_flag++;
  for (unsigned spins = 1; *flag < expected_flag; spins++) {
    MPI_Win_sync(flag_win);
    if (spins % 64 == 0) MPI_Iprobe(MPI_ANY_SOURCE, 9, WORLD, &pending, MPI_STATUS_IGNORE);
  }
}

static void repeat_notify_pingpong(long iterations) {
  MPI_Win_lock_all(0, win);
  MPI_Win_lock_all(0, flag_win);
  for (long i = 0; i < iterations; i++) {
    if (rank == 0) put_and_increment_flag();
    wait_for_flag();
    if (rank == 1) put_and_increment_flag();
  }
  MPI_Win_unlock_all(flag_win);
  MPI_Win_unlock_all(win);
}

static void repeat_allocate_and_free(long iterations) {
  for (long i = 0; i < iterations; i++) {
    MPI_Win new_win;
    void *base;
    MPI_Win_allocate(bytes, 8, MPI_INFO_NULL, WORLD, &base, &new_win);
    MPI_Win_free(&new_win);
  }
}

#define DEFINE_COLLECTIVE_LOOP(name, call) \
  static void name(long iterations) { for (long i = 0; i < iterations; i++) { call; } }
DEFINE_COLLECTIVE_LOOP(repeat_barrier, MPI_Barrier(WORLD))
DEFINE_COLLECTIVE_LOOP(repeat_allreduce, MPI_Allreduce(src, dst, bytes / 8, MPI_DOUBLE, MPI_SUM, WORLD))
DEFINE_COLLECTIVE_LOOP(repeat_allreduce_chain,
                       MPI_Allreduce(i & 1 ? dst : src, i & 1 ? src : dst, bytes / 8, MPI_DOUBLE, MPI_MAX, WORLD))
DEFINE_COLLECTIVE_LOOP(repeat_bcast, MPI_Bcast(dst, bytes, MPI_BYTE, (int)(i % size), WORLD))
DEFINE_COLLECTIVE_LOOP(repeat_alltoall, MPI_Alltoall(src, bytes, MPI_BYTE, dst, bytes, MPI_BYTE, WORLD))
DEFINE_COLLECTIVE_LOOP(repeat_reduce, MPI_Reduce(src, dst, bytes / 8, MPI_DOUBLE, MPI_SUM, (int)(i % size), WORLD))
DEFINE_COLLECTIVE_LOOP(repeat_allgather, MPI_Allgather(src, bytes, MPI_BYTE, dst, bytes, MPI_BYTE, WORLD))
DEFINE_COLLECTIVE_LOOP(repeat_neighbor_alltoall,
                       MPI_Neighbor_alltoall(src, bytes, MPI_BYTE, dst, bytes, MPI_BYTE, ring))

static void repeat_iallreduce(long iterations) {
  for (long i = 0; i < iterations; i++) {
    MPI_Request request;
    MPI_Iallreduce(src, dst, bytes / 8, MPI_DOUBLE, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
static MPI_Request persistent_request;
DEFINE_COLLECTIVE_LOOP(repeat_start_and_wait,
                       MPI_Start(&persistent_request); MPI_Wait(&persistent_request, MPI_STATUS_IGNORE))

static void run_persistent_case(int payload_bytes) {
  MPI_Allreduce_init(src, dst, payload_bytes / 8, MPI_DOUBLE, MPI_SUM, WORLD, MPI_INFO_NULL, &persistent_request);
  run_case("allreduce-persistent", payload_bytes, repeat_start_and_wait, 1);
  MPI_Request_free(&persistent_request);
}
#else
static void run_persistent_case(int payload_bytes) { (void)payload_bytes; }
#endif

static void run_two_rank_cases(void) {
  MPI_Group world_group;
  peer = 1 - rank;
  MPI_Comm_group(WORLD, &world_group);
  MPI_Group_incl(world_group, 1, &peer, &peer_group);
  MPI_Win_allocate(MAX_BYTES, 8, MPI_INFO_NULL, WORLD, &window_base, &win);
  MPI_Win_allocate(64, 8, MPI_INFO_NULL, WORLD, (void *)&flag, &flag_win);
  memset(window_base, 0, MAX_BYTES);
  *flag = 0;
  MPI_Type_vector(MATRIX_ROWS, 1, MATRIX_COLUMNS, MPI_DOUBLE, &column);
  MPI_Type_commit(&column);
  MPI_Barrier(WORLD);
  const int sizes[] = {8, 1 << 10, 64 << 10, MAX_BYTES};
  for (int k = 0; k < 4; k++) run_case("pingpong", sizes[k], repeat_pingpong, 2);
  for (int k = 2; k < 4; k++) run_case("echo", sizes[k], repeat_echo, 2);
  run_case("stream", 8, repeat_stream, BURST_LENGTH);
  for (int k = 0; k < 4; k++) run_case("put", sizes[k], repeat_put, 1);
  run_case("put-strided", MATRIX_ROWS * 8, repeat_put_strided, 1);
  for (int k = 0; k < 4; k += 2) run_case("get", sizes[k], repeat_get, 1);
  for (int k = 0; k < 3; k++) run_case("accumulate", sizes[k], repeat_accumulate, 1);
  run_case("fetch-add", 4, repeat_fetch_add, 1);
  run_case("compare-swap", 4, repeat_compare_swap, 1);
  run_case("lock-put", 8, repeat_lock_put, 1);
  run_case("fence-put", 8, repeat_fence_put, 1);
  run_case("pscw-put", 8, repeat_pscw_put, 1);
  run_case("notify-pingpong", 8, repeat_notify_pingpong, 2);
  run_case("window-cycle", 8 << 10, repeat_allocate_and_free, 1);
  MPI_Type_free(&column);
  MPI_Win_free(&flag_win);
  MPI_Win_free(&win);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  init_cases(argc, argv);
  MPI_Alloc_mem(MAX_BYTES, MPI_INFO_NULL, &src);
  MPI_Alloc_mem(MAX_BYTES, MPI_INFO_NULL, &dst);
  for (int i = 0; i < MAX_BYTES / 8; i++) src[i] = dst[i] = 1.0;
  if (size == 2) run_two_rank_cases();
  run_case("barrier", 0, repeat_barrier, 1);
  const int sizes[] = {8, 8 << 10, 1 << 20};
  for (int k = 0; k < 3; k++) run_case("allreduce", sizes[k], repeat_allreduce, 1);
  for (int k = 1; k < 3; k++) run_case("allreduce-chain", sizes[k], repeat_allreduce_chain, 1);
  run_case("iallreduce", 8, repeat_iallreduce, 1);
  for (int k = 0; k < 3; k++) run_persistent_case(sizes[k]);
  run_case("bcast", 8, repeat_bcast, 1);
  run_case("bcast", 1 << 20, repeat_bcast, 1);
  run_case("alltoall", 1 << 10, repeat_alltoall, 1);
  run_case("alltoall", 64 << 10, repeat_alltoall, 1);
  run_case("reduce", 8, repeat_reduce, 1);
  run_case("reduce", 1 << 20, repeat_reduce, 1);
  run_case("allgather", 1 << 10, repeat_allgather, 1);
  run_case("allgather", 64 << 10, repeat_allgather, 1);
  const int periodic = 1;
  MPI_Cart_create(WORLD, 1, &size, &periodic, 0, &ring);
  run_case("neighbor-alltoall", 1 << 10, repeat_neighbor_alltoall, 1);
  MPI_Comm_free(&ring);
  MPI_Finalize();
  return 0;
}
