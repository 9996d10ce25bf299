// Instruments each access to an array's elements with a call of a hook in ../check/record/.
// Text is only inserted, and each access stays in the user's function, so V8 still specializes the access there.

import type { AnyNode, CallExpression, MemberExpression, NewExpression } from "acorn";
import { ARRAY_METHODS } from "../check/array-methods.ts";
import { LOAD, STORE } from "../check/events.ts";
import { AffineLoop } from "./affine-loop.ts";
import type { ModuleEditor } from "./module-editor.ts";
import { HOOKS_GLOBAL, UNKNOWN_SITE } from "./sites.ts";
import {
  canParenthesize,
  getChildren,
  getObjectName,
  getPropertyName,
  isAssignmentTarget,
  isFunction,
  isLogicalAssignment,
  isPollingLoad,
  maySynchronize,
} from "./syntax.ts";

const ITERATION_COUNT_VARIABLE = `${HOOKS_GLOBAL}iterationCount`;
/** Constructors that copy an array argument, as their `from` methods do. */
const ARRAY_CONSTRUCTOR = /^((Big)?(Int|Uint|Float)\d+(Clamped)?)?Array$/;

/** Returns the name of the variable that is true if the loop's accesses were recorded before its first iteration. */
const getRecordedFlagName = ({ statement }: AffineLoop): string => `${HOOKS_GLOBAL}recorded${statement.start}`;

class AccessInstrumenter {
  private readonly editor: ModuleEditor;
  /** The ancestors of the current node, innermost first. */
  private readonly ancestors: AnyNode[] = [];
  /** The temporary variables that the current function must declare. */
  private temporaries: string[] = [];
  /** By assignment: the hook call that wraps its right-hand side, inserted after that side has been visited. */
  private readonly deferredStorePrefixes = new Map<AnyNode, string>();
  /** The `for` loops around the current node, innermost first, with the hook calls to insert before each loop. */
  private readonly enclosingLoops: { readonly loop: AffineLoop; readonly hoistedCalls: string[] }[] = [];

  constructor(editor: ModuleEditor) {
    this.editor = editor;
  }

  /** Visits in post-order, so that the text inserted for a node encloses the text inserted for its children. */
  visitNode(node: AnyNode): void {
    const { ancestors, temporaries: outerTemporaries } = this;
    const isScope = node.type === "Program" || (node.type === "BlockStatement" && isFunction(ancestors[0]));
    if (isScope) this.temporaries = [];
    if (node.type === "ForStatement") this.enclosingLoops.unshift({ loop: new AffineLoop(node), hoistedCalls: [] });
    ancestors.unshift(node);
    for (const child of getChildren(node)) this.visitNode(child);
    ancestors.shift();
    this.instrumentNode(node);
    if (!isScope) return;
    const scopeEnd = node.type === "Program" ? node.end : node.end - 1;
    if (this.temporaries.length !== 0) this.editor.insertText(scopeEnd, `;var ${this.temporaries};`);
    this.temporaries = outerTemporaries;
  }

  /** Replaces `node` with `hook(site, node)`, where the site is at the start of `siteNode`. */
  private wrapInHook(
    node: AnyNode,
    hook: string,
    operation: string,
    siteNode: AnyNode = node,
    extraArguments = "",
  ): void {
    const site = this.editor.addSite(operation, siteNode);
    if (site !== UNKNOWN_SITE) this.editor.wrapNode(node, `${HOOKS_GLOBAL}.${hook}(${site}, (`, `)${extraArguments})`);
  }

  /** Returns the name of a variable that receives the value of `node`, so that `node` is still evaluated once. */
  private assignToTemporary(node: AnyNode): string {
    const name = `${HOOKS_GLOBAL}${node.start}_${node.end}`;
    this.temporaries.push(name);
    this.editor.wrapNode(node, `(${name} = (`, "))");
    return name;
  }

  private instrumentNode(node: AnyNode): void {
    const storePrefix = this.deferredStorePrefixes.get(node);
    if (node.type === "MemberExpression" && node.computed) this.instrumentElementAccess(node);
    else if (node.type === "CallExpression" || node.type === "NewExpression") this.instrumentBuiltinCall(node);
    else if (node.type === "ForStatement") this.insertHoistedCalls();
    else if (node.type === "ForOfStatement") this.wrapInHook(node.right, "instrumentIterable", "load");
    else if (node.type === "SpreadElement" && this.ancestors[0].type !== "ObjectExpression")
      this.wrapInHook(node.argument, "recordArrayRead", "load");
    else if (node.type === "VariableDeclarator" && node.id.type === "ArrayPattern" && node.init)
      this.wrapInHook(node.init, "instrumentIterable", "load");
    else if (node.type === "AssignmentExpression" && storePrefix) this.editor.wrapNode(node.right, storePrefix, "))");
  }

