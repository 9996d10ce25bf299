// Property tests of the neighborhood collectives, on random Cartesian and graph topologies.
import { PROC_NULL, world } from "mpi4ts";
import { defineCollectiveProperty } from "../../support/collective-property.ts";
import { getBlockForms } from "../../support/collective-test-case.ts";
import { range } from "../../support/data.ts";

const { rank, size } = world;

// In the model of a topology, each rank sends at most MAX_DEGREE blocks. For each block that this rank receives,
// `inputs` gives the source rank (`from`) and the block's index in that rank's send buffer (`slot`).
const MAX_DEGREE = 6;

function createRandomGrid(random) {
  const dims = [size];
  for (const _ of range(random.nextInt(3))) {
    const factor = random.pick(range(dims[0] + 1).filter((n) => dims[0] % n === 0));
    dims.splice(0, 1, dims[0] / factor, factor);
  }
  const periodic = dims.map(() => random.isOneIn(2));
  const inputs = range(2 * dims.length).map((slot) => {
    const d = slot >> 1;
    const stride = dims.slice(d + 1).reduce((a, b) => a * b, 1);
    const coordinate = Math.floor(rank / stride) % dims[d];
    const neighborCoordinate = coordinate + (slot % 2 === 0 ? -1 : 1);
    const wrapped = (neighborCoordinate + dims[d]) % dims[d];
    return {
      from: periodic[d] || wrapped === neighborCoordinate ? rank + (wrapped - coordinate) * stride : PROC_NULL,
      slot: slot ^ 1,
    };
  });
  return { comm: world.cartesian(dims, { periodic }), inputs, outDegree: inputs.length };
}

function createRandomGraph(random) {
  const edges = range(size).map(() => random.shuffle(range(size)).slice(0, random.nextInt(4)));
  const sources = random.shuffle(range(size)).filter((from) => edges[from].includes(rank));
  const inputs = sources.map((from) => ({ from, slot: edges[from].indexOf(rank) }));
  return { comm: world.graph({ sources, destinations: edges[rank] }), inputs, outDegree: edges[rank].length };
}

const createRandomTopology = (random) => (random.isOneIn(2) ? createRandomGrid(random) : createRandomGraph(random));

function expectInputs(recv, inputs, getValues) {
  for (const [i, input] of inputs.entries()) if (input.from !== PROC_NULL) recv.blocks[i].expect(getValues(input));
}

defineCollectiveProperty("neighborAllgather", {}, (testCase) => {
  const { comm, inputs } = createRandomTopology(testCase.commonRandom);
  const { equal, counts } = testCase.drawCounts(size, 4);
  const incoming = inputs.map(({ from }) => counts[from === PROC_NULL ? rank : from]);
  const send = testCase.createArrayOrRegion(counts[rank]);
  const recv = testCase.createBlocks(incoming, getBlockForms(equal));
  const prepare = () => {
    send.write(testCase.createValues(counts[rank], rank));
    expectInputs(recv, inputs, ({ from }) => testCase.createValues(counts[from], from));
  };
  testCase.runAndVerify([send.data, recv.data], prepare, comm);
  comm.free();
});

defineCollectiveProperty("neighborAlltoall", {}, (testCase) => {
  const { comm, inputs, outDegree } = createRandomTopology(testCase.commonRandom);
  const { equal, counts } = testCase.drawCounts(size * MAX_DEGREE, 4);
  const getCount = (from, slot) => counts[from * MAX_DEGREE + slot];
  const outgoing = range(outDegree).map((slot) => getCount(rank, slot));
  const incoming = inputs.map(({ from, slot }) => getCount(from === PROC_NULL ? rank : from, slot));
  const argumentForms = [...getBlockForms(equal), "list"];
  const send = testCase.createBlocks(outgoing, argumentForms);
  const recv = testCase.createBlocks(incoming, argumentForms);
  const prepare = () => {
    for (const [slot, block] of send.blocks.entries()) block.write(testCase.createValues(outgoing[slot], rank, slot));
    expectInputs(recv, inputs, ({ from, slot }) => testCase.createValues(getCount(from, slot), from, slot));
  };
  testCase.runAndVerify([send.data, recv.data], prepare, comm);
  comm.free();
});
