// Property tests of scan and exscan.
import { world } from "mpi4ts";
import { defineCollectiveProperty } from "../../support/collective-property.ts";

const contributorCounts = { scan: world.rank + 1, exscan: world.rank };

for (const [method, count] of Object.entries(contributorCounts)) {
  defineCollectiveProperty(method, { reduces: true }, (testCase) => {
    const { length, reduction } = testCase;
    const send = testCase.createArray(length);
    const recv = testCase.inPlace ? send : testCase.createArray(length);
    testCase.runAndVerify([send.data, recv.data, reduction.op], () => {
      send.write(reduction.getOperand(testCase.seed, world.rank, length));
      if (count > 0) recv.expect(reduction.getResult(testCase.seed, count, length));
    });
  });
}
