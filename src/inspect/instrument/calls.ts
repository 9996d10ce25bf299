// Instruments each call of a method or of an imported function, so that the thread knows the site of the current call.
// The hook wraps the expression that is evaluated last before the call, so that calls in the arguments cannot overwrite
// the site.

import type { AnyNode, CallExpression, NewExpression } from "acorn";
import type { ModuleEditor } from "./module-editor.ts";
import { HOOKS_GLOBAL, UNKNOWN_SITE } from "./sites.ts";
import { getChildren, getObjectName } from "./syntax.ts";

function instrumentCall(
  editor: ModuleEditor,
  call: CallExpression | NewExpression,
  importedNames: ReadonlySet<string>,
): void {
  const { callee } = call;
  const lastArgument = call.arguments.at(-1);
  const isMethod = callee.type === "MemberExpression" && !callee.computed;
  const identifier = isMethod ? callee.property : callee;
  if (identifier.type !== "Identifier") return;
  if (isMethod ? getObjectName(callee) === "Math" : !(lastArgument && importedNames.has(identifier.name))) return;
  const site = editor.addSite(identifier.name, identifier);
  if (site === UNKNOWN_SITE) return;
  const hookPrefix = `${HOOKS_GLOBAL}.setCallSite(${site}, `;
  if (lastArgument) {
    editor.wrapNode(
      lastArgument.type === "SpreadElement" ? lastArgument.argument : lastArgument,
      `${hookPrefix}(`,
      "))",
    );
  } else if (isMethod) {
    // Without arguments, the method name is evaluated last: `a.b()` becomes `a[setCallSite(site, "b")]()`.
    // The bracket is part of the prefix so that it maps to the name: V8 reports a failed lookup at the bracket.
    if (!callee.optional) editor.replaceCharacter(identifier.start - 1, " ");
    editor.wrapNode(identifier, `[${hookPrefix}"`, '")]');
  }
}

export function instrumentCalls(editor: ModuleEditor): void {
  const importedNames = new Set(
    editor.program.body.flatMap((node) =>
      node.type === "ImportDeclaration" ? node.specifiers.map(({ local }) => local.name) : [],
    ),
  );
  // The traversal is iterative because a long operator chain in generated code can exceed the call stack.
  const stack: AnyNode[] = [editor.program];
  for (let node = stack.pop(); node; node = stack.pop()) {
    if (node.type === "CallExpression" || node.type === "NewExpression") instrumentCall(editor, node, importedNames);
    for (const child of getChildren(node).reverse()) stack.push(child);
  }
}
