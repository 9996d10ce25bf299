// Renders the plate's temperatures as a PNG image.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { encode } from "fast-png";

/** Writes one pixel per cell: black at 0 degrees, then red, then yellow, and white at the maximum temperature. */
export function writeImage(path: string, plate: Float64Array, size: number): void {
  const maxTemperature = plate.reduce((a, b) => Math.max(a, b));
  const data = new Uint8ClampedArray(3 * size * size).map((_, index) => {
    const pixel = Math.floor(index / 3);
    const channel = index % 3;
    const temperature = plate[Math.floor(pixel / size) * (size + 2) + (pixel % size) + 1];
    return 255 * (3 * (temperature / maxTemperature) - channel);
  });
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, encode({ width: size, height: size, channels: 3, data }));
}
