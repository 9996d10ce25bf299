// The representation of a Layout. A typemap is a flat table with one entry per strided block, which consists of
// ROW_COUNT rows of BLOCK_LENGTH contiguous elements. The first row begins at the index START, and each later row
// STRIDE elements after the previous one. PRECEDING_COUNT is the number of elements in all earlier entries.

const START = 0;
const BLOCK_LENGTH = 1;
const ROW_COUNT = 2;
const STRIDE = 3;
const PRECEDING_COUNT = 4;
const FIELD_COUNT = 5;

/** Builds a typemap, merging blocks that are adjacent or that continue the previous entry's stride. */
export class TypemapBuilder {
  private readonly table: number[] = [];
  private length = 0;

  /** Appends `rowCount` blocks of `blockLength` elements, whose starts are `stride` apart. */
  add(start: number, blockLength: number, rowCount: number, stride: number): void {
    if (blockLength === 0 || rowCount === 0) return;
    if (rowCount > 1 && stride === blockLength) {
      this.add(start, blockLength * rowCount, 1, 0);
      return;
    }
    if (rowCount > 1 || !this.tryExtendLastEntry(start, blockLength))
      this.table.push(start, blockLength, rowCount, stride, this.length);
    this.length += blockLength * rowCount;
  }

  private tryExtendLastEntry(start: number, blockLength: number): boolean {
    const { table } = this;
    const last = table.length - FIELD_COUNT;
    if (last < 0) return false;
    const gap = start - table[last + START];
    const rowCount = table[last + ROW_COUNT];
    if (rowCount === 1 && gap === table[last + BLOCK_LENGTH]) {
      table[last + BLOCK_LENGTH] += blockLength;
      return true;
    }
    if (
      blockLength !== table[last + BLOCK_LENGTH] ||
      gap < 0 ||
      (rowCount > 1 && gap !== rowCount * table[last + STRIDE])
    )
      return false;
    table[last + STRIDE] = gap / rowCount;
    table[last + ROW_COUNT]++;
    return true;
  }

  finish(): { typemap: Float64Array; length: number; span: number } {
    const typemap = new Float64Array(this.table);
    return { typemap, length: this.length, span: getTypemapSpan(typemap) };
  }
}

/** Returns one past the highest index that `typemap` selects. */
export function getTypemapSpan(typemap: Float64Array): number {
  let span = 0;
  for (let entry = 0; entry < typemap.length; entry += FIELD_COUNT) {
    span = Math.max(
      span,
      typemap[entry + START] +
        (typemap[entry + ROW_COUNT] - 1) * typemap[entry + STRIDE] +
        typemap[entry + BLOCK_LENGTH],
    );
  }
  return span;
}

const CONTIGUOUS_TYPEMAP = Float64Array.of(0, Number.MAX_SAFE_INTEGER, 1, 0, 0);

/** Iterates over the elements of a typemap in order, without allocating. */
export class TypemapCursor {
  private typemap: Float64Array = CONTIGUOUS_TYPEMAP;
  private offset = 0;
  /** The index in `typemap` of the current entry. */
  private entry = 0;
  private row = 0;
  private column = 0;

  /**
   * Moves to the element number `position` of `table`, whose index 0 is the array index `offset`. If `table` is
   * undefined, the elements are contiguous.
   */
  seek(table: Float64Array | undefined, offset: number, position: number): void {
    const typemap = table ?? CONTIGUOUS_TYPEMAP;
    let low = 0;
    for (let high = position === 0 ? 0 : typemap.length / FIELD_COUNT - 1; low < high;) {
      const middle = (low + high + 1) >>> 1;
      if (typemap[middle * FIELD_COUNT + PRECEDING_COUNT] <= position) low = middle;
      else high = middle - 1;
    }
    this.typemap = typemap;
    this.offset = offset;
    this.entry = low * FIELD_COUNT;
    const positionInEntry = position - typemap[this.entry + PRECEDING_COUNT];
    this.row = Math.floor(positionInEntry / typemap[this.entry + BLOCK_LENGTH]);
    this.column = positionInEntry - this.row * typemap[this.entry + BLOCK_LENGTH];
  }

  /** The array index of the current element. */
  get index(): number {
    return this.offset + this.typemap[this.entry + START] + this.row * this.typemap[this.entry + STRIDE] + this.column;
  }

  /** The number of contiguous elements from the current one. */
  get contiguousCount(): number {
    return this.typemap[this.entry + BLOCK_LENGTH] - this.column;
  }

  /** Returns how many equally spaced blocks of `length` elements follow. `length` is at most `contiguousCount`. */
  countBlocks(length: number): number {
    if (length === this.typemap[this.entry + BLOCK_LENGTH]) return this.typemap[this.entry + ROW_COUNT] - this.row;
    return Math.floor(this.contiguousCount / length);
  }

  /** Returns the distance between the starts of the blocks that `countBlocks(length)` counts. */
  getBlockStride(length: number): number {
    return length === this.typemap[this.entry + BLOCK_LENGTH] ? this.typemap[this.entry + STRIDE] : length;
  }

  /** Whether the entries are so small that copying through a list of indices is faster than copying by entry. */
  get isScattered(): boolean {
    const last = this.typemap.length - FIELD_COUNT;
    return last >= 8 * FIELD_COUNT && this.typemap[last + PRECEDING_COUNT] < (8 * last) / FIELD_COUNT;
  }

  /** Writes the array indices of the next `count` elements, and moves past them. */
  writeIndices(indices: Uint32Array, count: number): void {
    for (let item = 0; item < count;) {
      const runLength = Math.min(count - item, this.countBlocks(1)) | 0;
      const step = this.getBlockStride(1) | 0;
      for (let index = this.index | 0, end = item + runLength; item < end; item++, index = (index + step) | 0)
        indices[item] = index;
      this.skip(1, runLength);
    }
  }

  /** Moves past `blockCount` blocks of `length` elements. `blockCount` is at most `countBlocks(length)`. */
  skip(length: number, blockCount: number): void {
    const blockLength = this.typemap[this.entry + BLOCK_LENGTH];
    if (length === blockLength) this.row += blockCount;
    else this.column += length * blockCount;
    if (this.column === blockLength) {
      this.column = 0;
      this.row++;
    }
    if (this.row === this.typemap[this.entry + ROW_COUNT]) {
      this.row = 0;
      this.entry += FIELD_COUNT;
    }
  }
}
