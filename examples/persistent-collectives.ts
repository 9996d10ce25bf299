// Creates persistent collectives once and starts them repeatedly. Also shows one collective in which some ranks use the
// blocking call and others use the nonblocking call.
import assert from "node:assert/strict";
import { type Completion, world } from "mpi4ts";

const ITERATION_COUNT = 100;
const { rank, size } = world;
// The last two ranks block in each barrier, and the others overlap the barrier with computation.
const usesNonblocking = rank < size - 2;

function checkPersistentAllreduce(): void {
  const contribution = new Float64Array(1000);
  const total = new Float64Array(1000);
  using allreduce = world.allreduceInit(contribution, total, "sum");
  for (let iteration = 0; iteration < ITERATION_COUNT; iteration++) {
    contribution.fill(rank + iteration);
    allreduce.run();
    assert.deepEqual(total, new Float64Array(1000).fill((size * (size - 1)) / 2 + size * iteration));
  }
}

/** Simulates computation that overlaps `collective`, and then waits for `collective`. */
function computeAndWait(collective: Completion): void {
  for (let chunk = 0; chunk < 10 && !collective.test(); chunk++) new Float64Array(1000).map(Math.random).sort();
  collective.wait();
}

/** Each rank increments a counter on rank 0 before the barrier. After the barrier, the count must include all ranks. */
function checkBarrier(runBarrier: () => void): void {
  const arrivalCount = world.allocateWindow(Int32Array, rank === 0 ? 1 : 0);
  arrivalCount.lockAll();
  for (let iteration = 1; iteration <= ITERATION_COUNT; iteration++) {
    arrivalCount.accumulate(1, 0, 0, "sum");
    arrivalCount.flush(0);
    runBarrier();
    assert.ok(arrivalCount.fetchAndOp(0, 0, 0, "noop") >= iteration * size, "a rank left the barrier early");
  }
  arrivalCount.unlockAll();
  arrivalCount.free();
}

checkPersistentAllreduce();

const persistentBarrier = world.barrierInit();
checkBarrier(() => (usesNonblocking ? computeAndWait(persistentBarrier.start()) : persistentBarrier.run()));
persistentBarrier.free();

const mixedComm = world.dup({ mixedCollectives: true });
checkBarrier(() => (usesNonblocking ? computeAndWait(mixedComm.ibarrier()) : mixedComm.barrier()));
mixedComm.free();

if (rank === 0)
  console.log(`${ITERATION_COUNT} iterations each of a persistent allreduce, a persistent barrier and a mixed barrier`);
