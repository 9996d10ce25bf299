// A multi-producer, single-consumer ring of byte chunks in shared memory. It preserves the order of the writes of all
// threads, and a chunk remains readable after its writer has blocked or been terminated.

// Indices of the header words, which are 128 bytes apart to avoid false sharing. The two positions are byte counts
// that wrap at 32 bits.
const WRITER_LOCK = 0;
const WRITE_POSITION = 32;
const READ_POSITION = 64;
const HEADER_BYTES = 384;
const CAPACITY_BYTES = 1 << 20;
const MAX_CHUNK_BYTES = 1 << 16;
/**
 * A chunk begins with its length and its stream id as two int32 values, and is padded to a multiple of this size. The
 * id is complemented to encode `hasMore`.
 */
const CHUNK_HEADER_BYTES = 8;

function getPaddedSize(payloadBytes: number): number {
  return (2 * CHUNK_HEADER_BYTES - 1 + payloadBytes) & -CHUNK_HEADER_BYTES;
}

export class ByteRing {
  readonly buffer: SharedArrayBuffer;
  private readonly header: Int32Array;
  private readonly dataBytes: Uint8Array;
  private readonly dataWords: Int32Array;

  /** Pass the `buffer` of an existing ring to use that ring from another thread. */
  constructor(buffer: SharedArrayBuffer = new SharedArrayBuffer(HEADER_BYTES + CAPACITY_BYTES)) {
    this.buffer = buffer;
    this.header = new Int32Array(buffer, 0, HEADER_BYTES / 4);
    this.dataBytes = new Uint8Array(buffer, HEADER_BYTES);
    this.dataWords = new Int32Array(buffer, HEADER_BYTES);
  }

  /**
   * Writes `data` as consecutive chunks of up to MAX_CHUNK_BYTES, with no other thread's chunk between them. Blocks
   * while the ring is full, so a slow reader applies backpressure. If `isIndivisible`, the reader gets `hasMore` for
   * every chunk but the last.
   */
  write(streamId: number, data: Uint8Array, isIndivisible = false): void {
    const { header } = this;
    while (Atomics.exchange(header, WRITER_LOCK, 1) !== 0) Atomics.wait(header, WRITER_LOCK, 1);
    try {
      for (let offset = 0; offset < data.length; offset += MAX_CHUNK_BYTES) {
        const end = offset + MAX_CHUNK_BYTES;
        const chunk = data.length > MAX_CHUNK_BYTES ? data.subarray(offset, end) : data;
        this.writeChunk(isIndivisible && end < data.length ? ~streamId : streamId, chunk);
      }
    } finally {
      Atomics.store(header, WRITER_LOCK, 0);
      Atomics.notify(header, WRITER_LOCK, 1);
    }
  }

  private writeChunk(streamWord: number, chunk: Uint8Array): void {
    const { header, dataBytes, dataWords } = this;
    const start = header[WRITE_POSITION];
    const end = (start + getPaddedSize(chunk.length)) | 0;
    let readPosition = Atomics.load(header, READ_POSITION);
    while (((end - readPosition) | 0) > CAPACITY_BYTES) {
      Atomics.wait(header, READ_POSITION, readPosition);
      readPosition = Atomics.load(header, READ_POSITION);
    }
    const wordIndex = (start & (CAPACITY_BYTES - 1)) >> 2;
    dataWords[wordIndex] = chunk.length;
    dataWords[wordIndex + 1] = streamWord;
    const offset = (start + CHUNK_HEADER_BYTES) & (CAPACITY_BYTES - 1);
    const bytesBeforeWrap = CAPACITY_BYTES - offset;
    if (chunk.length <= bytesBeforeWrap) {
      dataBytes.set(chunk, offset);
    } else {
      dataBytes.set(chunk.subarray(0, bytesBeforeWrap), offset);
      dataBytes.set(chunk.subarray(bytesBeforeWrap));
    }
    Atomics.store(header, WRITE_POSITION, end);
    Atomics.notify(header, WRITE_POSITION);
  }

  /** Calls `onChunk` with a non-shared copy of each unread chunk. The copy's `byteOffset` is a multiple of 8. */
  read(onChunk: (streamId: number, chunk: Uint8Array, hasMore: boolean) => void): void {
    const { header, dataBytes } = this;
    const start = header[READ_POSITION];
    const end = Atomics.load(header, WRITE_POSITION);
    if (start === end) return;
    const bytes = new Uint8Array((end - start) | 0);
    const startOffset = start & (CAPACITY_BYTES - 1);
    const beforeWrap = dataBytes.subarray(startOffset, startOffset + bytes.length);
    bytes.set(beforeWrap);
    bytes.set(dataBytes.subarray(0, bytes.length - beforeWrap.length), beforeWrap.length);
    const words = new Int32Array(bytes.buffer);
    for (let offset = 0; offset < bytes.length; offset += getPaddedSize(words[offset >> 2])) {
      const payloadOffset = offset + CHUNK_HEADER_BYTES;
      const streamWord = words[(offset >> 2) + 1];
      const chunk = bytes.subarray(payloadOffset, payloadOffset + words[offset >> 2]);
      onChunk(streamWord < 0 ? ~streamWord : streamWord, chunk, streamWord < 0);
    }
    Atomics.store(header, READ_POSITION, end);
    Atomics.notify(header, READ_POSITION);
  }

  /** Resolves when there is an unread chunk, or on `wakeReader`. */
  async waitForData(): Promise<void> {
    await Atomics.waitAsync(this.header, WRITE_POSITION, this.header[READ_POSITION]).value;
  }

  wakeReader(): void {
    Atomics.notify(this.header, WRITE_POSITION);
  }

  /** Call once every writer has stopped. A writer that was terminated in the middle of a chunk never published it. */
  resetWriterLock(): void {
    Atomics.store(this.header, WRITER_LOCK, 0);
  }
}
