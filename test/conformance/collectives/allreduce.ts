// Property test of allreduce.
import { world } from "mpi4ts";
import { defineCollectiveProperty } from "../../support/collective-property.ts";

defineCollectiveProperty("allreduce", { reduces: true }, (testCase) => {
  const { length, reduction } = testCase;
  const send = testCase.createArrayOrRegion(length);
  const recv = testCase.inPlace ? send : testCase.createArrayOrRegion(length);
  testCase.runAndVerify([send.data, recv.data, reduction.op], () => {
    send.write(reduction.getOperand(testCase.seed, world.rank, length));
    recv.expect(reduction.getResult(testCase.seed, world.size, length));
  });
});
