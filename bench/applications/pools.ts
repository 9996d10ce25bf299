// A host application that dispatches work to two threads, through `pool` and through Piscina. Both use shared arrays.
import { fileURLToPath } from "node:url";
import { now, pool } from "mpi4ts";
import { Piscina } from "piscina";
import { formatCaseName, printCaseTime } from "../harness/case-format.ts";
import { getMedian } from "../harness/statistics.ts";

const THREAD_COUNT = 2;
const STEP_COUNT = 1000;
const LENGTH = 1024;
const BATCH_COUNT = 5;
/** These batches start the threads and warm them up, and are excluded from the median. */
const WARM_UP_BATCH_COUNT = 2;

async function runAsyncCase(operation: string, iterations: number, runOnce: () => Promise<unknown>): Promise<void> {
  const batchSeconds: number[] = [];
  while (batchSeconds.length < WARM_UP_BATCH_COUNT + BATCH_COUNT) {
    const start = now();
    for (let i = 0; i < iterations; i++) await runOnce();
    batchSeconds.push(now() - start);
  }
  printCaseTime(
    formatCaseName(operation, 0, THREAD_COUNT),
    getMedian(batchSeconds.slice(WARM_UP_BATCH_COUNT)) / iterations,
  );
}

async function withPiscina(task: string, use: (piscina: Piscina) => Promise<void>): Promise<void> {
  const filename = fileURLToPath(new URL(`./tasks/${task}.ts`, import.meta.url));
  const piscina = new Piscina({ filename, minThreads: THREAD_COUNT, maxThreads: THREAD_COUNT });
  await use(piscina);
  await piscina.destroy();
}

await using incrementPool = pool(new URL("./tasks/increment.ts", import.meta.url), { ranks: THREAD_COUNT });
await runAsyncCase("pool-run", 3000, () => incrementPool.run(1));
await withPiscina("increment", (piscina) => runAsyncCase("piscina-task", 3000, () => piscina.run(1)));

await using solverPool = pool(new URL("../../examples/service/smooth.ts", import.meta.url), { ranks: THREAD_COUNT });
const arrays = [0, 1].map(() => solverPool.alloc(Float64Array, LENGTH).fill(1));
await runAsyncCase("pool-solver", 20, () => solverPool.run({ arrays, steps: STEP_COUNT }));
await withPiscina("relax-slice", (piscina) =>
  runAsyncCase("piscina-solver", 1, async () => {
    for (let step = 0; step < STEP_COUNT; step++) {
      const [from, to] = [arrays[step % 2], arrays[1 - (step % 2)]];
      await Promise.all([0, LENGTH / 2].map((start) => piscina.run({ from, to, start, end: start + LENGTH / 2 })));
    }
  }),
);
