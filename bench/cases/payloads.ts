// Payload sizes and values that the cases share.

export const KiB = 1024;
export const MiB = 1024 * KiB;
export const MAX_BYTES = 4 * MiB;

export const SMALL_OBJECT = { id: 7, name: "task", weight: 0.5 };

export function getDoubleCount(bytes: number): number {
  return bytes / Float64Array.BYTES_PER_ELEMENT;
}
