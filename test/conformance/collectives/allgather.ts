// Property test of allgather.
import { world } from "mpi4ts";
import { defineCollectiveProperty } from "../../support/collective-property.ts";
import { getBlockForms } from "../../support/collective-test-case.ts";

const { rank, size } = world;

defineCollectiveProperty("allgather", {}, (testCase) => {
  const { equal, counts } = testCase.drawCounts(size);
  const recv = testCase.createBlocks(counts, getBlockForms(equal));
  const send = testCase.inPlace ? recv.blocks[rank] : testCase.createArrayOrRegion(counts[rank]);
  testCase.runAndVerify([send.data, recv.data], () => {
    send.write(testCase.createValues(counts[rank], rank));
    for (const [from, block] of recv.blocks.entries()) block.expect(testCase.createValues(counts[from], from));
  });
});
