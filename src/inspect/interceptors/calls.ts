// Wraps the public calls that call-table.ts lists, and tracks when the program observes each operation's completion.

import type { RankApi } from "../../api/rank-api.ts";
import type { RequestImpl } from "../../api/requests/request.ts";
import { CALL_NAMES, type CallProperties, FUNCTION_CALLS, LOCAL, METHOD_CALLS } from "./call-table.ts";

/** `result` is the return value of the blocking call, or the result of the request. */
type CompletionCallback = (result: unknown) => void;

export interface Call extends CallProperties {
  /** The call's index in CALL_NAMES. */
  readonly nameIndex: number;
}

/** Sees only the calls that the program makes, not those that the API makes internally. */
export interface CallObserver {
  onEnter(call: Call): void;
  onLeave(call: Call): void;
  /** The program awaits a pending request that the call `callName` returned at `site`. */
  onAwait?(callName: string, site: number): CompletionCallback;
}

/** The `observerState` of a request. */
interface RequestState {
  /** The site of the call that returned the request. */
  readonly site: number;
  readonly callbacks: CompletionCallback[];
}

type Method = (this: unknown, ...args: unknown[]) => unknown;

/** `site` is that of the program's latest call. The other fields describe the innermost call in progress. */
export const currentCall: { site: number; properties: CallProperties; args: readonly unknown[] } = {
  site: 0,
  properties: LOCAL,
  args: [],
};

const observers: CallObserver[] = [];
/** The callbacks registered during the calls in progress, outermost call first. */
const pendingCallbacks: CompletionCallback[] = [];
let callDepth = 0;

export function addCallObserver(observer: CallObserver): void {
  observers.push(observer);
}

/** Runs `callback` when the current call returns or, if it returns a pending request, when that request completes. */
export function addCompletionCallback(callback: CompletionCallback): void {
  pendingCallbacks.push(callback);
}

/** The end of a `using` scope has no site, so the disposal is attributed to the call that created `disposable`. */
function setDisposalSite(disposable: Disposable, site: number): void {
  const dispose = disposable[Symbol.dispose];
  disposable[Symbol.dispose] = () => {
    currentCall.site = site;
    dispose.call(disposable);
  };
}

/** Runs the callbacks from `firstIndex` on, or moves them to the call's request. `result` is undefined after a throw. */
function dispatchCallbacks(call: Call, firstIndex: number, result: unknown): void {
  const request = call.returnsRequest ? (result as RequestImpl<unknown> | undefined) : undefined;
  if (request?.operation !== undefined) {
    const callbacks = pendingCallbacks.splice(firstIndex);
    // The request already has a state if a nested public call returned it.
    const state = request.observerState as RequestState | undefined;
    if (state) state.callbacks.push(...callbacks);
    else request.observerState = { site: currentCall.site, callbacks } satisfies RequestState;
  } else if (pendingCallbacks.length > firstIndex) {
    for (const callback of pendingCallbacks.splice(firstIndex)) callback(result);
  }
}

function wrapCall(name: string, properties: CallProperties, method: Method): Method {
  const call: Call = { ...properties, nameIndex: CALL_NAMES.indexOf(name) };
  const wrapper: Method = function (...args) {
    const { properties: outerProperties, args: outerArgs } = currentCall;
    // An outermost call also takes over the callbacks that progress in the event loop registered between calls.
    const firstCallbackIndex = callDepth === 0 ? 0 : pendingCallbacks.length;
    let result: unknown;
    currentCall.properties = call;
    currentCall.args = args;
    if (callDepth++ === 0) for (let index = 0; index < observers.length; index++) observers[index].onEnter(call);
    try {
      result = method.apply(this, args);
      if (call.returnsDisposable) setDisposalSite(result as Disposable, currentCall.site);
      return result;
    } finally {
      dispatchCallbacks(call, firstCallbackIndex, result);
      if (--callDepth === 0) for (let index = 0; index < observers.length; index++) observers[index].onLeave(call);
      currentCall.properties = outerProperties;
      currentCall.args = outerArgs;
    }
  };
  // A deadlock report takes the name of the blocking call from the stack.
  return Object.defineProperty(wrapper, "name", { value: name });
}

function wrapOwnMethods(owner: object, table: Readonly<Record<string, CallProperties | null>>): void {
  const methods = owner as Record<string, Method>;
  for (const [name, properties] of Object.entries(table)) {
    if (properties && Object.hasOwn(owner, name)) methods[name] = wrapCall(name, properties, methods[name]);
  }
}

export function interceptCalls({ internals, calls }: RankApi): void {
  wrapOwnMethods(calls, FUNCTION_CALLS);
  for (const handleType of Object.keys(internals.classes) as (keyof typeof internals.classes)[]) {
    const prototypes = new Set<object>();
    for (let { prototype } of internals.classes[handleType]) {
      for (; prototype !== Object.prototype; prototype = Object.getPrototypeOf(prototype)) prototypes.add(prototype);
    }
    for (const prototype of prototypes) wrapOwnMethods(prototype, METHOD_CALLS[handleType]);
  }
  internals.requestHooks.observer = {
    onAwait(request) {
      const state = request.observerState as RequestState | undefined;
      for (const observer of observers) {
        if (observer.onAwait) state?.callbacks.push(observer.onAwait(request.call, state.site));
      }
    },
    onComplete(request, result) {
      const state = request.observerState as RequestState | undefined;
      if (state === undefined) return;
      request.observerState = undefined;
      for (const callback of state.callbacks) callback(result);
    },
  };
}
