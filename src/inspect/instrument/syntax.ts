// Queries on an acorn syntax tree. Every `ancestors` parameter lists a node's ancestors, innermost first.

import type { AnyNode, MemberExpression } from "acorn";

type NodePredicate = (node: AnyNode) => boolean;

export function getChildren(node: AnyNode): AnyNode[] {
  const children: AnyNode[] = [];
  for (const value of Object.values(node)) {
    if (Array.isArray(value)) for (const item of value) item && children.push(item);
    else if (typeof value?.type === "string") children.push(value);
  }
  return children;
}

export function isFunction({ type }: AnyNode): boolean {
  return type.includes("Function");
}

export function isLoop({ type }: AnyNode): boolean {
  return /^(While|DoWhile|For|ForIn|ForOf)Statement$/.test(type);
}

export function isLogicalAssignment(node: AnyNode): boolean {
  return node.type === "AssignmentExpression" && /^(&&|\|\||\?\?)=$/.test(node.operator);
}

/** Whether `node` or a descendant satisfies `isMatch`. The children of a node that satisfies `isBoundary` are skipped. */
export function containsNode(node: AnyNode, isMatch: NodePredicate, isBoundary?: NodePredicate): boolean {
  return (
    isMatch(node) ||
    (!isBoundary?.(node) && getChildren(node).some((child) => containsNode(child, isMatch, isBoundary)))
  );
}

/** Returns "b" for `a.b`. */
export function getPropertyName(node: AnyNode): string | undefined {
  return node.type === "MemberExpression" && !node.computed && node.property.type === "Identifier"
    ? node.property.name
    : undefined;
}

/** Returns "a" for `a.b`. */
export function getObjectName(node: AnyNode): string | undefined {
  return node.type === "MemberExpression" && node.object.type === "Identifier" ? node.object.name : undefined;
}

/** Whether evaluating `expression` may run an MPI call: it contains `await`, `yield`, or a call other than of `Math`. */
export function maySynchronize(expression: AnyNode): boolean {
  const transfersControl = (node: AnyNode): boolean =>
    node.type === "CallExpression"
      ? getObjectName(node.callee) !== "Math"
      : /^(Await|Yield)Expression$/.test(node.type);
  return containsNode(expression, transfersControl, isFunction);
}

/** False if parentheses around `node` would change the meaning: for `super`, or for a part of an optional chain. */
export function canParenthesize(node: AnyNode): boolean {
  if (node.type === "MemberExpression")
    return !node.optional && (node.object.type === "Super" || canParenthesize(node.object));
  if (node.type === "CallExpression") return !node.optional && canParenthesize(node.callee);
  return node.type !== "Super";
}

export function isAssignmentTarget(node: MemberExpression, [parent, grandparent]: readonly AnyNode[]): boolean {
  if (parent.type === "Property") return grandparent.type === "ObjectPattern" && parent.value === node;
  if (/^(Assignment(Expression|Pattern)|For(In|Of)Statement)$/.test(parent.type))
    return (parent as { left: AnyNode }).left === node;
  return /^(UpdateExpression|ArrayPattern|RestElement)$/.test(parent.type);
}

/** Whether `loop` increments or decrements a variable that `condition` reads. */
function hasCounter(loop: AnyNode, condition: AnyNode): boolean {
  const updatesCounter = (node: AnyNode): boolean => {
    const target =
      node.type === "UpdateExpression"
        ? node.argument
        : node.type === "AssignmentExpression" && /^[+-]=$/.test(node.operator)
          ? node.left
          : undefined;
    if (target?.type !== "Identifier") return false;
    return containsNode(
      condition,
      (operand) => operand.type === "Identifier" && operand.name === target.name,
      isFunction,
    );
  };
  return containsNode(loop, updatesCounter, isFunction);
}

/**
 * A load is a poll if its innermost loop has no counter and calls `sync`, or if it is in the condition of such a loop
 * that flushes or locks. This is decided statically, because at run time a poll that succeeds in its first iteration is
 * indistinguishable from any other load.
 */
export function isPollingLoad(load: AnyNode, ancestors: readonly AnyNode[]): boolean {
  const loop = ancestors.find((ancestor) => isLoop(ancestor) || isFunction(ancestor));
  if (!loop || !("test" in loop) || (loop.type === "ForStatement" && loop.update)) return false;
  const isInCondition = loop.test && load.start >= loop.test.start && load.end <= loop.test.end;
  if (!isInCondition && loop.test && hasCounter(loop, loop.test)) return false;
  const syncMethods = isInCondition ? /^(sync|flush|flushLocal|lock|lockAll)$/ : /^sync$/;
  const isSyncCall = (node: AnyNode): boolean =>
    node.type === "CallExpression" && syncMethods.test(getPropertyName(node.callee) ?? "");
  return containsNode(loop, isSyncCall, (node) => node !== loop && (isLoop(node) || isFunction(node)));
}
