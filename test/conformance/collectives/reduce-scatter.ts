// Property test of reduceScatter.
import { world } from "mpi4ts";
import { defineCollectiveProperty } from "../../support/collective-property.ts";
import { getBlockForms } from "../../support/collective-test-case.ts";

const { rank, size } = world;

defineCollectiveProperty("reduceScatter", { reduces: true }, (testCase) => {
  const { reduction } = testCase;
  const { equal, counts } = testCase.drawCounts(size);
  const send = testCase.createBlocks(counts, getBlockForms(equal));
  const recv = testCase.inPlace ? send.blocks[rank] : testCase.createArray(counts[rank]);
  testCase.runAndVerify([send.data, recv.data, reduction.op], () => {
    for (const [to, block] of send.blocks.entries())
      block.write(reduction.getOperand([testCase.seed, to], rank, counts[to]));
    recv.expect(reduction.getResult([testCase.seed, rank], size, counts[rank]));
  });
});
