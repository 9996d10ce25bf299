// Local accesses that the instrumentation could misclassify as a poll, a copy of a whole array, or an unconditional store.
import { world } from "mpi4ts";
import { allocateIntWindow, CONFLICT, defineCase, rank, useValue } from "./test-case.ts";

export { runCase as default } from "./test-case.ts";

defineCase("a while loop with a counter does not poll", CONFLICT, 2, (hasError) => {
  const win = allocateIntWindow();
  using _ = win.lockAll();
  let step = 0;
  while (step < 3) {
    if (rank === 0) win.put(step, 1, step); // !
    win.flush();
    if (!hasError) world.barrier();
    win.sync();
    useValue(win.local[step]); // !
    step++;
  }
});

defineCase("a function named like an array constructor is not a copy", CONFLICT, 1, (hasError) => {
  function fillArray(array, from) {
    for (let i = from; i < array.length; i++) array[i] = 1; // !
  }
  const win = allocateIntWindow();
  win.fence();
  win.put(5, 0, 0); // !
  fillArray(win.local, hasError ? 0 : 1);
  win.fence();
});

defineCase("an Atomics.load poll orders only the operations completed before it", CONFLICT, 2, (hasError) => {
  const win = allocateIntWindow();
  using _ = win.lockAll();
  if (rank === 0) {
    win.put(42, 1, 1); // !
    if (!hasError) win.flush(1);
    win.accumulate(1, 1, 0, "replace");
    return;
  }
  while (Atomics.load(win.local, 0) === 0) win.sync();
  win.sync();
  useValue(win.local[1]); // !
});

defineCase("a compound assignment loads before its right side synchronizes", CONFLICT, 2, (hasError) => {
  const win = allocateIntWindow();
  using _ = win.lockAll();
  if (rank === 0) win.put(5, 1, 0); // !
  win.flush();
  if (!hasError) world.barrier();
  win.local[0] += world.allreduce(1, "sum"); // !
});

defineCase("a logical assignment may store nothing", CONFLICT, 1, (hasError) => {
  const win = allocateIntWindow();
  win.local[0] = hasError ? 0 : 1;
  win.fence();
  win.get(new Int32Array(1), 0, 0); // !
  win.local[0] ||= 2; // !
  win.fence();
});

defineCase("an optional call has a source location", CONFLICT, 1, (hasError) => {
  const win = allocateIntWindow();
  win.fence();
  win.put?.(1, 0, 0); // !
  useValue(win.local[hasError ? 0 : 1]); // !
  win.fence();
});
