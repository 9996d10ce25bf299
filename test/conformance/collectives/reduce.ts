// Property test of reduce.
import { world } from "mpi4ts";
import { defineCollectiveProperty } from "../../support/collective-property.ts";

const { rank, size } = world;

defineCollectiveProperty("reduce", { reduces: true }, (testCase) => {
  const { length, reduction, root } = testCase;
  // A non-root rank may also pass a receive buffer, which must not be modified.
  const allRanksPassRecv = testCase.commonRandom.isOneIn(2);
  const send = testCase.createArrayOrRegion(length);
  let recv = null;
  if (rank === root || allRanksPassRecv) recv = testCase.inPlace ? send : testCase.createArrayOrRegion(length);
  testCase.runAndVerify([send.data, recv?.data ?? null, reduction.op, root], () => {
    send.write(reduction.getOperand(testCase.seed, rank, length));
    if (rank === root) recv.expect(reduction.getResult(testCase.seed, size, length));
  });
});
