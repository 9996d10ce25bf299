// Typemaps, layouts and cursors, checked against plain lists of indices.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import * as fc from "fast-check";
import { Layout } from "../../src/core/layout.ts";
import { TypemapBuilder, TypemapCursor } from "../../src/core/typemap.ts";

const PROPERTY_OPTIONS = { seed: 20270107, numRuns: 300 };

// Small values make adjacent, overlapping and equally spaced blocks likely, which the builder merges.
const stridedBlock = fc.record({ start: fc.nat(12), block: fc.nat(4), count: fc.nat(4), stride: fc.nat(5) });
const stridedBlocks = fc.array(stridedBlock, { maxLength: 12 });

function createRange(start, length) {
  return Array.from({ length }, (_, index) => start + index);
}

function listStridedIndices({ start = 0, block, count, stride }) {
  return createRange(0, count).flatMap((row) => createRange(start + row * stride, block));
}

function buildTypemap(blocks) {
  const builder = new TypemapBuilder();
  for (const { start, block, count, stride } of blocks) builder.add(start, block, count, stride);
  return builder.finish();
}

function createCursor(typemap, offset, position) {
  const cursor = new TypemapCursor();
  cursor.seek(typemap, offset, position);
  return cursor;
}

function assertSelects({ typemap, length, span }, expected) {
  assert.equal(length, expected.length);
  assert.equal(span, Math.max(-1, ...expected) + 1);
  assert.deepEqual(
    expected.map((_, position) => createCursor(typemap, 0, position).index),
    expected,
  );
}

describe("TypemapBuilder", () => {
  test("selects the indices of its blocks in order", () => {
    const property = fc.property(stridedBlocks, (blocks) => {
      assertSelects(buildTypemap(blocks), blocks.flatMap(listStridedIndices));
    });
    fc.assert(property, PROPERTY_OPTIONS);
  });

  test("merges adjacent and equally spaced blocks into one entry", () => {
    const contiguous = Layout.indexed([0], 6).typemap;
    assert.deepEqual(Layout.indexed([0, 1, 4], [1, 3, 2]).typemap, contiguous);
    assert.deepEqual(Layout.strided({ count: 3, stride: 2, block: 2 }).typemap, contiguous);
    assert.deepEqual(Layout.indexed([0, 5, 10], 2).typemap, Layout.strided({ count: 3, stride: 5, block: 2 }).typemap);
  });
});

describe("TypemapCursor", () => {
  /** Checks `verify(cursor, expected, limit)` for cursors at random positions. `limit` is a small positive integer. */
  function checkCursors(verify) {
    const limits = fc.integer({ min: 1, max: 7 });
    const property = fc.property(stridedBlocks, fc.nat(100), fc.nat(), limits, (blocks, offset, seekValue, limit) => {
      const indices = blocks.flatMap(listStridedIndices).map((index) => offset + index);
      fc.pre(indices.length > 0);
      const position = seekValue % indices.length;
      verify(createCursor(buildTypemap(blocks).typemap, offset, position), indices.slice(position), limit);
    });
    fc.assert(property, PROPERTY_OPTIONS);
  }

  test("iterates by blocks of any length from any position", () => {
    checkCursors((cursor, expected, limit) => {
      const actual = [];
      while (actual.length < expected.length) {
        const block = Math.min(cursor.contiguousCount, limit);
        const count = Math.min(cursor.countBlocks(block), limit);
        assert.ok(block > 0 && count > 0);
        actual.push(...listStridedIndices({ start: cursor.index, block, count, stride: cursor.getBlockStride(block) }));
        cursor.skip(block, count);
      }
      assert.deepEqual(actual, expected);
    });
  });

  test("writeIndices continues where its previous call ended", () => {
    checkCursors((cursor, expected, limit) => {
      for (let position = 0; position < expected.length; position += limit) {
        const batch = expected.slice(position, position + limit);
        const indices = new Uint32Array(batch.length);
        cursor.writeIndices(indices, batch.length);
        assert.deepEqual([...indices], batch);
      }
    });
  });

  test("is contiguous without a typemap, beyond 2^32 elements", () => {
    const cursor = createCursor(undefined, 3, 2 ** 33);
    cursor.skip(10, 2);
    assert.equal(cursor.index, 3 + 2 ** 33 + 20);
    assert.equal(cursor.isScattered, false);
  });

  test("isScattered holds only for many short entries", () => {
    const starts = createRange(0, 40).map((index) => 100 * index * index);
    const isScattered = (layout) => createCursor(layout.typemap, 0, 0).isScattered;
    assert.equal(isScattered(Layout.indexed(starts)), true);
    assert.equal(isScattered(Layout.indexed(starts, 50)), false);
    assert.equal(isScattered(Layout.indexed(starts.slice(0, 4))), false);
  });
});

