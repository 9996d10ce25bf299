// alloc and free.
import assert from "node:assert/strict";
import { alloc, free, Layout, world } from "mpi4ts";
import { assertFails, assertFilled, getBytes } from "../support/assertions.ts";
import { ELEMENT_TYPES, getBoundaryLengths, range, toScalar } from "../support/data.ts";
import { Random } from "../support/random.ts";
import { runScenarios, scenario } from "../support/scenario.ts";

scenario("alloc returns zeroed arrays of every type", { ranks: 1 }, () => {
  for (const type of ELEMENT_TYPES) {
    for (const length of [0, 1, 1001]) {
      const array = alloc<InstanceType<typeof type>>(type, length);
      assert.ok(array instanceof type, `not a ${type.name}`);
      assert.equal(array.length, length);
      assertFilled(array, toScalar(type, 0));
      free(array);
    }
  }
});

scenario("reused memory is zeroed again", { ranks: 1 }, () => {
  const zeros = Buffer.alloc(2 ** 22 + 1);
  for (const _ of range(8)) {
    for (const length of getBoundaryLengths(Uint8Array)) {
      const array = alloc(Uint8Array, length);
      assert.ok(getBytes(array).equals(zeros.subarray(0, length)), `${length} new bytes are not all zero`);
      free(array.fill(255));
    }
  }
});

scenario("live arrays never overlap, while all ranks allocate and free", { ranks: 4 }, () => {
  const random = new Random(world.rank);
  const liveArrays = [];
  const verifyAndFree = ({ array, fillValue }) => {
    assertFilled(array, fillValue);
    free(array);
  };
  for (const i of range(3000)) {
    const fillValue = 1 + i * world.size + world.rank;
    liveArrays.push({ array: alloc(Int32Array, random.nextInt(2 ** random.nextInt(14))).fill(fillValue), fillValue });
    if (liveArrays.length > 50) verifyAndFree(liveArrays.splice(random.nextInt(liveArrays.length), 1)[0]);
  }
  world.barrier();
  for (const entry of liveArrays) verifyAndFree(entry);
});

scenario("a freed array is ERR_BUFFER in any call", { ranks: 1 }, () => {
  const win = world.allocateWindow(Float64Array, 4);
  const [freed, valid] = [alloc(Float64Array, 4), new Float64Array(4)];
  const region = Layout.strided({ count: 2, stride: 2 }).of(freed);
  free(freed);
  win.lock(0);
  const calls = [
    () => free(freed),
    () => world.isend(freed, 0),
    () => world.isend(region, 0),
    () => world.irecv(freed, 0),
    () => world.sendInit(freed, 0),
    () => world.bcast(freed, 0),
    () => world.allreduce(freed, valid, "sum"),
    () => world.allreduce(valid, freed, "sum"),
    () => world.createWindow(freed),
    () => win.put(freed, 0, 0),
    () => win.get(freed, 0, 0),
    () => win.accumulate(freed, 0, 0, "sum"),
  ];
  for (const call of calls) assertFails("ERR_BUFFER", call);
  win.unlock(0);
  win.free();
});

scenario("starting a persistent request whose array has been freed is ERR_BUFFER", { ranks: 1 }, () => {
  const array = alloc(Float64Array, 4);
  const handles = [world.recvInit(array, 0), world.allreduceInit(array, new Float64Array(4), "sum")];
  free(array);
  for (const handle of handles) assertFails("ERR_BUFFER", () => handle.start());
});

scenario("free accepts only an array that alloc returned", { ranks: 1 }, () => {
  const array = alloc(Int32Array, 8);
  assertFails("ERR_BUFFER", () => free(new Int32Array(8)));
  assertFails("ERR_BUFFER", () => free(array.subarray(1)));
  free(array);
});

scenario("alloc rejects an invalid type or length", { ranks: 1 }, () => {
  for (const length of [-1, 1.5, NaN]) assertFails(["ERR_ARG", "ERR_COUNT"], () => alloc(Int32Array, length));
  assertFails(["ERR_ARG", "ERR_TYPE"], () => alloc(Array as never, 1));
  assertFails("ERR_NO_MEM", () => alloc(Float64Array, 2 ** 48));
});

await runScenarios();
