// The layout of every structure in the shared heap: one WebAssembly.Memory that all threads of a job map, and that the
// supervisor maps too. Under an MPI launcher each process has its own heap, which has a single rank.
//
//   | header | context table | one block per rank | control-block pool -> | arena: arrays and windows |
//   0                                                               1/4 of the heap                  end
//
// Units. A word is 32 bits. A pointer is the word index of a structure in `heapInt32`, and 0 is the null pointer. The
// header's constants are word indices; other fields are word offsets, as in `heapInt32[channel + CHANNEL_SENDER]`. A
// field marked "Float64" takes two words, and is accessed as `heapFloat64[(pointer + FIELD) >> 1]`.
//
// Allocation. The header, the context table and the rank blocks have fixed positions and start as zeros. Every other
// structure is a control block from the pool (heap.ts). The arena (arena.ts) holds only the program's data, so a store
// through a freed array cannot corrupt a control block.
//
// Synchronization. Fields with different writers are in different cache-line pairs where false sharing would matter.
// A field that one thread writes and another reads is atomic, or is protected by a spinlock, or is written before an
// atomic store that publishes it. Each section says which threads write and read its fields.

/** The unit of padding and alignment: two 64-byte cache lines, because processors prefetch lines in pairs. */
export const CACHE_LINE_PAIR_WORDS = 32;
export const CACHE_LINE_PAIR_BYTES = 128;
export const MAX_RANKS = 1024;
/**
 * Up to this job size, every pair of ranks has its own padded channel and window counters. A larger job cannot afford
 * memory in proportion to the square of its size, and uses standalone packets and sparse window counters.
 */
export const MAX_SMALL_JOB_RANKS = 48;

// ---- Header: the job. Word 0 is unused, so that 0 can be the null pointer.

/** The number of ranks in this heap. Written by `Heap.initialize` before any rank starts; read by all threads. */
export const JOB_SIZE = 2;
/** The number of usable cores. Written and read like JOB_SIZE. */
export const JOB_CORES = 3;
/** Incremented by the supervisor to make blocked threads report their wait states. Read by blocked threads. */
export const JOB_WAIT_STATE_REQUEST = 4;
/**
 * The number of threads that have work and are not asleep. Updated atomically when a thread sleeps, wakes, gets work or
 * finishes it. A waiting thread compares it with JOB_CORES to choose between spinning and yielding.
 */
export const JOB_AWAKE_THREADS = CACHE_LINE_PAIR_WORDS;
/** The head of the list of all thread blocks. A thread's creator pushes atomically; the supervisor traverses it. */
export const JOB_THREADS = 2 * CACHE_LINE_PAIR_WORDS;
/** The last segment number in use. Incremented atomically by any thread that registers a segment. */
export const JOB_LAST_SEGMENT = 2 * CACHE_LINE_PAIR_WORDS + 1;

// ---- Header: the control-block pool. Any thread reads and writes these fields, under POOL_LOCK.

export const POOL_LOCK = 3 * CACHE_LINE_PAIR_WORDS;
/** The word index of the first block that has never been allocated. */
export const POOL_TOP = POOL_LOCK + 1;
/** An array with the head of each size class's free list. The first word of a free block points to the next one. */
export const POOL_FREE = POOL_LOCK + 2;

// ---- Header: the arena. Any thread reads and writes these fields, under ARENA_LOCK.

export const ARENA_LOCK = 4 * CACHE_LINE_PAIR_WORDS;
/** The generation of the latest allocation, from 1 to 2^31 - 1. */
export const ARENA_LAST_GENERATION = ARENA_LOCK + 1;
/** Float64. The bytes allocated in all segments and not yet reclaimed. The memory-limit check reads it without the lock. */
export const ARENA_BYTES = ARENA_LOCK + 2;
/**
 * The end of the highest extent ever allocated in the heap, in granules; 0 before first use. `Heap.reset` zeroes up to
 * it.
 */
export const ARENA_TOP = ARENA_LOCK + 4;
/** The head of the list of unused extents. They never return to the pool, so a stale `Allocation` can be validated. */
export const ARENA_UNUSED_EXTENTS = ARENA_LOCK + 5;
/** An array with the head of each size class's list of free extents. The class is floor(log2(EXTENT_SIZE)). */
export const ARENA_FREE = ARENA_LOCK + CACHE_LINE_PAIR_WORDS;

