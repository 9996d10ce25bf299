// Command-line parsing for programs in which every rank parses the same arguments.
import { world } from "mpi4ts";

/** Returns the result of `parse`. If `parse` throws, rank 0 prints the error and `usage`, and the job exits with 2. */
export function parseOptions<T>(usage: string, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    if (world.rank === 0) console.error(`${error instanceof Error ? error.message : error}\nusage: ${usage}`);
    // Without the barrier, another rank could exit and end the job before rank 0 has printed.
    world.barrier();
    process.exit(2);
  }
}

export function parsePositiveInteger(optionName: string, text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text))
    throw new Error(`--${optionName} must be an integer from 1 to 999999999, not "${text}"`);
  return Number(text);
}
