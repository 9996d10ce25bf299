/* Why the threads engine's writer preference must expire. Rank 0 holds a shared lock until rank 1 sends it a message,
   rank 1 needs a shared lock or lockAll before it sends, and rank 2 queues for the exclusive lock.

   broken by PREFERENCE_NEVER_EXPIRES: invalid end state */

#define RANKS 3
#define TARGETS 1
#include "threads-lock.h"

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

active proctype queuedWriter() {
  LOCALS;
  lockExclusive(0); recordWriter(0, 1); recordWriter(0, -1); unlockExclusive(0)
}