// ---- Header: the context table, a hash table in which the members of a new communicator find their common context
// entry without exchanging messages. Any thread reads and writes it, under CONTEXT_TABLE_LOCK.

export const CONTEXT_TABLE_LOCK = 6 * CACHE_LINE_PAIR_WORDS;
/** Float64. The counter from which context ids are assigned. Ids are never reused. */
export const CONTEXT_TABLE_LAST_ID = CONTEXT_TABLE_LOCK + 2;
/** The context entry of `world`, which has a fixed position and is not in the table. */
export const WORLD_CONTEXT_ENTRY = 7 * CACHE_LINE_PAIR_WORDS;
/** An array of bucket heads. Each bucket is a list of context entries, linked by CONTEXT_NEXT. */
export const CONTEXT_TABLE_BUCKETS = 8 * CACHE_LINE_PAIR_WORDS;
export const CONTEXT_TABLE_BUCKET_COUNT = 4096;

// ---- Extent: describes one allocated or free range of the arena, in granules of CACHE_LINE_PAIR_BYTES. Any thread
// reads and writes it, under ARENA_LOCK.

/** The id of the segment that contains the range; see segments.ts. */
export const EXTENT_SEGMENT = 0;
/** The range's first granule in the segment. */
export const EXTENT_START = 1;
export const EXTENT_SIZE = 2;
/** Positive while allocated, -1 while freed but still referenced, and 0 otherwise. */
export const EXTENT_GENERATION = 3;
/** EXTENT_BELOW and EXTENT_ABOVE point to the adjacent extents of the segment, for coalescing. */
export const EXTENT_BELOW = 4;
export const EXTENT_ABOVE = 5;
/** EXTENT_PREVIOUS and EXTENT_NEXT link the free list. */
export const EXTENT_PREVIOUS = 6;
export const EXTENT_NEXT = 7;
/** The number of mappings and windows that refer to the range; see mappings.ts. */
export const EXTENT_REFERENCES = 8;
/** The number of pending requests that `free` on another thread must know of. Updated atomically, without the lock. */
export const EXTENT_PINS = 9;

// ---- Context entry: the state that the members of one communicator share. The first member to attach creates it, the
// last to attach removes it from the table, and the last to detach frees it. Members write it under CONTEXT_TABLE_LOCK.

/** Float64. The parent's CONTEXT_ID. With CONTEXT_SEQUENCE and CONTEXT_LEADER, it is the key in the table. */
export const CONTEXT_PARENT_ID = 0;
/** Float64. The context's unique id, from which its transport ids are derived. Constant after creation. */
export const CONTEXT_ID = 2;
/** The `sequenceNumber` that was passed to `Context.createSubcontext`. */
export const CONTEXT_SEQUENCE = 4;
/** The world rank of the first member, which distinguishes the communicators that one `split` creates. */
export const CONTEXT_LEADER = 5;
/** The number of members that have not attached yet. */
export const CONTEXT_UNATTACHED_COUNT = 6;
/** The next entry in the bucket. */
export const CONTEXT_NEXT = 7;
/** The number of members that have not freed the context. */
export const CONTEXT_REF_COUNT = 8;
/** Points to the context's collective slots. 0 until the first collective that uses them allocates them. */
export const CONTEXT_SLOTS = 9;
/** The size of that allocation. */
export const CONTEXT_SLOTS_BYTES = 10;

// ---- Collective slots: the memory through which small collectives exchange values without messages. It starts with
// one slot queue per rank, a cache-line pair each, followed by several sets of slots that rounds use in rotation.
//
// Slot queue: a ticket lock that orders one rank's collectives on the context. Only that rank's threads read and write
// it. The counters wrap.

/** The number of collectives started, which is the next ticket. */
export const SLOT_QUEUE_STARTED = 0;
/** The number of collectives finished, which is the ticket that may use the slots. */
export const SLOT_QUEUE_FINISHED = 1;
/** The number of the rank's latest round, which selects the set of slots. */
export const SLOT_QUEUE_ROUND = 2;
/**
 * The unfinished collectives, minus 1 once the context is freed. The thread that makes it negative detaches the rank.
 */
export const SLOT_QUEUE_REF_COUNT = 3;

// ---- Slot: one rank's value for one step of a round. Written only by that rank, and read by its peers.

/** The round that the contents belong to. Stored last and atomically, which publishes them; readers poll it. */
export const SLOT_ROUND = 0;
/**
 * The writer's tag. Readers compare it and the next two fields with their own call, to detect mismatched collectives.
 */
