/* The counter table of a window in a large job. Each thread inserts one of three keys, whose hashes collide. A level
   has two entries. Threads must get the same entry if and only if they insert the same key.

   broken by STORE_KEY: assertion violated
   broken by STORE_NEXT_LEVEL: assertion violated */

#define THREADS 4
#define PROBES 2
/* Level 0 is in the window block, and each thread may allocate one more. */
#define LEVELS (1 + THREADS)

byte entryKey[LEVELS * PROBES];
byte levelNext[LEVELS];
/* By key: 1 + the entry that the first insertion returned. */
byte foundEntry[4];

#define ENTRY (level * PROBES + probe)

active [THREADS] proctype inserter() {
  byte key, level, probe;
  if :: key = 1 :: _pid > 0 -> key = 2 :: _pid > 1 -> key = 3 fi;
  do
  :: probe < PROBES ->
     if
#ifdef STORE_KEY
     :: entryKey[ENTRY] == 0 -> entryKey[ENTRY] = key; break
#else
     :: atomic { entryKey[ENTRY] == 0 -> entryKey[ENTRY] = key }; break
#endif
     :: entryKey[ENTRY] == key -> break
     :: else -> probe++
     fi
  :: else ->
     if
#ifdef STORE_NEXT_LEVEL
     :: levelNext[level] == 0 -> d_step { levelNext[level] = 1 + _pid; level = 1 + _pid; probe = 0 }
#else
     :: d_step { levelNext[level] == 0 -> levelNext[level] = 1 + _pid; level = 1 + _pid; probe = 0 }
#endif
     :: else -> d_step { level = levelNext[level]; probe = 0 }
     fi
  od;
  atomic {
    assert(entryKey[ENTRY] == key && (foundEntry[key] == 0 || foundEntry[key] == 1 + ENTRY));
    foundEntry[key] = 1 + ENTRY
  }
}
