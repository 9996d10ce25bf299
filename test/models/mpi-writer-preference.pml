/* Why a reader of the mpi engine's lock defers to a queued writer only until a timeout. Rank 0 holds a shared lock
   until rank 1 sends it a message, rank 1 needs a shared lock or lockAll before it sends, and two more ranks queue for
   the exclusive lock.

   broken by NO_READER_TIMEOUT: invalid end state */

#define TARGETS 1
#include "mpi-lock.h"

bit messageSent;

active proctype holder() {
  LOCALS;
  lockShared(0); recordReader(0, 1);
  messageSent;
  recordReader(0, -1); unlockShared(0)
}

active proctype sender() {
  LOCALS;
  if
  :: true -> lockShared(0); recordReader(0, 1); recordReader(0, -1); unlockShared(0)
  :: true -> lockAll(); recordReader(0, 1); recordReader(0, -1); unlockAll()
  fi;
  messageSent = 1
}

active [2] proctype queuedWriter() {
  LOCALS;
  lockExclusive(0); recordWriter(0, 1); recordWriter(0, -1); unlockExclusive(0)
}