export const SLOT_TAG = 1;
/** SLOT_CALL and SLOT_CALL_LENGTH are the call's signature; see engines/threads/messages/signature.ts. */
export const SLOT_CALL = 2;
export const SLOT_CALL_LENGTH = 3;
/** The start of the data, which has at most SLOT_VALUE_BYTES bytes. */
export const SLOT_VALUE = 4;
/** The maximum size of a slot. Jobs of hundreds of ranks use smaller ones. */
export const SLOT_BYTES = 4 * CACHE_LINE_PAIR_BYTES;
export const SLOT_VALUE_BYTES = SLOT_BYTES - 4 * SLOT_VALUE;

// ---- Rank block: one per rank, at `computeRankBlock`.

/**
 * The futex word on which the rank's threads sleep. They make it odd before sleeping; any thread that wakes them makes
 * it even. The supervisor reads it to detect deadlocks, and adds 2 to request wait states. See doorbell.ts.
 */
export const RANK_DOORBELL = 0;
/**
 * A stack of standalone packets, and of incoming channels that have packets and are not being polled. Senders push;
 * this rank removes all.
 */
export const RANK_READY_CHANNELS = CACHE_LINE_PAIR_WORDS;
/** Incremented atomically when a thread frees memory that other threads of the rank may have mapped. */
export const RANK_FREE_COUNT = RANK_READY_CHANNELS + 1;
/** Protects the sender's fields of the rank's outgoing channels. Acquired only if the rank has several threads. */
export const RANK_SEND_LOCK = 2 * CACHE_LINE_PAIR_WORDS;
/** The number of the rank's outgoing channels. Protected like their fields. */
export const RANK_CHANNEL_COUNT = RANK_SEND_LOCK + 1;
/**
 * Protects the receiver's fields of the rank's incoming channels, and the unexpected queue in the following fields.
 * Only this rank's threads access them, and they acquire the lock only if the rank has several threads.
 */
export const RANK_RECEIVE_LOCK = 3 * CACHE_LINE_PAIR_WORDS;
/** The oldest entry, the newest entry and the length of the unexpected queue. */
export const RANK_UNEXPECTED_HEAD = RANK_RECEIVE_LOCK + 1;
export const RANK_UNEXPECTED_TAIL = RANK_RECEIVE_LOCK + 2;
export const RANK_UNEXPECTED_COUNT = RANK_RECEIVE_LOCK + 3;
/** Float64. The number of messages ever added to the unexpected queue. */
export const RANK_UNEXPECTED_SEQUENCE = RANK_RECEIVE_LOCK + 4;
/** The head of the free list of unexpected-queue entries, linked by UNEXPECTED_NEXT. */
export const RANK_FREE_QUEUE_ENTRIES = RANK_RECEIVE_LOCK + 6;
/** The low 32 bits of RANK_UNEXPECTED_SEQUENCE, stored atomically for the rank's threads that poll without the lock. */
export const RANK_PUBLISHED_SEQUENCE = RANK_RECEIVE_LOCK + 7;
/** An array with this rank's outgoing channel to each world rank, or 0 if it has none. Private to this rank. */
export const RANK_CHANNELS = 4 * CACHE_LINE_PAIR_WORDS;

function roundUpToLinePairs(wordCount: number): number {
  return Math.ceil(wordCount / CACHE_LINE_PAIR_WORDS) * CACHE_LINE_PAIR_WORDS;
}

/**
 * Returns the offset of an array with the total words of the rank's standalone packets that each world rank has
 * matched. An element is written by that rank, and read by this one. Wraps.
 */
export function getStandaloneMatchedOffset(size: number): number {
  return RANK_CHANNELS + roundUpToLinePairs(size);
}

/** Returns the offset of the corresponding array of the words sent. Private to this rank. Wraps. */
export function getStandaloneSentOffset(size: number): number {
  return RANK_CHANNELS + 2 * roundUpToLinePairs(size);
}

/** Returns the word index of the block of `rank` among `size` ranks. For `rank === size`, the start of the pool. */
export function computeRankBlock(rank: number, size: number): number {
  return CONTEXT_TABLE_BUCKETS + CONTEXT_TABLE_BUCKET_COUNT + rank * (RANK_CHANNELS + 3 * roundUpToLinePairs(size));
}

// ---- Thread block: one per thread. The supervisor reads the first cache-line pair to detect deadlocks.

