// Property test of scatter.
import { world } from "mpi4ts";
import { defineCollectiveProperty } from "../../support/collective-property.ts";
import { getBlockForms } from "../../support/collective-test-case.ts";

const { rank, size } = world;

defineCollectiveProperty("scatter", {}, (testCase) => {
  const isRoot = rank === testCase.root;
  const { equal, counts } = testCase.drawCounts(size);
  const send = isRoot ? testCase.createBlocks(counts, getBlockForms(equal)) : null;
  const recv = isRoot && testCase.inPlace ? send.blocks[rank] : testCase.createArrayOrRegion(counts[rank]);
  testCase.runAndVerify([send?.data ?? null, recv.data, testCase.root], () => {
    if (isRoot) for (const [to, block] of send.blocks.entries()) block.write(testCase.createValues(counts[to], to));
    recv.expect(testCase.createValues(counts[rank], rank));
  });
});