describe("Layout", () => {
  test("strided selects equally spaced blocks", () => {
    const property = fc.property(stridedBlock, ({ block, count, stride }) => {
      assertSelects(Layout.strided({ block, count, stride }), listStridedIndices({ block, count, stride }));
    });
    fc.assert(property, PROPERTY_OPTIONS);
  });

  test("indexed selects blocks in the given order", () => {
    const property = fc.property(fc.array(fc.tuple(fc.nat(12), fc.nat(3))), fc.nat(3), (blocks, commonLength) => {
      const starts = blocks.map(([start]) => start);
      const lengths = blocks.map(([, length]) => length);
      assertSelects(Layout.indexed(starts), starts);
      assertSelects(
        Layout.indexed(starts, commonLength),
        starts.flatMap((start) => createRange(start, commonLength)),
      );
      assertSelects(
        Layout.indexed(starts, lengths),
        blocks.flatMap(([start, length]) => createRange(start, length)),
      );
    });
    fc.assert(property, PROPERTY_OPTIONS);
  });

  test("box selects a subarray in row-major order", () => {
    const axis = fc.record({ start: fc.nat(2), extent: fc.nat(4), margin: fc.nat(2) });
    const property = fc.property(fc.array(axis, { minLength: 1, maxLength: 4 }), (axes) => {
      const shape = axes.map(({ start, extent, margin }) => start + extent + margin);
      let expected = [0];
      for (const [dimension, { start, extent }] of axes.entries()) {
        expected = expected.flatMap((outerIndex) => createRange(outerIndex * shape[dimension] + start, extent));
      }
      const start = axes.map((each) => each.start);
      assertSelects(Layout.box({ shape, start, extent: axes.map((each) => each.extent) }), expected);
    });
    fc.assert(property, PROPERTY_OPTIONS);
  });

  test("invalid arguments are ERR_ARG and name the parameter", () => {
    for (const [createLayout, message] of [
      [() => Layout.strided({ count: -1, stride: 1 }), /count must be a non-negative integer, not -1/],
      [() => Layout.strided({ count: 2 ** 40, stride: 2 ** 40 }), /span .* below 2\^53/],
      [() => Layout.indexed([0, 1.5]), /starts\[1\] must be a non-negative integer, not 1.5/],
      [() => Layout.indexed([0, 1], [1]), /starts has 2 elements but blocks has 1/],
      [() => Layout.box({ shape: [4], start: [2], extent: [3] }), /does not fit in shape \[ 4 \]/],
    ]) {
      assert.throws(createLayout, { code: "ERR_ARG", message });
    }
  });

  test("of requires the array to contain the last selected element", () => {
    const layout = Layout.strided({ count: 3, stride: 4 });
    const array = new Float64Array(10);
    assert.deepEqual(layout.of(array, 1), { array, layout, offset: 1 });
    const message = /offset 2 \+ layout span 9 exceeds the array length 10/;
    assert.throws(() => layout.of(array, 2), { code: "ERR_BUFFER", message });
  });
});
