// `--tag-output`: assembles the lines of each stream, and prefixes each with its rank. Text is held in latin1 strings,
// which map every byte to one character, and do not retain the large buffers that chunks are views of.

import { getFileIndex } from "./sinks.ts";

/** An incomplete line is written once it exceeds this length, which bounds the memory of each stream. */
const MAX_BUFFERED_BYTES = 1 << 16;
/** How long an incomplete line is buffered before it is written as a prompt. */
const PROMPT_DELAY_MS = 50;
/** The first thread's two streams. That thread is the one that can read standard input. */
const PROMPT_STREAM_COUNT = 2;

interface TaggedStream {
  readonly tag: string;
  readonly sink: number;
  incompleteLine: string;
}

export class LineTagger {
  /** Whether the first thread's incomplete lines are written, since they may be prompts for input. */
  showsPrompts = process.stdout.isTTY === true;
  private readonly streams: TaggedStream[] = [];
  /** For each file index, the stream whose line has been written in part. */
  private readonly openStreams: (TaggedStream | undefined)[] = [];
  private promptTimer: NodeJS.Timeout | undefined = undefined;
  private readonly emit: (sink: number, data: Uint8Array) => void;

  constructor(emit: (sink: number, data: Uint8Array) => void) {
    this.emit = emit;
  }

  /** Streams get consecutive ids from 0. */
  addStream(rank: number, sink: number): void {
    this.streams.push({ tag: `[${rank}] `, sink, incompleteLine: "" });
  }

  appendChunk(streamId: number, chunk: Uint8Array): void {
    const stream = this.streams[streamId];
    const text = Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length).toString("latin1");
    const end = text.lastIndexOf("\n") + 1;
    if (end !== 0) this.emitText(stream, stream.incompleteLine + text.slice(0, end));
    stream.incompleteLine += text.slice(end);
    if (stream.incompleteLine.length > MAX_BUFFERED_BYTES) this.emitText(stream, stream.incompleteLine);
  }

  /** `text` includes the incomplete line of `stream`. Another stream's open line is terminated first. */
  private emitText(stream: TaggedStream, text: string): void {
    const { tag, sink } = stream;
    const fileIndex = getFileIndex(sink);
    const openStream = this.openStreams[fileIndex];
    const prefix = openStream === stream ? "" : openStream ? `\n${tag}` : tag;
    this.emit(sink, Buffer.from(prefix + text.replace(/\n(?!$)/g, `\n${tag}`), "latin1"));
    this.openStreams[fileIndex] = text.endsWith("\n") ? undefined : stream;
    stream.incompleteLine = "";
  }

  /** Emits any prompts after PROMPT_DELAY_MS, and then calls `onEmitted`. */
  schedulePrompts(onEmitted: () => void): void {
    if (!this.showsPrompts || this.streams.slice(0, PROMPT_STREAM_COUNT).every((stream) => !stream.incompleteLine))
      return;
    this.promptTimer ??= setTimeout(() => {
      this.emitIncompleteLines(PROMPT_STREAM_COUNT);
      onEmitted();
    }, PROMPT_DELAY_MS).unref();
  }

  emitIncompleteLines(streamCount = this.streams.length): void {
    clearTimeout(this.promptTimer);
    this.promptTimer = undefined;
    for (const stream of this.streams.slice(0, streamCount)) {
      if (stream.incompleteLine !== "") this.emitText(stream, stream.incompleteLine);
    }
  }
}
