// Duplicates a function, so that V8 optimizes each copy for one element type.

import { runInThisContext } from "node:vm";

/**
 * Compiles `count` separate copies of a function, which must use nothing but its arguments and globals.
 * V8 keeps type feedback per piece of source, and an array access that has seen more than four array types is
 * several times slower. With a copy per element type, a program that mixes types runs as fast as one that does not.
 */
export function specializeFunction<F extends (...args: never[]) => unknown>(template: F, count: number): F[] {
  return runInThisContext(`"use strict";[${`${template},`.repeat(count)}]`, { filename: `mpi4ts:${template.name}` });
}
