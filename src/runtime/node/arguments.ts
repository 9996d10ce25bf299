// Serializes the host's argument to `launch` or `pool.run`. Shared arrays are passed by reference.

import { getElementType, type Numbers, UINT8 } from "../../core/element-types.ts";
import { Layout } from "../../core/layout.ts";
import { NotTransferableError, SERIALIZE, type SerializedValue, serialize } from "../../core/serialization.ts";
import { getMapping, isSharedMemory, MAPPING, type Mapping } from "../../core/shared-memory.ts";

export class ArgumentSerializer {
  /**
   * The ranks' references to the memory of the host's own job, such as `alloc` arrays. That job cannot detach the
   * ranks' buffers, so it must not reuse the memory while they run.
   */
  private readonly releaseByMapping = new Map<Mapping, () => void>();
  private hasUnterminatedRank = false;

  serialize(call: string, arg: unknown): SerializedValue {
    return serialize(call, "arg", arg, (value) => this.getDescriptor(value));
  }

  /** Returns a descriptor in the format that api/threads/handles.ts reads, or undefined if `value` is copied. */
  private getDescriptor(value: object): unknown {
    if (SERIALIZE in value) throw new NotTransferableError("a handle of another job");
    if (value instanceof Layout) return { type: "layout", layout: { ...value } };
    if (MAPPING in value)
      return { type: "buffer", array: this.describeArray(UINT8.id, new Uint8Array(value as unknown as ArrayBuffer)) };
    const type = getElementType(value);
    if (!type || !isSharedMemory((value as Numbers).buffer)) return undefined;
    return { type: "array", array: this.describeArray(type.id, value as Numbers) };
  }

  private describeArray(type: number, { buffer, byteOffset, length }: Numbers): unknown {
    const mapping = getMapping(buffer);
    if (mapping) this.releaseByMapping.getOrInsertComputed(mapping, () => mapping.retain());
    const memory = mapping && {
      storage: mapping.storage,
      offset: mapping.offset,
      bytes: mapping.bytes,
      isFreeable: false,
    };
    return { type, memory: memory ?? buffer, offset: byteOffset, length };
  }

  /** Called for a rank that could not be terminated, which may write to the memory at any time. */
  retainForever(): void {
    this.hasUnterminatedRank = true;
  }

  /** Called once all ranks have stopped. */
  [Symbol.dispose](): void {
    if (!this.hasUnterminatedRank) for (const release of this.releaseByMapping.values()) release();
    this.releaseByMapping.clear();
  }
}