/**
 * The number of programs or invocations that the thread has been given and has not finished. Incremented by the sender
 * of the work; decremented by the thread, or by the supervisor when the thread exits.
 */
export const THREAD_WORK_COUNT = 0;
/** The thread's rank in this heap. Written once, by the thread's creator. */
export const THREAD_RANK = 1;
/** Written by the thread: the doorbell value that it sleeps on while it sleeps without a timeout, and otherwise 0. */
export const THREAD_DOORBELL_VALUE = 2;
/** Incremented by the thread before each such sleep, so that the supervisor can tell one sleep from the next. */
export const THREAD_SLEEP_COUNT = 3;
/** The next block in the JOB_THREADS list. Written once, by the thread's creator. */
export const THREAD_NEXT = 4;

/** A stack of the thread's unpolled rendezvous sends that have been matched. Receivers push; the thread removes all. */
export const THREAD_MATCHED_SENDS = CACHE_LINE_PAIR_WORDS;
/** The thread's atomic accesses to this word serve as memory fences. Its value is unused. */
export const THREAD_FENCE = 2 * CACHE_LINE_PAIR_WORDS;
export const THREAD_BYTES = 4 * CACHE_LINE_PAIR_BYTES;

/**
 * In a channel, a standalone packet or a rendezvous descriptor: the next item of the stack that it is on. Written by
 * the thread that pushes, and by the consumer once it has removed the item.
 */
export const STACK_LINK = 0;

// ---- Channel: the single-producer, single-consumer queue of packets from one rank to another, stored in a linked list
// of blocks. The sender creates it on its first send, or in a large job once it sends frequently. Its three cache-line
// pairs hold, in order, the shared fields, the sender's fields and the receiver's fields.

/**
 * 1 while the receiver polls the channel or it is on RANK_READY_CHANNELS. The receiver clears it when it stops polling.
 * A sender that finds it 0 after publishing a packet sets it, and pushes the channel onto that stack.
 */
export const CHANNEL_POLLED = 1;
/** The sender's world rank. Written once by the sender; read by the receiver. */
export const CHANNEL_SENDER = 2;
/** Sender only: the word index of the next packet. */
export const CHANNEL_WRITE_INDEX = CACHE_LINE_PAIR_WORDS;
/** Sender only: the limit for packets in the newest block. It leaves space for a PACKET_NEXT_BLOCK header. */
export const CHANNEL_WRITE_END = CACHE_LINE_PAIR_WORDS + 1;
/** Sender only: the first block that has not been reclaimed. */
export const CHANNEL_OLDEST_BLOCK = CACHE_LINE_PAIR_WORDS + 2;
/** Sender only: the block being written. */
export const CHANNEL_NEWEST_BLOCK = CACHE_LINE_PAIR_WORDS + 3;
/** Sender only: the words that it may write before it must read CHANNEL_MATCHED again for flow control. */
export const CHANNEL_CREDIT = CACHE_LINE_PAIR_WORDS + 4;
/** Sender only: the value of CHANNEL_MATCHED that it read last. */
export const CHANNEL_MATCHED_SEEN = CACHE_LINE_PAIR_WORDS + 5;
/** Receiver only, once the sender has initialized it: the word index of the next packet. */
export const CHANNEL_READ_INDEX = 2 * CACHE_LINE_PAIR_WORDS;
/** Receiver only, once the sender has initialized it: the block being read. */
export const CHANNEL_READ_BLOCK = 2 * CACHE_LINE_PAIR_WORDS + 1;
/** The total words of the packets that receives have matched. Written by the receiver; read by the sender. Wraps. */
export const CHANNEL_MATCHED = 2 * CACHE_LINE_PAIR_WORDS + 2;
export const CHANNEL_BYTES = 4 * CACHE_LINE_PAIR_BYTES;

// ---- Channel block: a header followed by packets. The sender allocates, reuses and frees it.

/** Sender only: the size of the block in words. */
export const BLOCK_WORDS = 0;
/** The next block. Written by the sender before it publishes PACKET_NEXT_BLOCK; read by both sides. */
export const BLOCK_NEXT = 1;
/** Set by the receiver after it has read every packet. The sender reads it, and may then reclaim the block. */
export const BLOCK_CONSUMED = 2;
export const BLOCK_FIRST_PACKET = 16;

