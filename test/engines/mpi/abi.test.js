// Checks the ABI tables and function signatures against the mpi.h of each MPI library.
import assert from "node:assert/strict";
import { mkdtempDisposableSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";
import { runCommand } from "../../support/job.js";
import { compileC, createLocalLauncher, forEachLibrary } from "../../support/mpi-libraries.js";

async function importSource(file) {
  const entryPoints = [fileURLToPath(new URL(`../../../src/engines/mpi/${file}`, import.meta.url))];
  const [{ text }] = buildSync({ entryPoints, format: "esm", write: false }).outputFiles;
  return import(`data:text/javascript,${encodeURIComponent(text)}`);
}

const { ABIS } = await importSource("abi.ts");
const { SIGNATURES } = await importSource("signatures.ts");

/** Returns C statements that each compare one value of the ABI table with mpi.h, and print a mismatch. */
function createChecks({ handleBytes, status, constants }) {
  const createCheck = (actual, expected) => `CHECK(${actual}, ${expected});`;
  const handles = ["Comm", "Datatype", "Errhandler", "Info", "Message", "Op", "Request", "Win"];
  const fields = { source: "MPI_SOURCE", tag: "MPI_TAG", error: "MPI_ERROR" };
  const statusCount = `(unsigned)words[${status.count}] + ((long)((unsigned)words[${status.count + 1}] >> ${status.countShift}) << 32)`;
  return [
    ...Object.entries(constants).map(([name, value]) =>
      createCheck(`MPI_${name}`, typeof value === "string" ? `dlsym(RTLD_DEFAULT, "${value}")` : value),
    ),
    ...handles.map((type) => createCheck(`sizeof(MPI_${type})`, handleBytes)),
    ...["Aint", "Count"].map((type) => createCheck(`sizeof(MPI_${type})`, 8)),
    createCheck("sizeof(MPI_Status)", 4 * status.words),
    ...Object.entries(fields).map(([key, field]) => createCheck(`offsetof(MPI_Status, ${field})`, 4 * status[key])),
    ...(status.count === undefined ? [] : [createCheck(statusCount, "LONG_MESSAGE")]),
  ];
}

const createCheckProgram = (abi) => `
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stddef.h>
#include <stdio.h>
#define CHECK(actual, expected) \\
  if ((long)(actual) == (long)(expected)) match_count++; else printf("%s is not %s\\n", #actual, #expected)
#define LONG_MESSAGE 0x587654321L
int main(void) {
  MPI_Init(NULL, NULL);
  MPI_Status status = {0};
  MPI_Status_set_elements_x(&status, MPI_BYTE, LONG_MESSAGE);
  int *words = (int *)&status, match_count = 0;
  ${createChecks(abi).join("\n  ")}
  printf("%d match\\n", match_count);
  return MPI_Finalize();
}`;

/** Returns the type code of a C parameter: "i" for an int, "h" for a handle, and "a" for an address-sized value. */
function getTypeCode(parameter) {
  if (/[*[]|MPI_(Aint|Count)/.test(parameter)) return "a";
  return /\bint\b/.test(parameter) ? "i" : "h";
}

forEachLibrary((library) => {
  const launcher = createLocalLauncher(library);

  test("the constants, handle size and MPI_Status layout match mpi.h", async () => {
    using directory = mkdtempDisposableSync(join(tmpdir(), "abi-"));
    const abi = ABIS[library.abi];
    writeFileSync(join(directory.path, "abi.c"), createCheckProgram(abi));
    const program = compileC(library, join(directory.path, "abi.c"));
    const { stdout, stderr } = await runCommand([...launcher.argv, "-n", "1", program], { launcher });
    assert.equal(stdout, `${createChecks(abi).length} match\n`, stderr);
  });

  test("every function takes the arguments that mpi.h declares", async () => {
    const command = [...library.mpicc, "-E", "-P", "-x", "c", "-"];
    const { stdout: header } = await runCommand(command, { input: "#include <mpi.h>\n", launcher });
    for (const [name, typeCodes] of Object.entries(SIGNATURES)) {
      const declared = new RegExp(`\\bint MPI_${name}\\s*\\(([^)]*)\\)`).exec(header)?.[1];
      // Partitioned calls were added in MPI 4.
      if (declared === undefined && /^P(send|recv|ready)/.test(name)) continue;
      const parameters = declared === "void" ? [] : (declared?.split(",") ?? assert.fail(`MPI_${name} is missing`));
      assert.equal(parameters.map(getTypeCode).join(""), typeCodes.replaceAll("b", "a"), `MPI_${name}(${declared})`);
    }
  });
});
