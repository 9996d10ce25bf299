// Creates shapes. A shape is a Layout with its model: `positions`, the array indices that the layout selects, in order,
// and `span`, the array length that it needs.
import { Layout } from "mpi4ts";
import { range } from "./data.ts";

const listIndices = (start, length) => range(length).map((i) => start + i);

function createShape(layout, positions) {
  return { layout, positions, span: positions.reduce((end, position) => Math.max(end, position + 1), 0) };
}

export function createStridedShape(count, stride, block) {
  const positions = range(count).flatMap((i) => listIndices(i * stride, block));
  return createShape(Layout.strided({ count, stride, block }), positions);
}

export function createIndexedShape(starts, blocks) {
  const positions = starts.flatMap((start, i) => listIndices(start, blocks[i]));
  return createShape(Layout.indexed(starts, blocks), positions);
}

export function createBoxShape(dimensions, start, extent) {
  let positions = [0];
  for (const [d, dimension] of dimensions.entries())
    positions = positions.flatMap((p) => listIndices(p * dimension + start[d], extent[d]));
  return {
    ...createShape(Layout.box({ shape: dimensions, start, extent }), positions),
    span: dimensions.reduce((a, b) => a * b),
  };
}

/** Returns a random strided, indexed or box shape that selects `length` elements, none of them twice. */
export function createRandomShape(random, length) {
  const block = random.pick([1, 2, 3, 4, 5, 8, 16].filter((divisor) => length % divisor === 0));
  const variant = random.nextInt(length === 0 ? 2 : 3);
  if (variant === 0) return createStridedShape(length / block, block + random.nextInt(3), block);
  if (variant === 2)
    return createBoxShape([3, length / block + 2, block + 1], [1, random.nextInt(3), 1], [1, length / block, block]);

  const runs = [];
  for (let remaining = length, start = 0; remaining > 0;) {
    const count = Math.min(remaining, random.nextInt(4 + (length >> 3)));
    runs.push({ start, count });
    remaining -= count;
    start += count + random.nextInt(3);
  }
  const shuffledRuns = random.shuffle(runs);
  return createIndexedShape(
    shuffledRuns.map(({ start }) => start),
    shuffledRuns.map(({ count }) => count),
  );
}
