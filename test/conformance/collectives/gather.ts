// Property test of gather.
import { world } from "mpi4ts";
import { defineCollectiveProperty } from "../../support/collective-property.ts";
import { getBlockForms } from "../../support/collective-test-case.ts";

const { rank, size } = world;

defineCollectiveProperty("gather", {}, (testCase) => {
  const isRoot = rank === testCase.root;
  const { equal, counts } = testCase.drawCounts(size);
  const recv = isRoot ? testCase.createBlocks(counts, getBlockForms(equal)) : null;
  const send = isRoot && testCase.inPlace ? recv.blocks[rank] : testCase.createArrayOrRegion(counts[rank]);
  testCase.runAndVerify([send.data, recv?.data ?? null, testCase.root], () => {
    send.write(testCase.createValues(counts[rank], rank));
    if (isRoot)
      for (const [from, block] of recv.blocks.entries()) block.expect(testCase.createValues(counts[from], from));
  });
});
