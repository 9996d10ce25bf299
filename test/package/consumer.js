// Creates a user's project that depends on the built package, and type-checks it.
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { createProject } from "../support/project.js";

export const ROOT = join(import.meta.dirname, "../..");

const compilerOptions = {
  target: "es2022",
  lib: ["es2023"],
  module: "nodenext",
  types: ["node"],
  typeRoots: [join(ROOT, "node_modules/@types")],
  strict: true,
  allowJs: true,
  checkJs: true,
  noEmit: true,
};

/** Creates a temporary project with `files`, in which node_modules/mpi4ts is a symbolic link to this checkout. */
export function createLinkedProject(t, files) {
  const configs = { "package.json": '{ "type": "module" }', "tsconfig.json": JSON.stringify({ compilerOptions }) };
  const consumer = createProject(t, { ...configs, ...files });
  const modulesDirectory = join(consumer.directory, "node_modules");
  mkdirSync(modulesDirectory);
  symlinkSync(ROOT, join(modulesDirectory, "mpi4ts"), "junction");
  return consumer;
}

/** Returns the errors that tsc reports for the project and the package's declarations, or "" if there are none. */
export async function getTypeErrors({ node }) {
  const { code, stdout, stderr } = await node([join(ROOT, "node_modules/typescript/bin/tsc")]);
  return code === 0 ? "" : `exit code ${code}\n${stdout}${stderr}`;
}
