// The source patches of the jitter build and of the mutants. A patch is `[file, searchText, replacementText]`: `file`
// is relative to src/ and must contain `searchText` exactly once, which patches.test.js checks.

/** The namespaces that a replacement text may use, with their paths relative to the repository root. */
export const PATCH_IMPORTS = { jitter: "test/fuzz/jitter.ts", layout: "src/shm/heap-layout.ts" };

const THREADS = "engines/threads";

const insertAfter = (file, searchText, addition) => [file, searchText, `${searchText} ${addition}`];
const initializeCounters = (...indices) =>
  `${indices.map((index) => `heapInt32[${index}] = `).join("")}jitter.INITIAL_COUNT;`;

export const JITTER_PATCHES = [
  // Inject delays around every kernel call and inside the allocator's critical section.
  ["shm/thread-heap.ts", "= new WebAssembly.Instance(", "= jitter.wrapKernels(new WebAssembly.Instance("],
  ["shm/thread-heap.ts", ".exports as unknown", ".exports) as unknown"],
  ["core/spinlock.ts", "return criticalSection();", "jitter.injectDelay(); return criticalSection();"],

  // Make rare paths frequent: lockAll's return to flag mode, and sleeping on the doorbell.
  [`${THREADS}/windows/locks.ts`, "UNCONTENDED_THRESHOLD = 64", "UNCONTENDED_THRESHOLD = 2"],
  [
    `${THREADS}/progress.ts`,
    "!waitByYielding(condition)",
    "(jitter.sleepsImmediately() || !waitByYielding(condition))",
  ],

  // From 4 ranks on, use the representations of large jobs, with limits that a few ranks reach.
  ["shm/heap-layout.ts", "MAX_SMALL_JOB_RANKS = 48", "MAX_SMALL_JOB_RANKS = 3"],
  ["core/rank-array.ts", "MAX_DENSE_SIZE = 256", "MAX_DENSE_SIZE = 3"],
  ["collectives/data-movement.ts", "MAX_UNBATCHED_RANKS = 64", "MAX_UNBATCHED_RANKS = 3"],
  ["collectives/data-movement.ts", "MIN_BATCH_STEPS = 4", "MIN_BATCH_STEPS = 1"],
  ["collectives/data-movement.ts", "BATCH_BYTES = 16 << 10", "BATCH_BYTES = 1 << 10"],
  [
    `${THREADS}/collective-slots.ts`,
    "(16 << 10) >>",
    "(worldSize < 5 ? 512 : 16 << Math.ceil(Math.log2(worldSize))) >>",
  ],
  [`${THREADS}/messages/channel.ts`, "Math.floor((8 << 10) / worldSize)", "2"],
  [`${THREADS}/messages/channel.ts`, "MAX_FREQUENT_SEND_DISTANCE = 32", "MAX_FREQUENT_SEND_DISTANCE = 1"],
  [`${THREADS}/windows/counter-table.ts`, "MAX_PROBES = 8", "MAX_PROBES = 1"],

  // Start every counter that may wrap at INITIAL_COUNT.
  insertAfter(
    "shm/heap.ts",
    "this.int32[JOB_SIZE] = size;",
    `for (let rank = 0; rank < size; rank++) {
       const block = computeRankBlock(rank, size);
       this.int32[block + layout.RANK_DOORBELL] = jitter.INITIAL_COUNT;
       const standaloneCounts = block + layout.getStandaloneMatchedOffset(size);
       this.int32.fill(jitter.INITIAL_COUNT, standaloneCounts, computeRankBlock(rank + 1, size));
     }`,
  ),
  insertAfter(
    `${THREADS}/messages/channel.ts`,
    "heapInt32[channel + CHANNEL_SENDER] = worldRank;",
    initializeCounters("channel + CHANNEL_MATCHED", "channel + CHANNEL_MATCHED_SEEN"),
  ),
  [`${THREADS}/collective-slots.ts`, "slot + SLOT_ROUND] = 0;", "slot + SLOT_ROUND] = jitter.INITIAL_COUNT;"],
  insertAfter(
    `${THREADS}/collective-slots.ts`,
    "heapInt32.fill(0, created, created + counterWords);",
    `for (let queue = created; queue < created + counterWords; queue += CACHE_LINE_PAIR_WORDS)
       ${initializeCounters("queue + SLOT_QUEUE_STARTED", "queue + SLOT_QUEUE_FINISHED", "queue + SLOT_QUEUE_ROUND")}`,
  ),
  [
    `${THREADS}/windows/control-block.ts`,
    "return heap.allocateZeroed(getBlockBytes(size, counterCount));",
    `const heapInt32 = heap.int32, bytes = getBlockBytes(size, counterCount), block = heap.allocateZeroed(bytes);
     ${initializeCounters("block + layout.LOCK_NEXT_TICKET", "block + layout.LOCK_SERVING")}
     if (isLargeJob) jitter.initializeTableLevel(heapInt32, block + layout.WINDOW_COUNTER_TABLE, block + bytes / 4);
     else heapInt32.fill(jitter.INITIAL_COUNT, block + layout.WINDOW_PEERS, block + bytes / 4);
     return block;`,
  ],
  insertAfter(
    `${THREADS}/windows/counter-table.ts`,
    "const created = heap.allocateZeroed(4 * nextLevelWords);",
    "jitter.initializeTableLevel(heap.int32, created, created + nextLevelWords);",
  ),
];

