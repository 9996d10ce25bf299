// Groups of ranks and their set operations.

import { checkCounts, formatValue, throwMpiError } from "../core/errors.ts";

/** An ordered, immutable set of ranks (`MPI_Group`). A group needs no freeing. */
export class Group {
  /** The number of members (`MPI_Group_size`). */
  readonly size: number;
  /** The caller's rank in this group, or `undefined` if the caller is not a member (`MPI_Group_rank`). */
  readonly rank: number | undefined;
  private rankByWorldRank: Map<number, number> | undefined = undefined;
  /** @internal The world rank of each member. */
  readonly members: readonly number[];
  private readonly callerWorldRank: number;

  /** @internal */
  constructor(members: readonly number[], callerWorldRank: number) {
    this.members = members;
    this.callerWorldRank = callerWorldRank;
    this.size = members.length;
    const rank = members.indexOf(callerWorldRank);
    this.rank = rank < 0 ? undefined : rank;
  }

  /** @internal */
  static check(call: string, value: unknown): Group {
    return value instanceof Group
      ? value
      : throwMpiError("ERR_GROUP", `${call}: the group argument must be a Group, but is ${formatValue(value)}`);
  }

  /** @internal Returns the rank in this group of `worldRank`, or `undefined` if it is not a member. */
  findRank(worldRank: number): number | undefined {
    this.rankByWorldRank ??= new Map(this.members.map((member, rank) => [member, rank]));
    return this.rankByWorldRank.get(worldRank);
  }

  /**
   * @internal Returns a copy of `ranks`, after checking that each is a rank of this group and, if `distinct`, unique.
   */
  checkRanks(call: string, ranks: unknown, distinct: boolean): number[] {
    const list = checkCounts(call, "ranks", ranks, "ERR_RANK");
    const invalidRank = list.find((rank) => rank >= this.size);
    if (invalidRank !== undefined)
      throwMpiError("ERR_RANK", `${call}: rank ${invalidRank} must be less than the number of ranks, ${this.size}`);
    if (distinct && new Set(list).size !== list.length)
      throwMpiError("ERR_RANK", `${call}: the ranks ${formatValue(list)} must be distinct`);
    return list;
  }

  /** @internal Returns the rank in this group of each member of `other`. Throws unless `other` is a subset. */
  translateMembers(call: string, other: Group): number[] {
    return other.members.map(
      (member) =>
        this.findRank(member) ??
        throwMpiError(
          "ERR_GROUP",
          `${call}: the group contains world rank ${member}, which is not in the communicator`,
        ),
    );
  }

  private createGroup(members: readonly number[]): Group {
    return new Group(members, this.callerWorldRank);
  }

  /**
   * Selects members of this group (`MPI_Group_incl`). Local; never blocks.
   * @param ranks Distinct ranks in this group.
   * @returns A group whose rank `i` is `ranks[i]`.
   */
  include(ranks: readonly number[]): Group {
    return this.createGroup(this.checkRanks("include", ranks, true).map((rank) => this.members[rank]));
  }

  /**
   * Removes members from a copy of this group (`MPI_Group_excl`). Local; never blocks.
   * @param ranks Distinct ranks in this group.
   * @returns A group of the remaining members, in this group's order.
   */
  exclude(ranks: readonly number[]): Group {
    const excluded = new Set(this.checkRanks("exclude", ranks, true));
    return this.createGroup(this.members.filter((_, rank) => !excluded.has(rank)));
  }

  /**
   * Forms the union of two groups (`MPI_Group_union`). Local; never blocks.
   * @param other The second group.
   * @returns A group of this group's members, followed by those that are only in `other`.
   */
  union(other: Group): Group {
    return this.createGroup([...this.members, ...Group.check("union", other).difference(this).members]);
  }

  /**
   * Forms the intersection of two groups (`MPI_Group_intersection`). Local; never blocks.
   * @param other The second group.
   * @returns A group of the members that are also in `other`, in this group's order.
   */
  intersection(other: Group): Group {
    Group.check("intersection", other);
    return this.createGroup(this.members.filter((member) => other.findRank(member) !== undefined));
  }

  /**
   * Forms the difference of two groups (`MPI_Group_difference`). Local; never blocks.
   * @param other The second group.
   * @returns A group of the members that are not in `other`, in this group's order.
   */
  difference(other: Group): Group {
    Group.check("difference", other);
    return this.createGroup(this.members.filter((member) => other.findRank(member) === undefined));
  }

  /**
   * Converts ranks in this group to ranks in another (`MPI_Group_translate_ranks`). Local; never blocks.
   * @param ranks Ranks in this group.
   * @param to The group to translate to.
   * @returns For each of `ranks`, its rank in `to`, or `undefined` if it is not a member of `to`.
   */
  translate(ranks: readonly number[], to: Group): (number | undefined)[] {
    Group.check("translate", to);
    return this.checkRanks("translate", ranks, false).map((rank) => to.findRank(this.members[rank]));
  }
}
