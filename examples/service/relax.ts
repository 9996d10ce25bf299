// The stencil of the smoothing job.

/** Computes one diffusion step for the indices from `start` up to `end`, with zero-flux boundaries at both ends. */
export function relaxRange(input: Float64Array, output: Float64Array, start: number, end: number): void {
  const lastIndex = input.length - 1;
  for (let i = start; i < end; i++)
    output[i] = (input[Math.max(i - 1, 0)] + 2 * input[i] + input[Math.min(i + 1, lastIndex)]) / 4;
}
