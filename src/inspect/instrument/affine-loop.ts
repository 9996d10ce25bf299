// Finds the array accesses of a `for` loop that can be recorded before the loop. If the loop increments its counter by 1,
// calls nothing and has no early exit, then `array[counter + constant]` accesses a known range. That range is recorded
// once, and the loop body runs without hooks. Only variables are evaluated before the loop, because a property may be a
// getter, or may be modified through an alias.

import type { AnyNode, ForStatement, Identifier, MemberExpression } from "acorn";
import { HOOKS_GLOBAL } from "./sites.ts";
import {
  containsNode,
  getChildren,
  getPropertyName,
  isFunction,
  isLogicalAssignment,
  isLoop,
  maySynchronize,
} from "./syntax.ts";

interface AffineExpression {
  /** Source text that can be evaluated before the loop, where it has the value of the first iteration. */
  readonly code: string;
  /** The increase of the value per iteration. */
  readonly stride: number;
}

/** Whether `body` contains another variable declaration with the name of `identifier`. */
function isRedeclared(identifier: Identifier, body: AnyNode): boolean {
  const hasSameName = (node: AnyNode): boolean =>
    node !== identifier && node.type === "Identifier" && node.name === identifier.name;
  return containsNode(body, (node) => node.type === "VariableDeclarator" && containsNode(node.id, hasSameName));
}

/** Adds to `names` each variable that is declared or assigned within `node`. */
function collectModifiedNames(node: AnyNode, names: Set<string>): void {
  const addTarget = (target: AnyNode): void => {
    if (target.type === "Identifier") names.add(target.name);
    else if (target.type !== "MemberExpression") for (const child of getChildren(target)) addTarget(child);
  };
  if ((node.type === "VariableDeclarator" || node.type === "ClassDeclaration") && node.id) addTarget(node.id);
  else if (node.type === "UpdateExpression") addTarget(node.argument);
  else if (/^(AssignmentExpression|For(In|Of)Statement)$/.test(node.type)) addTarget((node as { left: AnyNode }).left);
  for (const child of getChildren(node)) collectModifiedNames(child, names);
}

/** Returns "i" if the loop has a variable declaration and its update is `i++`, `++i` or `i += 1`. */
function findCounterName({ init, update }: ForStatement): string | undefined {
  const incremented =
    update?.type === "UpdateExpression"
      ? update.operator === "++" && update.argument
      : update?.type === "AssignmentExpression" &&
        update.operator === "+=" &&
        update.right.type === "Literal" &&
        update.right.value === 1 &&
        update.left;
  return init?.type === "VariableDeclaration" && incremented && incremented.type === "Identifier"
    ? incremented.name
    : undefined;
}

function preventsHoisting(node: AnyNode): boolean {
  return isFunction(node) || /^(Break|Continue|Return|Throw|Try|New)/.test(node.type);
}

/** Whether the children of `node` may be evaluated other than exactly once. */
function evaluatesConditionally(node: AnyNode): boolean {
  return (
    isLoop(node) ||
    isLogicalAssignment(node) ||
    /^(If|Conditional|Logical|Switch|Chain|AssignmentPattern|Class)/.test(node.type)
  );
}

export class AffineLoop {
  readonly statement: ForStatement;
  private readonly modifiedNames = new Set<string>();
  /** The counter, and the affine constants that the body declares. */
  private readonly affineVariables = new Map<string, AffineExpression>();
  /** Source text to evaluate before the loop. Undefined if the loop does not qualify. */
  readonly bounds: { readonly condition: string; readonly iterationCount: string } | undefined = undefined;
  /** Whether hoisting can fail at run time, in which case the body must record each access itself. */
  needsFallback = false;

  constructor(statement: ForStatement) {
    this.statement = statement;
    const { test, body } = statement;
    const counter = findCounterName(statement);
    if (!counter || test?.type !== "BinaryExpression" || maySynchronize(body) || containsNode(body, preventsHoisting))
      return;
    collectModifiedNames(body, this.modifiedNames);
    if (this.modifiedNames.has(counter)) return;
    this.affineVariables.set(counter, { code: counter, stride: 1 });
    const [left, limit] = [this.analyzeExpression(test.left), this.analyzeExpression(test.right, true)];
    if (left?.stride !== 1 || limit?.stride !== 0 || !/^<=?$/.test(test.operator)) return;
    this.bounds = {
      condition: `${left.code} ${test.operator} ${limit.code}`,
      iterationCount: `${HOOKS_GLOBAL}.countIterations(${left.code}, ${limit.code}, ${test.operator === "<="})`,
    };
    for (const child of body.type === "BlockStatement" ? body.body : []) {
      if (child.type !== "VariableDeclaration" || child.kind !== "const") continue;
      for (const { id, init } of child.declarations) {
        const value = init && this.analyzeExpression(init);
        if (value && id.type === "Identifier" && !isRedeclared(id, body)) this.affineVariables.set(id.name, value);
      }
    }
  }

  /** Returns undefined unless `node` is affine in the counter. `isLimit` also allows `array.length`. */
  private analyzeExpression(node: AnyNode, isLimit = false): AffineExpression | undefined {
    if (node.type === "ThisExpression") return { code: "this", stride: 0 };
    if (node.type === "Literal")
      return typeof node.value === "number" ? { code: `${node.value}`, stride: 0 } : undefined;
    if (node.type === "Identifier")
      return (
        this.affineVariables.get(node.name) ??
        (this.modifiedNames.has(node.name) ? undefined : { code: node.name, stride: 0 })
      );
    if (node.type === "MemberExpression") return isLimit ? this.analyzeLength(node) : undefined;
    if (node.type !== "BinaryExpression") return undefined;
    const [left, right] = [this.analyzeExpression(node.left, isLimit), this.analyzeExpression(node.right, isLimit)];
    if (!left || !right) return undefined;
    const sign = node.operator === "+" ? 1 : node.operator === "-" ? -1 : 0;
    // An operator other than + and - could turn the NaN from `getFixedLength` into a number.
    if (sign === 0 && isLimit && this.needsFallback) return undefined;
    if (sign === 0 && (left.stride !== 0 || right.stride !== 0)) return undefined;
    return { code: `(${left.code} ${node.operator} ${right.code})`, stride: left.stride + sign * right.stride };
  }

  /** `getFixedLength` returns NaN for anything but a built-in typed array, which makes `bounds.condition` false. */
  private analyzeLength(node: MemberExpression): AffineExpression | undefined {
    const array = getPropertyName(node) === "length" ? this.analyzeExpression(node.object) : undefined;
    if (array?.stride !== 0) return undefined;
    this.needsFallback = true;
    return { code: `${HOOKS_GLOBAL}.getFixedLength(${array.code})`, stride: 0 };
  }

  /**
   * Returns the source text "array, index" if `access` runs once per iteration with stride 1, and otherwise undefined.
   * `ancestors` are innermost first.
   */
  getHoistedArguments(access: MemberExpression, ancestors: readonly AnyNode[]): string | undefined {
    const ancestorsInLoop = ancestors.slice(0, ancestors.indexOf(this.statement));
    if (!this.bounds || ancestorsInLoop.at(-1) !== this.statement.body || ancestorsInLoop.some(evaluatesConditionally))
      return undefined;
    const [array, index] = [this.analyzeExpression(access.object), this.analyzeExpression(access.property)];
    return array?.stride === 0 && index?.stride === 1 ? `${array.code}, ${index.code}` : undefined;
  }
}
