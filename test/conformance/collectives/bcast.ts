// Property test of bcast.
import { world } from "mpi4ts";
import { defineCollectiveProperty } from "../../support/collective-property.ts";

defineCollectiveProperty("bcast", {}, (testCase) => {
  const buffer = testCase.createArrayOrRegion(testCase.length);
  testCase.runAndVerify([buffer.data, testCase.root], () => {
    const values = testCase.createValues(testCase.length);
    if (world.rank === testCase.root) buffer.write(values);
    else buffer.expect(values);
  });
});
