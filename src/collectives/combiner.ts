// Applies a reduction's op, built-in or user-defined, to elements in the workspace.

import type { ElementType, Numbers } from "../core/element-types.ts";
import { throwMpiError } from "../core/errors.ts";
import type { Reduction } from "../core/ops.ts";
import { mappingState } from "../core/shared-memory.ts";
import type { Workspace } from "../core/workspace.ts";

let userOpCallCount = 0;

export class Combiner {
  /**
   * The left and right operand arrays, by length. A user-defined op sees only these copies, never another rank's
   * memory.
   */
  private operandsByLength: Map<number, [Numbers, Numbers]> | undefined = undefined;
  private readonly workspace: Workspace;
  private readonly type: ElementType;
  private readonly op: Reduction;

  constructor(workspace: Workspace, type: ElementType, op: Reduction) {
    this.workspace = workspace;
    this.type = type;
    this.op = op;
  }

  /**
   * Computes `out = left op right` over `count` elements. `out`, `left` and `right` are indices in the workspace's
   * view.
   */
  combine(out: number, left: number, right: number, count: number): void {
    const { op } = this;
    if (op.combine === undefined) this.workspace.combine(this.type, op.code, out, left, right, count);
    else this.combineCopies(op.combine, out, left, right, count);
  }

  private combineCopies(
    combine: (left: Numbers, right: Numbers) => void,
    out: number,
    left: number,
    right: number,
    count: number,
  ): void {
    const { workspace, type } = this;
    this.operandsByLength ??= new Map();
    const operands = this.operandsByLength.get(count) ?? [new type.Array(count), new type.Array(count)];
    this.operandsByLength.set(count, operands);
    const view = workspace.getView(type);
    workspace.copyElements(type, operands[0], 0, view, left, count);
    workspace.copyElements(type, operands[1], 0, view, right, count);
    const outerCallId = mappingState.userOpCallId;
    mappingState.userOpCallId = ++userOpCallCount;
    try {
      combine(operands[0], operands[1]);
    } finally {
      mappingState.userOpCallId = outerCallId;
    }
    if (operands[0][0] === undefined || operands[1][0] === undefined) this.operandsByLength.delete(count);
    if (operands[1][0] === undefined)
      throwMpiError("ERR_BUFFER", "a user-defined op detached its second argument, which must hold the result");
    workspace.copyElements(type, view, out, operands[1], 0, count);
  }
}
