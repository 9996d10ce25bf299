// Tests the type declarations that the package ships.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { createLinkedProject, getTypeErrors, ROOT } from "./consumer.js";

test("misuse of element types does not compile against the shipped declarations", async (t) => {
  const misuse = readFileSync(new URL("./types/misuse.ts", import.meta.url), "utf8");
  assert.equal(await getTypeErrors(createLinkedProject(t, { "misuse.ts": misuse })), "");
});

test("every public call has a doc comment", () => {
  const readDeclaration = (path) => readFileSync(join(ROOT, "dist/types", path), "utf8");
  const paths = readdirSync(join(ROOT, "dist/types"), { recursive: true }).filter((path) => path.endsWith(".d.ts"));
  const declarations = paths.map(readDeclaration).join("\n");
  const entries = ["entries/index", "tools/index", "api/requests/types"]
    .map((name) => readDeclaration(`${name}.d.ts`))
    .join("");
  // Starts with the type names in the entry points, excluding comments. The loop adds their base classes.
  const typeNames = new Set(entries.replace(/\/\*[\s\S]*?\*\//g, "").match(/\b[A-Z]\w+/g));
  const bodies = [];
  for (const name of typeNames) {
    const match = new RegExp(`^export [a-z ]*(?:class|interface) ${name}\\b(.*)\\{\\n([\\s\\S]*?)^\\}`, "m").exec(
      declarations,
    );
    for (const [, parent] of match?.[1].matchAll(/extends (\w+)/g) ?? []) typeNames.add(parent);
    if (match) bodies.push(match[2]);
  }
  const functions = ["entries/index", "tools/farm", "tools/sparse-reduce"].map((name) =>
    readDeclaration(`${name}.d.ts`),
  );
  const calls = [
    ...bodies.join("").matchAll(/(\*\/\n)?^ {4}(?:static )?(?!constructor)(\w+)[<(]/gm),
    ...functions.join("").matchAll(/(\*\/\n)?^export declare (?:const|function) (\w+)/gm),
  ];
  assert.ok(calls.length > 150, `only ${calls.length} calls were found`);
  const undocumentedNames = calls.filter(([, comment]) => !comment).map(([, , name]) => name);
  assert.deepEqual(undocumentedNames, []);
});