  private instrumentElementAccess(node: MemberExpression): void {
    const { editor, ancestors } = this;
    const { object, property } = node;
    const [parent] = ancestors;
    if (!canParenthesize(object) || (property.type === "Literal" && typeof property.value !== "number")) return;
    const isStore = isAssignmentTarget(node, ancestors);
    const site = editor.addSite(isStore ? "store" : "load", property);
    if (site === UNKNOWN_SITE) return;
    const accessType = isStore ? STORE : LOAD;
    const arrayAndIndex = this.enclosingLoops[0]?.loop.getHoistedArguments(node, ancestors);
    if (arrayAndIndex) {
      const [{ loop, hoistedCalls }] = this.enclosingLoops;
      const hookArguments = `${site}, ${accessType}, ${arrayAndIndex}`;
      hoistedCalls.push(`${HOOKS_GLOBAL}.recordLoopAccesses(${hookArguments}, ${ITERATION_COUNT_VARIABLE})`);
      if (loop.needsFallback)
        editor.wrapNode(
          property,
          `(${getRecordedFlagName(loop)} || ${HOOKS_GLOBAL}.recordAccess(${hookArguments}), `,
          ")",
        );
      return;
    }
    const array = object.type === "Identifier" ? object.name : this.assignToTemporary(object);
    if (
      isStore &&
      parent.type === "AssignmentExpression" &&
      (isLogicalAssignment(parent) || maySynchronize(parent.right))
    ) {
      // The store happens only if and after the right-hand side is evaluated. A compound assignment loads before that.
      const index = this.assignToTemporary(property);
      this.deferredStorePrefixes.set(parent, `${HOOKS_GLOBAL}.recordStoreAfterValue(${site}, ${array}, ${index}, (`);
      if (parent.operator !== "=") {
        const loadSite = editor.addSite("load", property);
        editor.wrapNode(property, `${HOOKS_GLOBAL}.recordAccess(${loadSite}, ${LOAD}, ${array}, (`, "))");
      }
    } else {
      const hookCall =
        !isStore && isPollingLoad(node, ancestors) ? `recordPoll(${site}` : `recordAccess(${site}, ${accessType}`;
      editor.wrapNode(property, `${HOOKS_GLOBAL}.${hookCall}, ${array}, (`, "))");
    }
  }

  /** Inserts the innermost loop's hoisted hook calls, as the initializer of an additional loop variable. */
  private insertHoistedCalls(): void {
    const [{ loop, hoistedCalls }] = this.enclosingLoops.splice(0, 1);
    if (!loop.bounds || !loop.statement.init || hoistedCalls.length === 0) return;
    const { condition, iterationCount } = loop.bounds;
    this.temporaries.push(ITERATION_COUNT_VARIABLE);
    this.editor.insertText(
      loop.statement.init.end,
      `, ${getRecordedFlagName(loop)} = ${condition} && (${ITERATION_COUNT_VARIABLE} = ${iterationCount}, ${hoistedCalls}, true)`,
    );
  }

  private instrumentBuiltinCall({ type, callee, arguments: [firstArgument] }: CallExpression | NewExpression): void {
    const methodName = getPropertyName(callee) ?? "";
    const constructorName =
      methodName === "from" ? getObjectName(callee) : callee.type === "Identifier" ? callee.name : undefined;
    if (ARRAY_CONSTRUCTOR.test(constructorName ?? "") && firstArgument && firstArgument.type !== "SpreadElement")
      this.wrapInHook(firstArgument, "recordArrayRead", "load");
    if (type !== "CallExpression" || callee.type !== "MemberExpression") return;
    if (getObjectName(callee) === "Atomics")
      this.wrapInHook(callee.object, "instrumentAtomics", `Atomics.${methodName}`);
    else if (Object.hasOwn(ARRAY_METHODS, methodName) && canParenthesize(callee.object))
      this.wrapInHook(callee.object, "instrumentMethods", methodName, callee.property, `, "${methodName}"`);
  }
}

export function instrumentAccesses(editor: ModuleEditor): void {
  new AccessInstrumenter(editor).visitNode(editor.program);
}