// ---- Standalone packet: a control block with one packet to a rank to which the sender has no channel. The sender
// allocates it, writes it and pushes it on RANK_READY_CHANNELS. The receiver frees it.

/** The sender's world rank. */
export const STANDALONE_SENDER = 2;
/** The size of the block. This word is 0 in a channel, which distinguishes the two on the stack. */
export const STANDALONE_BYTES = 3;
export const STANDALONE_PACKET = 8;

// ---- Packet: one message in a channel. Written by the sender, and read by the receiver. The first 32 bytes of the
// payload are in the same cache line as the header, so a small message costs one cache-line transfer.

/**
 * `packetType | elementTypeId << 2 | senderRank << 6`, where `senderRank` is a rank of the communicator. It is 0 until
 * the sender stores it, last and atomically; the receiver polls it.
 */
export const PACKET_HEADER = 0;
/** Packet type: the data follows at PACKET_PAYLOAD. */
export const PACKET_EAGER = 1;
/** Packet type: a request to send, which has the RTS_* fields instead of a payload. */
export const PACKET_RTS = 2;
/** Packet type: no message; the channel continues at BLOCK_NEXT. */
export const PACKET_NEXT_BLOCK = 3;
/** The message's tag. */
export const PACKET_TAG = 1;
/** Float64. Identifies the communicator and the transport within it; a receive matches only its own. */
export const PACKET_TRANSPORT_ID = 2;
/** The number of elements in an eager packet. */
export const PACKET_COUNT = 4;
/** Points to a rendezvous descriptor if the sender waits for the match, and is 0 otherwise. */
export const PACKET_RENDEZVOUS = 5;
/** PACKET_CALL and PACKET_CALL_LENGTH are the signature of the collective call that sent the packet. */
export const PACKET_CALL = 6;
export const PACKET_CALL_LENGTH = 7;
export const PACKET_PAYLOAD = 8;
/** The size of a packet is a multiple of this: one cache line. */
export const PACKET_ALIGNMENT_WORDS = 16;

// ---- Request to send: the location of a large message's data, in place of a packet's payload. Written by the sender,
// and read by the receiver.

/** Float64. The number of elements. */
export const RTS_COUNT = 8;
/** Float64. The byte offset in the segment of the first element, or for a region, of its layout's index 0. */
export const RTS_OFFSET = 10;
/** The id of the segment that holds the data, or -1 if only the sender can read the data. */
export const RTS_SEGMENT = 12;
/** Points to a copy of the region's typemap, which the sender owns; 0 for contiguous data. */
export const RTS_TYPEMAP = 13;
/** The number of Float64 values in that typemap. */
export const RTS_TYPEMAP_LENGTH = 14;

// ---- Unexpected-queue entry: a packet that arrived before a matching receive was posted. Only the receiving rank's
// threads access it, under RANK_RECEIVE_LOCK. A free entry goes to RANK_FREE_QUEUE_ENTRIES and never back to the pool,
// so a stale pointer still refers to an entry, which UNEXPECTED_SEQUENCE can validate.

/** UNEXPECTED_NEXT and UNEXPECTED_PREVIOUS link the queue in order of arrival. */
export const UNEXPECTED_NEXT = 0;
export const UNEXPECTED_PREVIOUS = 1;
/** Float64. The entry's arrival number, from 1, or 0 while the entry is free. */
export const UNEXPECTED_SEQUENCE = 2;
/** The sender's world rank. */
export const UNEXPECTED_SENDER = 4;
/**
 * Points to a copy of the packet: at UNEXPECTED_INLINE_PACKET if it fits, and otherwise in a separate control block.
 */
export const UNEXPECTED_PACKET = 5;
/** The word index of the count of matched words through which a match returns credit to the sender. */
export const UNEXPECTED_MATCHED_COUNTER = 6;
export const UNEXPECTED_INLINE_PACKET = 16;

// ---- Rendezvous descriptor: coordinates the two sides of one message after the match. The sender allocates and
// initializes it, and frees it after STATE_DONE.

