// The mapping of indices to ranks that `GlobalArray` and `sparseReduce` use.

/** Distributes `length` indices in blocks of ⌈length / rankCount⌉. The last blocks may be shorter or empty. */
export class BlockDistribution {
  readonly blockLength: number;
  private readonly length: number;

  constructor(length: number, rankCount: number) {
    this.length = length;
    this.blockLength = Math.max(1, Math.ceil(length / rankCount));
  }

  getStart(rank: number): number {
    return Math.min(this.length, rank * this.blockLength);
  }

  getCount(rank: number): number {
    return this.getStart(rank + 1) - this.getStart(rank);
  }

  getOwner(index: number): number {
    return Math.floor(index / this.blockLength);
  }
}
