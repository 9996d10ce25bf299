// Two ranks repeat a step that uses every synchronization mode and allocates new buffers. Rank 0 periodically prints
// the resident memory of the process.
import { alloc, free, now, world } from "mpi4ts";

const peer = 1 - world.rank;
const win = world.allocateWindow(Float64Array, 64);

function runStep(tag: number): void {
  const halo = new Float64Array(8).fill(win.local[0]);
  win.fence();
  win.put(halo, peer, 0);
  win.fence("nosucceed");
  win.post([peer]);
  win.start([peer]);
  win.put(halo, peer, 8);
  win.complete();
  win.wait();
  win.lock(peer, "shared");
  win.putNotify(halo, peer, 16);
  win.fetchAndOp(1, peer, 32, "sum");
  win.unlock(peer);
  win.waitNotify(peer);
  const incoming = alloc(Float64Array, 8);
  const receiveRequest = world.irecv(incoming, peer, tag);
  world.send(halo, peer, tag);
  receiveRequest.wait();
  world.allreduce(incoming[0] + win.local[16], "sum");
  free(incoming);
}

const start = now();
for (let stepCount = 1; stepCount <= 160_000; stepCount++) {
  runStep(stepCount);
  if (world.rank !== 0 || stepCount % 20_000 !== 0) continue;
  const microsecondsPerStep = ((now() - start) / stepCount) * 1e6;
  const residentMiB = process.memoryUsage.rss() >> 20;
  console.log(`  ${stepCount} steps: ${residentMiB} MiB resident, ${microsecondsPerStep.toFixed(1)} µs per step`);
}