/** One of the STATE_* values. Stored by the receiver, which publishes its other fields; polled by the sender. */
export const RENDEZVOUS_STATE = 1;
/** No receive has matched the message yet. */
export const STATE_UNMATCHED = 0;
/** The receiver copies one half, and the side that first sets RENDEZVOUS_CLAIMED copies the other half. */
export const STATE_SPLIT = 1;
/** The sender copies all the data to the receive buffer. */
export const STATE_PUSH = 2;
/** The sender copies chunks into a ring buffer, and the receiver copies them out. */
export const STATE_PIPELINED = 3;
/** The receiver will not access the descriptor or the send buffer again. */
export const STATE_DONE = 4;
/** The sender's world rank. Written by the sender; read by the receiver in order to wake it. */
export const RENDEZVOUS_SENDER = 2;
/**
 * Written by the sender: 0 if it polls the descriptor, and otherwise the index of its THREAD_MATCHED_SENDS. On the
 * match, the receiver clears the field and pushes the descriptor onto that stack.
 */
export const RENDEZVOUS_MATCH_STACK = 3;
/** Float64. The byte offset of the receive buffer or the ring buffer. Written by the receiver; read by the sender. */
export const RENDEZVOUS_OFFSET = 4;
/** The segment of the receive buffer. Written by the receiver; read by the sender. */
export const RENDEZVOUS_SEGMENT = 6;
/** The elements per chunk in STATE_PIPELINED. Written by the receiver; read by the sender. */
export const RENDEZVOUS_CHUNK_LENGTH = 7;
/** In STATE_SPLIT, both sides exchange it with 1. The side that gets 0 copies the remaining half. */
export const RENDEZVOUS_CLAIMED = 8;
/** Written by the sender, read by the receiver: the chunks written in STATE_PIPELINED, or else 1 after its copy. */
export const RENDEZVOUS_WRITTEN = 9;
/** Written by the receiver, read by the sender: the chunks consumed in STATE_PIPELINED. */
export const RENDEZVOUS_READ = 10;
export const RENDEZVOUS_BYTES = CACHE_LINE_PAIR_BYTES;

// ---- Window block: one per rank and window of the threads engine. "The owner" is the rank whose memory it guards.
//
// It starts with the passive-target lock on the owner's memory. Every origin reads and updates these fields atomically,
// without the owner's participation; see engines/threads/windows/locks.ts.

/** The counts of active and of waiting readers (shared locks), and flags for the writer (exclusive lock). */
export const LOCK_STATE = 0;
/** LOCK_NEXT_TICKET and LOCK_SERVING form the ticket lock that orders writers. */
export const LOCK_NEXT_TICKET = 1;
export const LOCK_SERVING = 2;
/** When the first queued writer began to wait, in milliseconds. Written by that writer; read by arriving readers. */
export const LOCK_WRITER_SINCE = 3;
/** A bitmap of the ranks that wait for this lock. A waiter sets its bit; a rank that unlocks reads it to wake them. */
export const LOCK_WAITERS = CACHE_LINE_PAIR_WORDS;
/** 1 while the owner holds `lockAll` without having acquired each lock. Written by the owner; read by writers. */
export const WINDOW_LOCK_ALL_FLAG = 2 * CACHE_LINE_PAIR_WORDS;
/**
 * Whether `lockAll` may use WINDOW_LOCK_ALL_FLAG, encoded in a counter that wraps. This field and the next two are used
 * only in rank 0's block, where all ranks read and update them atomically.
 */
export const WINDOW_LOCK_ALL_MODE = 3 * CACHE_LINE_PAIR_WORDS;
/** The number of ranks that wait in `lockAll`. */
export const WINDOW_LOCK_ALL_WAITERS = 3 * CACHE_LINE_PAIR_WORDS + 1;
/** When the first of those ranks began to wait, in milliseconds. */
export const WINDOW_LOCK_ALL_SINCE = 3 * CACHE_LINE_PAIR_WORDS + 2;
/**
 * In rank 0's block in a large job, points to the table of engines/threads/windows/rank-table.ts; otherwise 0. Written
 * before the block's address is published.
 */
export const WINDOW_RANK_TABLE = 3 * CACHE_LINE_PAIR_WORDS + 3;

// ---- Window block: the memory attached to a dynamic window. Written by the owner and read by origins, under
// ATTACHED_LOCK.

export const ATTACHED_LOCK = 4 * CACHE_LINE_PAIR_WORDS;
/** Points to an array of ATTACHED_CAPACITY attachments, of which the first ATTACHED_COUNT are in use. */
export const ATTACHED_TABLE = 4 * CACHE_LINE_PAIR_WORDS + 1;
export const ATTACHED_COUNT = 4 * CACHE_LINE_PAIR_WORDS + 2;
export const ATTACHED_CAPACITY = 4 * CACHE_LINE_PAIR_WORDS + 3;
/** Float64. The end of the window indices assigned so far. Indices are never reused. */
export const ATTACHED_NEXT_INDEX = 4 * CACHE_LINE_PAIR_WORDS + 4;
/** The number of `detach` calls. Origins load it without the lock, to validate a cached attachment. */
export const ATTACHED_DETACH_COUNT = 4 * CACHE_LINE_PAIR_WORDS + 6;

