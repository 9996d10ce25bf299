// Preloaded into the ranks of MPICH, which polls without yielding. That costs milliseconds per call when ranks outnumber
// cores, as they do in the tests. This wrapper yields the CPU when the transport repeatedly makes no progress.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

unsigned ucp_worker_progress(void *worker) {
  static unsigned (*real)(void *);
  static __thread unsigned idle;
  if (!real) real = dlsym(RTLD_NEXT, "ucp_worker_progress");
  unsigned events = real(worker);
  idle = events ? 0 : idle + 1;
  // The process's main thread is the progress thread, which polls only briefly and must not yield.
  if (idle % 32 == 31 && gettid() != getpid()) sched_yield();
  return events;
}
