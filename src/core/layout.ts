// Layout, the counterpart of MPI's derived datatypes, and Region, a layout applied to an array.

import { getThreadSingleton } from "#platform";
import { getElementType, type Numbers } from "./element-types.ts";
import { checkCount, checkCounts, formatCount, formatValue, isCount, throwMpiError } from "./errors.ts";
import { TypemapBuilder } from "./typemap.ts";

/** The elements of `array` that `layout` selects, with the layout's index 0 at the array index `offset`. */
export interface Region<A extends Numbers = Numbers> {
  readonly array: A;
  readonly layout: Layout;
  readonly offset: number;
}
/** A communication buffer: an entire typed array, or a region of one. */
export type Data<A extends Numbers = Numbers> = A | Region<A>;

/**
 * An ordered selection of array indices: the counterpart of an MPI derived datatype. It is immutable, applies to any
 * element type, and needs neither `MPI_Type_commit` nor `MPI_Type_free`.
 */
class LayoutClass {
  /** The number of elements that the layout selects, as `MPI_Type_size` but in elements. */
  readonly length: number;
  /** @internal One past the highest selected index. */
  readonly span: number;
  /** @internal */
  readonly typemap: Float64Array;

  /** @internal */
  constructor(pattern: { typemap: Float64Array; length: number; span: number }) {
    this.length = pattern.length;
    this.span = pattern.span;
    this.typemap = pattern.typemap;
    if (!isCount(this.length) || !isCount(this.span)) {
      throwMpiError("ERR_ARG", `Layout: length ${this.length} and span ${this.span} must both be below 2^53`);
    }
  }

  /**
   * Creates a layout of equally spaced blocks, as `MPI_Type_vector`. Local.
   *
   * @param shape The blocks, measured in elements.
   * @param shape.count The number of blocks.
   * @param shape.stride The distance between the starts of consecutive blocks.
   * @param shape.block The length of each block. Defaults to 1.
   */
  static strided(shape: { count: number; stride: number; block?: number }): Layout {
    const call = "Layout.strided";
    const block = checkCount(call, "block", shape?.block ?? 1);
    const builder = new TypemapBuilder();
    builder.add(0, block, checkCount(call, "count", shape?.count), checkCount(call, "stride", shape.stride));
    return new Layout(builder.finish());
  }

  /**
   * Creates a layout of blocks at arbitrary indices, as `MPI_Type_indexed` and `MPI_Type_create_indexed_block`. Local.
   *
   * @param starts The first index of each block, in the order of transfer.
   * @param blocks The length of all blocks in elements, or one length per entry of `starts`. Defaults to 1.
   */
  static indexed(starts: ArrayLike<number>, blocks: number | ArrayLike<number> = 1): Layout {
    const call = "Layout.indexed";
    const startIndices = checkCounts(call, "starts", starts);
    const lengths = typeof blocks === "object" ? checkCounts(call, "blocks", blocks) : undefined;
    const length = lengths ? 0 : checkCount(call, "blocks", blocks);
    if (lengths && lengths.length !== startIndices.length) {
      throwMpiError(
        "ERR_ARG",
        `${call}: starts has ${formatCount(startIndices.length, "element")} but blocks has ${lengths.length}; the lengths must be equal`,
      );
    }
    const builder = new TypemapBuilder();
    for (let index = 0; index < startIndices.length; index++)
      builder.add(startIndices[index], lengths?.[index] ?? length, 1, 0);
    return new Layout(builder.finish());
  }

  /**
   * Creates a layout for a subarray of a row-major array of any number of dimensions, as `MPI_Type_create_subarray`
   * with `MPI_ORDER_C`. Local.
   *
   * @param shape The array and the subarray, with one entry per dimension in each field.
   * @param shape.shape The size of the entire array.
   * @param shape.start The coordinates of the subarray's first element.
   * @param shape.extent The size of the subarray.
   */
  static box(shape: { shape: readonly number[]; start: readonly number[]; extent: readonly number[] }): Layout {
    const call = "Layout.box";
    const sizes = checkCounts(call, "shape", shape?.shape);
    const start = checkCounts(call, "start", shape.start);
    const extent = checkCounts(call, "extent", shape.extent);
    const hasEqualDimensions = sizes.length > 0 && start.length === sizes.length && extent.length === sizes.length;
    if (!hasEqualDimensions || sizes.some((size, axis) => start[axis] + extent[axis] > size)) {
      throwMpiError(
        "ERR_ARG",
        `${call}: extent ${formatValue(extent)} at start ${formatValue(start)} does not fit in shape ${formatValue(sizes)}`,
      );
    }
    const builder = new TypemapBuilder();
    const lastAxis = sizes.length - 1;
    const addPlanes = (axis: number, outerIndex: number): void => {
      const firstIndex = outerIndex * sizes[axis] + start[axis];
      if (axis === lastAxis) builder.add(firstIndex, extent[lastAxis], 1, 0);
      else if (axis === lastAxis - 1)
        builder.add(firstIndex * sizes[lastAxis] + start[lastAxis], extent[lastAxis], extent[axis], sizes[lastAxis]);
      else for (let step = 0; step < extent[axis]; step++) addPlanes(axis + 1, firstIndex + step);
    };
    if (!extent.includes(0)) addPlanes(0, 0);
    return new Layout(builder.finish());
  }

  /**
   * Applies the layout to an array. The result stands for MPI's (buffer, 1, datatype) arguments. Local.
   *
   * @param array The typed array. It must contain every selected element.
   * @param offset The index in `array` that corresponds to the layout's index 0. Defaults to 0.
   */
  of<A extends Numbers>(array: A, offset = 0): Region<A> {
    const region = { array, layout: this, offset };
    checkRegion("Layout.of", region);
    return Object.freeze(region);
  }
}

Object.defineProperty(LayoutClass, "name", { value: "Layout" });

export const Layout: typeof LayoutClass = getThreadSingleton("Layout", () => LayoutClass);
export type Layout = LayoutClass;

export function isRegion(data: Data): data is Region {
  return !ArrayBuffer.isView(data);
}

export function getArray(data: Data): Numbers {
  return isRegion(data) ? data.array : data;
}

export function throwFreedArray(call: string): never {
  throwMpiError("ERR_BUFFER", `${call}: the buffer is a freed array, or its memory has been freed or detached`);
}

/**
 * Checks that a region lies inside its array, which may have been freed or resized since the region was created.
 * Returns the region's element count.
 */
export function checkRegion(call: string, { array, layout, offset }: Region): number {
  const type =
    getElementType(array) ??
    throwMpiError("ERR_BUFFER", `${call}: array must be a typed array, not ${formatValue(array)}`);
  const length = type.getLength(array);
  if (length < 0) throwFreedArray(call);
  if (checkCount(call, "offset", offset) + layout.span > length) {
    throwMpiError(
      "ERR_BUFFER",
      `${call}: offset ${offset} + layout span ${layout.span} exceeds the array length ${length}`,
    );
  }
  return layout.length;
}
