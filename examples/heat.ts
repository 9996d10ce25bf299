// Solves the heat equation on a square plate. Each rank computes a block of rows, and puts its boundary rows into its
// neighbors' windows. In every synchronization mode, the result must be bitwise identical to the serial solver's.
import { parseArgs } from "node:util";
import { abort, now, world } from "mpi4ts";
import { haloFactories } from "./heat/halo.ts";
import { solveInParallel } from "./heat/parallel.ts";
import { solveSerially } from "./heat/plate.ts";
import { parseOptions, parsePositiveInteger } from "./lib/options.ts";

const USAGE = "heat.ts [--size N] [--steps N] [--sync fence|pscw|notify] [--png FILE]";

const { size, steps, modes, png } = parseOptions(USAGE, () => {
  const { values } = parseArgs({
    options: {
      size: { type: "string", default: "768" },
      steps: { type: "string", default: "800" },
      sync: { type: "string" },
      png: { type: "string" },
    },
  });
  const modes = Object.entries(haloFactories).filter(([name]) => name === (values.sync ?? name));
  if (modes.length === 0) throw new Error(`--sync must be fence, pscw or notify, not "${values.sync}"`);
  const size = parsePositiveInteger("size", values.size);
  const steps = parsePositiveInteger("steps", values.steps);
  return { size, steps, modes, png: values.png };
});

const getBytes = (array: Float64Array) => Buffer.from(array.buffer, array.byteOffset, array.byteLength);
const formatTiming = (name: string, seconds: number) => `${name.padEnd(6)} ${seconds.toFixed(3).padStart(7)} s`;

function runSerialSolver(): { plate: Float64Array; seconds: number } {
  console.log(`${size} x ${size} plate, ${steps} steps, ${world.size} ${world.size === 1 ? "rank" : "ranks"}`);
  const startTime = now();
  const plate = solveSerially(size, steps);
  const seconds = now() - startTime;
  console.log(formatTiming("serial", seconds));
  return { plate, seconds };
}

const serial = world.rank === 0 ? runSerialSolver() : undefined;
for (const [name, createHalo] of modes) {
  const { plate, seconds } = solveInParallel(size, steps, createHalo);
  if (!serial) continue;
  if (!getBytes(plate).equals(getBytes(serial.plate)))
    abort(1, `the result with ${name} differs from the serial result`);
  console.log(`${formatTiming(name, seconds)}  speed-up ${(serial.seconds / seconds).toFixed(2)}  identical to serial`);
}

if (serial && png !== undefined) {
  const { writeImage } = await import("./heat/image.ts");
  writeImage(png, serial.plate, size);
  console.log(`wrote ${png}`);
}