/** The patches of each mutant, by the bug that they introduce. They are applied after `JITTER_PATCHES`. */
export const MUTANTS = {
  "a single post counter for all targets": [
    [
      `${THREADS}/windows/sync-counters.ts`,
      "storeWord(lines + (signal === POSTED ? PEER_POSTS : PEER_COMPLETES), count);",
      `if (signal === POSTED) addWord(this.blocks[peer] + WINDOW_PEERS + PEER_POSTS, 1);
   else storeWord(lines + PEER_COMPLETES, count);`,
    ],
    [
      `${THREADS}/windows/sync-counters.ts`,
      "WINDOW_PEERS + peer * PEER_WORDS;",
      "WINDOW_PEERS + (signal === POSTED ? 0 : peer) * PEER_WORDS;",
    ],
    insertAfter(
      "shm/sync-counters.ts",
      "start(targets: readonly number[]): void {",
      "this.startCount = (this.startCount ?? jitter.INITIAL_COUNT) + targets.length;",
    ),
    ["shm/sync-counters.ts", "const expected = ", "const expected = signal === POSTED ? this.startCount : "],
  ],
  "a lost wakeup: a thread arms its doorbell after the last check of its condition": [
    [
      `${THREADS}/progress.ts`,
      "const timeoutSeconds = condition.getPollInterval",
      "const armed = armDoorbell(); const timeoutSeconds = condition.getPollInterval",
    ],
    [`${THREADS}/progress.ts`, "markBlocked(condition, doorbellValue);", "markBlocked(condition, armed);"],
    [
      `${THREADS}/progress.ts`,
      "Atomics.wait(heapInt32, localDoorbell, doorbellValue,",
      "Atomics.wait(heapInt32, localDoorbell, armed,",
    ],
  ],
  "a lost message: a receiver stops polling a channel without rechecking it for packets": [
    [
      `${THREADS}/messages/channel.ts`,
      "return header === 0 || exchangeWord(channel + CHANNEL_POLLED, 1) !== 0;",
      "return true;",
    ],
  ],
  "reordered messages: a receiver processes its ready stack from the top": [
    [
      `${THREADS}/messages/receive-progress.ts`,
      "let item = reverseList(exchangeWord(READY_CHANNELS, 0), 0);",
      "let item = exchangeWord(READY_CHANNELS, 0);",
    ],
  ],
  "a writer that does not wait for the lockAll flags to be cleared": [
    [`${THREADS}/windows/locks.ts`, "loadWord(block + WINDOW_LOCK_ALL_FLAG) === 0", "true"],
  ],
  "a counter comparison that is wrong after wraparound": [
    [
      "shm/sync-counters.ts",
      "((this.loadSignal(peer, signal) - expected) | 0) >= 0",
      "this.loadSignal(peer, signal) >= expected",
    ],
  ],
};
