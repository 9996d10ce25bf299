// How the cases allocate their send and receive buffers: with `alloc`, or with `new Float64Array`.

export const ALLOCATION_MODES = ["alloc", "non-shared"] as const;
export type AllocationMode = (typeof ALLOCATION_MODES)[number];

export function parseAllocationMode(text: string): AllocationMode {
  const mode = ALLOCATION_MODES.find((candidate) => candidate === text);
  if (!mode) throw new Error(`--arrays must be ${ALLOCATION_MODES.join(" or ")}; received "${text}"`);
  return mode;
}
