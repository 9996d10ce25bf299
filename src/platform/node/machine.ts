// The machine's cores, memory and clock.

import { readFileSync } from "node:fs";
import { availableParallelism, totalmem } from "node:os";
import { setMallocOption } from "./libc.ts";

function readFileOrEmpty(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

/** Returns the directories of the cgroup that `linePattern` captures in /proc/self/cgroup, and of its ancestors. */
function getCgroupDirectories(mountPoint: string, linePattern: RegExp): string[] {
  const components = (linePattern.exec(readFileOrEmpty("/proc/self/cgroup"))?.[1] ?? "").split("/");
  return components.map((_, depth) => mountPoint + components.slice(0, depth + 1).join("/"));
}

/**
 * Returns the lowest CPU quota of this process's cgroups, in cores, or Infinity. `availableParallelism` (libuv 1.52)
 * misses cgroup v1 quotas, and of nested cgroup v2 quotas it uses the outermost instead of the lowest.
 */
function getCpuQuota(): number {
  const version1 = getCgroupDirectories("/sys/fs/cgroup/cpu", /^\d+:(?:\w+,)*cpu(?:,\w+)*:(.*)$/m).map((directory) =>
    ["quota", "period"].map((field) => readFileOrEmpty(`${directory}/cpu.cfs_${field}_us`)),
  );
  const version2 = getCgroupDirectories("/sys/fs/cgroup", /^0::(.*)$/m).map((directory) =>
    readFileOrEmpty(`${directory}/cpu.max`).split(" "),
  );
  const quotas = [...version1, ...version2].map(([quota, period]) => Number(quota) / Number(period));
  // An absent quota is -1, "max" or an empty string, none of which gives a positive ratio.
  return Math.min(...quotas.filter((cores) => cores > 0));
}

/** Returns the number of cores that CPU affinity and the CPU quota allow, rounded down but at least 1. */
export function getUsableCoreCount(): number {
  return Math.max(1, Math.min(availableParallelism(), Math.floor(getCpuQuota())));
}

/** Returns the machine's memory in bytes, or the container's limit if that is lower. */
export function getUsableMemory(): number {
  return Math.min(totalmem(), process.constrainedMemory() || Infinity);
}

/** Returns seconds on the monotonic clock that all threads and processes of a machine share. */
export function now(): number {
  const [seconds, nanoseconds] = process.hrtime();
  return seconds + nanoseconds / 1e9;
}

export interface ProcessLimit {
  /** The option of `ulimit` that sets it. */
  readonly option: "-v" | "-d";
  readonly maxBytes: number;
  readonly usedBytes: number;
}

const LIMIT_PATTERNS = [
  { option: "-v", limitPattern: /^Max address space +(\d+)/m, usagePattern: /^VmSize:\s+(\d+) kB/m },
  { option: "-d", limitPattern: /^Max data size +(\d+)/m, usagePattern: /^VmData:\s+(\d+) kB/m },
] as const;

let limitsText: string | undefined;

/** Returns the limits on this process's mappings, with their current use. Only Linux enforces such limits. */
export function getProcessLimits(): ProcessLimit[] {
  limitsText ??= readFileOrEmpty("/proc/self/limits");
  return LIMIT_PATTERNS.flatMap(({ option, limitPattern, usagePattern }) => {
    const maxBytes = limitPattern.exec(limitsText as string)?.[1];
    if (maxBytes === undefined) return [];
    const usedKiB = usagePattern.exec(readFileOrEmpty("/proc/self/status"))?.[1] ?? 0;
    return { option, maxBytes: Number(maxBytes), usedBytes: 1024 * Number(usedKiB) };
  });
}

const M_ARENA_MAX = -8;
/** Once it has more arenas than this besides the main one, glibc has fixed its limit and ignores M_ARENA_MAX. */
const MAX_ARENAS_BEFORE_FIXED_LIMIT = 8;
/** Matches a mapping that may be an arena: anonymous, writable and aligned to 64 MiB. */
const ARENA_MAPPING = /^[0-9a-f]*[048c]000000-\S+ rw-p 0+ 00:00 /gm;

let areArenasLimited: boolean | undefined;

/** Makes new threads share the existing malloc arenas. Returns false if that is not possible. */
export function limitMallocArenas(): boolean {
  areArenasLimited ??=
    setMallocOption(M_ARENA_MAX, 1) &&
    (readFileOrEmpty("/proc/self/maps").match(ARENA_MAPPING)?.length ?? 0) <= MAX_ARENAS_BEFORE_FIXED_LIMIT;
  return areArenasLimited;
}