// ---- Window block: accumulate locks.

/**
 * STRIPE_COUNT spinlocks, a cache-line pair each. Origins acquire them for accumulates and atomics on the owner's
 * memory.
 */
export const WINDOW_STRIPES = 5 * CACHE_LINE_PAIR_WORDS;
export const STRIPE_COUNT = 8;

// ---- Window block in a small job: the rest of the block has a fixed position for every peer and counter. The counters
// wrap; see sync-counters.ts.

/** An array of PEER_WORDS words per rank of the window. Each element is written by that rank and read by the owner. */
export const WINDOW_PEERS = WINDOW_STRIPES + STRIPE_COUNT * CACHE_LINE_PAIR_WORDS;
/** The number of the peer's `post` calls that named the owner. */
export const PEER_POSTS = 0;
/** The number of the peer's `complete` calls that named the owner. */
export const PEER_COMPLETES = CACHE_LINE_PAIR_WORDS;
export const PEER_WORDS = 2 * CACHE_LINE_PAIR_WORDS;

/**
 * Returns the offset of the notification counter `counter` in a window of `size` ranks. Each counter has a cache-line
 * pair. Origins increment it atomically, and the owner reads it.
 */
export function getCounterOffset(size: number, counter: number): number {
  return WINDOW_PEERS + size * PEER_WORDS + counter * CACHE_LINE_PAIR_WORDS;
}

/** Returns the size of the owner's private counts: two words per peer, and then one per notification counter. */
export function getSyncCountWords(size: number, counterCount: number): number {
  return 2 * size + counterCount;
}

/**
 * Returns the offset of those counts, which only the owner's threads access. Padding separates them from the
 * notification counters, because a processor that fetches one cache line often prefetches the next few.
 */
export function getLocalCountsOffset(size: number, counterCount: number): number {
  return getCounterOffset(size, counterCount) + 8 * CACHE_LINE_PAIR_WORDS;
}

/**
 * Returns the offset of one word per target that is nonzero while the owner has locked it, followed by one for
 * `lockAll`. Written by the owner; read by blocked ranks to name a lock's holders in a deadlock report.
 */
export function getHeldLocksOffset(size: number, counterCount: number): number {
  return getLocalCountsOffset(size, counterCount) + getSyncCountWords(size, counterCount);
}

/** Returns the size of a window block in words. */
export function getDenseWindowBlockWords(size: number, counterCount: number): number {
  return getHeldLocksOffset(size, counterCount) + size + 1;
}

// ---- Window block in a large job: the rest of the block is the first level of a counter table, which has entries only
// for the peers and counters in use; see engines/threads/windows/counter-table.ts. Any rank may insert an entry.

export const WINDOW_COUNTER_TABLE = WINDOW_PEERS;
export const SPARSE_WINDOW_BLOCK_WORDS = 16 * CACHE_LINE_PAIR_WORDS;
/** Points to the next level, a control block. Set once, by compare-and-swap. The owner frees the levels. */
export const LEVEL_NEXT = 0;
/** An array of entries, which fills the level. */
export const LEVEL_ENTRIES = 1;
/** 0 while the entry is unused. Set once, by compare-and-swap. */
export const ENTRY_KEY = 0;
/** The count that other ranks write atomically and the owner reads. */
export const ENTRY_RECEIVED = 1;
/** The count or flag that the owner writes. */
export const ENTRY_LOCAL = 2;
export const ENTRY_WORDS = 3;

// ---- Attachment: an element of ATTACHED_TABLE, which is sorted by ATTACHMENT_INDEX. All fields are Float64, and these
// offsets count Float64 values instead of words.

/** The window index of the first element, as `attach` returned it. */
export const ATTACHMENT_INDEX = 0;
/** The number of elements. */
export const ATTACHMENT_LENGTH = 1;
/** The id of the segment that contains the memory. */
export const ATTACHMENT_SEGMENT = 2;
/** The byte offset of the memory in that segment. */
export const ATTACHMENT_OFFSET = 3;
export const ATTACHMENT_FIELDS = 4;
