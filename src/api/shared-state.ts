// The state of a handle (a communicator, window or persistent request) that all threads of a rank share, and the
// descriptor with which a handle is passed to another thread.

import type { ArrayDescriptor } from "../core/array-descriptor.ts";
import { INT32 } from "../core/element-types.ts";
import { engine } from "../core/engine.ts";
import type { SERIALIZE } from "../core/serialization.ts";

/** The index of the generation in `SharedState.words`. The words from index 1 belong to the handle. */
export const GENERATION = 0;

export interface SharedStateDescriptor {
  readonly words: ArrayDescriptor;
  readonly generation: number;
}

/** The shared-memory words of one handle. */
export class SharedState {
  readonly words: Int32Array;
  /**
   * The random, negative value of `words[GENERATION]` while the handle is alive. Another thread may free the handle,
   * and the words may then be reused, so a different value there means that the handle has been freed.
   */
  readonly generation: number;

  private constructor(words: Int32Array, generation: number) {
    this.words = words;
    this.generation = generation;
  }

  static create(wordCount: number): SharedState {
    const words = engine.memory.allocateWords(wordCount);
    words[GENERATION] = -1 - Math.floor(Math.random() * 2 ** 30);
    return new SharedState(words, words[GENERATION]);
  }

  static deserialize({ words, generation }: SharedStateDescriptor): SharedState {
    return new SharedState(engine.memory.deserializeArray(words) as Int32Array, generation);
  }

  get isAlive(): boolean {
    return this.words[GENERATION] === this.generation;
  }

  serialize(): SharedStateDescriptor {
    return { words: engine.memory.serializeArray(INT32, this.words), generation: this.generation };
  }

  free(): void {
    if (Atomics.compareExchange(this.words, GENERATION, this.generation, 0) === this.generation)
      engine.memory.freeWords(this.words);
  }
}

/** Adds `change` to `words[index]` and returns the previous value. Atomic only if the rank has several threads. */
export function addToWord(words: Int32Array, index: number, change: number): number {
  if (engine.threads.state.isMultithreaded) return Atomics.add(words, index, change);
  const previous = words[index];
  words[index] = previous + change;
  return previous;
}

/** What another thread needs, besides the shared state, to construct its own object for a handle. */
export interface HandleArguments {
  /** A key of `HANDLE_FACTORIES` in threads/handle-factories.ts. */
  readonly handleType: string;
  /** The argument of that factory. It may contain other handles and shared arrays. */
  readonly factoryArgument: unknown;
}

export interface HandleDescriptor extends HandleArguments {
  readonly state: SharedStateDescriptor;
}

export interface SerializableHandle {
  readonly state: SharedState | undefined;
  [SERIALIZE](): HandleDescriptor;
}
