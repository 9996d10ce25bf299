// Stores the ranks passed to a window's `post` or `start`.

import { Group } from "../group.ts";

/** The `MPI_Group` argument of `post` and `start`: a group, or an array of ranks in the window's communicator. */
export type Ranks = Group | readonly number[];

/** The ranks of the latest `post` or `start`. They can be stored in shared words, so that any thread can end the epoch. */
export class RankList {
  private cachedRanks: readonly number[] = [];
  private cachedGroup: Group | undefined = undefined;
  private version = 0;
  /** Once the list is shared: a version number, the number of ranks, and the ranks. */
  private words: Int32Array | undefined = undefined;

  static getWordCount(size: number): number {
    return 2 + size;
  }

  /** Uses `words` from now on. The first thread to share the list stores its ranks there, and the others load them. */
  share(words: Int32Array): void {
    this.words = words;
    if (words[0] === 0) this.store(words);
  }

  private store(words: Int32Array): void {
    words.set([this.version + 1, this.cachedRanks.length, ...this.cachedRanks]);
    this.version = words[0];
  }

  get ranks(): readonly number[] {
    const { words } = this;
    if (words !== undefined && words[0] !== this.version) {
      this.version = words[0];
      this.cachedRanks = Array.from(words.subarray(2, 2 + words[1]));
      this.cachedGroup = undefined;
    }
    return this.cachedRanks;
  }

  /** Validates `ranks` against `windowGroup`, and stores them. Both steps are skipped if the ranks are unchanged. */
  assign(call: string, ranks: Ranks, windowGroup: Group): readonly number[] {
    const current = this.ranks;
    if (ranks === this.cachedGroup && ranks !== undefined) return current;
    let isUnchanged = Array.isArray(ranks) && ranks.length === current.length;
    for (let index = 0; isUnchanged && index < current.length; index++)
      isUnchanged = (ranks as number[])[index] === current[index];
    if (isUnchanged) return current;
    this.cachedRanks =
      ranks instanceof Group ? windowGroup.translateMembers(call, ranks) : windowGroup.checkRanks(call, ranks, true);
    this.cachedGroup = ranks instanceof Group ? ranks : undefined;
    if (this.words !== undefined) this.store(this.words);
    return this.cachedRanks;
  }
}
