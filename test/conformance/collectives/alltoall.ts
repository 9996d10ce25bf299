// Property test of alltoall.
import { world } from "mpi4ts";
import { defineCollectiveProperty } from "../../support/collective-property.ts";
import { getBlockForms } from "../../support/collective-test-case.ts";
import { range } from "../../support/data.ts";

const { rank, size } = world;

defineCollectiveProperty("alltoall", {}, (testCase) => {
  const { equal, counts } = testCase.drawCounts(size * size, size);
  // In place, a rank must receive as many elements from each peer as it sends to that peer.
  const getCount = (from, to) => counts[testCase.inPlace && from > to ? to * size + from : from * size + to];
  const outgoing = range(size).map((to) => getCount(rank, to));
  const incoming = range(size).map((from) => getCount(from, rank));
  const argumentForms = [...getBlockForms(equal), "list"];
  const send = testCase.createBlocks(outgoing, argumentForms);
  const recv = testCase.inPlace ? send : testCase.createBlocks(incoming, argumentForms);
  testCase.runAndVerify([send.data, recv.data], () => {
    for (const [to, block] of send.blocks.entries()) block.write(testCase.createValues(outgoing[to], rank, to));
    for (const [from, block] of recv.blocks.entries()) block.expect(testCase.createValues(incoming[from], from, rank));
  });
});
