// One thread's FFI binding to an MPI library. Handles and addresses are JavaScript numbers, which can be sent between
// threads and are the cheapest arguments to pass.

import type * as Koffi from "koffi";
import { loadPackage, withTerminationDeferred } from "#platform";
import type { Numbers } from "../../core/element-types.ts";
import { createErrorFromFailure, type Failure } from "../../core/errors.ts";
import { ABIS, type Abi, type AbiName, type ConstantName } from "./abi.ts";
import { type FunctionName, SIGNATURES } from "./signatures.ts";

export type NativeArgument = number | Numbers;
export type NativeFunction = (...args: NativeArgument[]) => number;

export interface Library {
  readonly path: string;
  readonly abi: AbiName;
  /** The start of the MPI_Get_library_version string, such as "Open MPI v4.1.4". */
  readonly version: string;
}

export function isOpenMpi4({ abi, version }: Library): boolean {
  return abi === "openmpi" && / v[1-4]\./.test(version);
}

let koffiModule: typeof Koffi | undefined;

export function getKoffi(): typeof Koffi {
  if (koffiModule) return koffiModule;
  koffiModule = loadPackage<typeof Koffi>("koffi");
  try {
    // A collective needs as much stack in an asynchronous koffi call as in a synchronous one.
    koffiModule.config({ async_stack_size: koffiModule.config().sync_stack_size, resident_async_pools: 2 });
  } catch {
    // koffi rejects configuration changes once this thread has loaded a library, so the existing settings stay.
  }
  return koffiModule;
}

/** Returns the address of `array`, which is valid until `array` is garbage collected. */
export function getAddress(array: Numbers): number {
  return Number(getKoffi().address(array));
}

const pinnedArrays: Numbers[] = [];

/**
 * Returns the address of `array` and prevents its garbage collection, for an array that is used only by address. V8 may
 * collect the value of a module variable that no function reads.
 */
export function pinAndGetAddress(array: Numbers): number {
  pinnedArrays.push(array);
  return getAddress(array);
}

/** Reads the little-endian 64-bit integer at `words[index]`. The value must be below 2^53. */
export function readUint64(words: Int32Array, index: number): number {
  return (words[index] >>> 0) + words[index + 1] * 2 ** 32;
}

/**
 * Wraps `native` in a generated function, since V8 enters native code about 30 ns faster from a monomorphic call site.
 */
function createDedicatedCallSite(name: string, native: NativeFunction, arity: number): NativeFunction {
  const args = Array.from({ length: arity }, (_, index) => `a${index}`);
  return new Function("native", `return function ${name}(${args}) { return native(${args}); };`)(native);
}

const MAX_ERROR_STRING_BYTES = 1024;

export class Binding {
  readonly abi: Abi;
  readonly constants: Readonly<Record<ConstantName, number>>;
  /** An entry is undefined if the library does not export that function. */
  readonly functions: Readonly<Record<FunctionName, NativeFunction>>;
  /** Scratch space for the output argument of a call. */
  readonly result = new Int32Array(new ArrayBuffer(8));
  readonly resultAddress = getAddress(this.result);

  constructor({ path, abi }: Library) {
    const library = getKoffi().load(path);
    this.abi = ABIS[abi];
    const types = { h: this.abi.handleBytes === 4 ? "int" : "intptr_t", i: "int", a: "intptr_t", b: "void *" };
    const declareFunction = (name: string, signature: string): unknown => {
      const parameters = Array.from(signature, (letter) => types[letter as keyof typeof types]);
      const symbol = `MPI_${name}`;
      if (!hasSymbol(library, symbol)) return undefined;
      return createDedicatedCallSite(symbol, library.func(symbol, "int", parameters), signature.length);
    };
    const resolveConstant = (value: number | string): number =>
      typeof value === "number" ? value : Number(getKoffi().address(library.symbol(value)));
    this.functions = Object.fromEntries(
      Object.entries(SIGNATURES).map(([name, signature]) => [name, declareFunction(name, signature)]),
    ) as Binding["functions"];
    this.constants = Object.fromEntries(
      Object.entries(this.abi.constants).map(([name, value]) => [name, resolveConstant(value)]),
    ) as Binding["constants"];
  }

  readHandle(words: Int32Array, index: number): number {
    return this.abi.handleBytes === 4 ? words[index] : readUint64(words, index);
  }

  writeHandle(words: Int32Array, index: number, handle: number): void {
    words[index] = handle;
    if (this.abi.handleBytes === 8) words[index + 1] = handle / 2 ** 32;
  }

  /** Converts an MPI return code to a `Failure` with the library's error class and error string. */
  createFailure(code: number): Failure {
    const text = Buffer.alloc(MAX_ERROR_STRING_BYTES);
    this.functions.Error_string(code, text, this.resultAddress);
    const errorString = text.toString("utf8", 0, this.result[0]).trim();
    this.functions.Error_class(code, this.resultAddress);
    const errorClass = Object.entries(this.constants).find(
      ([name, value]) => /^ERR_/.test(name) && value === this.result[0],
    );
    return { code: errorClass?.[0] ?? "ERR_OTHER", description: `failed in the MPI library: ${errorString}` };
  }

  checkReturnCode(call: string, code: number): void {
    if (code !== 0) throw createErrorFromFailure(call, this.createFailure(code));
  }

  /** Calls `name` with an output argument appended to `args`, and returns the output as a handle. Throws on failure. */
  callForResult(name: FunctionName, ...args: NativeArgument[]): number {
    this.checkReturnCode(`MPI_${name}`, this.functions[name](...args, this.resultAddress));
    return this.readHandle(this.result, 0);
  }

  /** Calls a function whose only argument is a pointer to `handle`, such as MPI_Comm_free. Throws on failure. */
  callWithHandlePointer(name: FunctionName, handle: number): void {
    this.writeHandle(this.result, 0, handle);
    this.callForResult(name);
  }
}

export function hasSymbol(library: Koffi.LibraryHandle, name: string): boolean {
  try {
    // koffi reports a missing symbol by throwing, which a native addon cannot do in a terminating worker.
    withTerminationDeferred(() => library.symbol(name));
    return true;
  } catch {
    return false;
  }
}
