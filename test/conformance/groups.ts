// Group constructors, set operations and rank translation.
import assert from "node:assert/strict";
import { world } from "mpi4ts";
import { assertFails } from "../support/assertions.ts";
import { range } from "../support/data.ts";
import { runScenarios, scenario } from "../support/scenario.ts";

const { group, rank } = world;

function assertMembers(actual, members) {
  assert.equal(actual.size, members.length);
  assert.deepEqual(actual.translate(range(actual.size), group), members);
  assert.equal(actual.rank, members.includes(rank) ? members.indexOf(rank) : undefined);
}

scenario("include uses the order of its argument, and exclude keeps the group's order", { ranks: 4 }, () => {
  assertMembers(group, [0, 1, 2, 3]);
  assertMembers(group.include([3, 0, 2]), [3, 0, 2]);
  assertMembers(group.include([3, 0, 2]).include([2, 0]), [2, 3]);
  assertMembers(group.include([3, 0, 2]).exclude([1]), [3, 2]);
  assertMembers(group.exclude([2, 0]), [1, 3]);
  assertMembers(group.include([]), []);
});

scenario("set operations keep the first group's order", { ranks: 4 }, () => {
  const [a, b] = [group.include([3, 0, 2]), group.include([2, 1, 3])];
  assertMembers(a.union(b), [3, 0, 2, 1]);
  assertMembers(b.union(a), [2, 1, 3, 0]);
  assertMembers(a.intersection(b), [3, 2]);
  assertMembers(a.difference(b), [0]);
  assertMembers(a.difference(a), []);
});

scenario("translate returns undefined for a rank that is not a member", { ranks: 4 }, () => {
  assert.deepEqual(group.include([3, 0, 2]).translate([0, 1, 2], group.include([2, 1, 3])), [2, undefined, 0]);
});

scenario("a group is unaffected by later changes to the array that it was created from", { ranks: 4 }, () => {
  const ranks = [1, 2];
  const subgroup = group.include(ranks);
  ranks[0] = 3;
  assertMembers(subgroup, [1, 2]);
});

scenario("an out-of-range or duplicate rank is rejected", { ranks: 4 }, () => {
  for (const invalidRank of [4, -77, 0.5]) {
    assertFails("ERR_RANK", () => group.include([invalidRank]));
    assertFails("ERR_RANK", () => group.exclude([invalidRank]));
    assertFails("ERR_RANK", () => group.translate([invalidRank], group));
  }
  assertFails(["ERR_RANK", "ERR_ARG"], () => group.include([1, 1]));
});

await runScenarios();
