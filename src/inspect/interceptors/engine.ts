// Wraps an engine as PMPI wraps an MPI library: the API calls the wrapper, which passes through the interceptors to
// the engine. The engine's calls on its own objects are not intercepted. Each communicator and window gets a key that
// is equal on all of its ranks and threads.

import type { ApiInternals } from "../../api/internals.ts";
import type { Collective, CollectiveSpec } from "../../core/collective.ts";
import type { Context, ContextDescriptor } from "../../core/context.ts";
import type { Engine, EngineMemory, ThreadLifecycle } from "../../core/engine.ts";
import type { PointToPoint, Transport } from "../../core/transport.ts";
import type { DynamicWindow, Window, WindowDescriptor, WindowSpec } from "../../core/window.ts";
import { delegateWindow } from "./delegates.ts";
import { deriveKey } from "./keys.ts";

/** Identifies a communicator or a window, and this rank in it. */
export interface Scope {
  readonly key: number;
  readonly rank: number;
  /** The world rank of each member. */
  readonly members: readonly number[];
}

export interface WindowScope extends Scope {
  readonly elementSize: number;
}

/** `spec` if this thread created the window; `descriptor` if another thread of the rank passed it here. */
export type WindowSource = { readonly spec: WindowSpec } | { readonly descriptor: WindowDescriptor };

/** Each `wrap` method returns the object that the API uses instead of `inner`. */
export interface Interceptor {
  wrapMemory?(inner: EngineMemory): EngineMemory;
  wrapThreads?(inner: ThreadLifecycle): ThreadLifecycle;
  wrapMessages(inner: PointToPoint, scope: Scope): PointToPoint;
  /** `inner` carries the partitions of partitioned transfers, but not their setup messages. */
  wrapPartitionTransport(inner: Transport, scope: Scope): Transport;
  wrapCollective(inner: Collective, spec: CollectiveSpec, scope: Scope): Collective;
  wrapWindow(inner: DynamicWindow, scope: WindowScope, source: WindowSource): DynamicWindow;
  installApiHooks?(internals: ApiInternals): void;
}

interface KeyedContextDescriptor extends ContextDescriptor {
  readonly scopeKey: number;
}

interface ScopedWindowDescriptor extends WindowDescriptor {
  readonly scope: WindowScope;
}

const WORLD_KEY = 1;
const SELF_KEY = 2;
/** Takes the position of the first member's rank in a key, so that no window has the key of a communicator. */
const WINDOW_MARKER = -1;

const contextKeys = new WeakMap<Context, number>();

/** `context` must come from an engine that `interceptEngine` returned. */
export function getContextKey(context: Context): number {
  return contextKeys.get(context) as number;
}

/** The first of `interceptors` is closest to the engine. */
export function interceptEngine(engine: Engine, interceptors: readonly Interceptor[]): Engine {
  function wrapWindow(window: Window, scope: WindowScope, source: WindowSource): Window {
    const serialize = (): ScopedWindowDescriptor => ({ ...window.serialize(), scope });
    const base: DynamicWindow = { ...delegateWindow(window as DynamicWindow), serialize };
    return interceptors.reduce((inner, interceptor) => interceptor.wrapWindow(inner, scope, source), base);
  }

  function wrapContext(context: Context, key: number): Context {
    const { rank, members } = context;
    const scope: Scope = { key, rank, members };
    // Disjoint subcontexts are created with the same `serial`, so the first member distinguishes them.
    const wrapSubcontext = (subcontext: Context, serial: number): Context =>
      wrapContext(subcontext, deriveKey(deriveKey(key, serial), subcontext.members[0]));
    const wrapper: Context = {
      rank,
      members,
      messages: interceptors.reduce((inner, interceptor) => interceptor.wrapMessages(inner, scope), context.messages),
      getPartitionTransports() {
        const [setup, partitions] = context.getPartitionTransports();
        return [
          setup,
          interceptors.reduce((inner, interceptor) => interceptor.wrapPartitionTransport(inner, scope), partitions),
        ];
      },
      createCollective: (spec) =>
        interceptors.reduce(
          (inner, interceptor) => interceptor.wrapCollective(inner, spec, scope),
          context.createCollective(spec),
        ),
      createSubcontext: (serial, subset) => wrapSubcontext(context.createSubcontext(serial, subset), serial),
      createPersistentContext: (serial, spec, blocking) =>
        wrapSubcontext(context.createPersistentContext(serial, spec, blocking), serial),
      duplicateLocally(serial) {
        const duplicate = context.duplicateLocally(serial);
        return duplicate && wrapContext(duplicate, deriveKey(key, ~serial));
      },
      createWindow(serial, spec) {
        const windowKey = deriveKey(deriveKey(key, serial), WINDOW_MARKER);
        const windowScope = { key: windowKey, rank, members, elementSize: spec.type.size };
        return wrapWindow(context.createWindow(serial, spec), windowScope, { spec });
      },
      serialize: (): KeyedContextDescriptor => ({ ...context.serialize(), scopeKey: key }),
      splitUndefined: () => context.splitUndefined(),
      retain: () => context.retain(),
      release: () => context.release(),
      getNodeLocalRanks: () => context.getNodeLocalRanks(),
      free: () => context.free(),
    };
    contextKeys.set(wrapper, key);
    return wrapper;
  }

  return {
    name: engine.name,
    world: wrapContext(engine.world, WORLD_KEY),
    self: wrapContext(engine.self, deriveKey(SELF_KEY, engine.world.rank)),
    maxTag: engine.maxTag,
    memory: interceptors.reduce((inner, interceptor) => interceptor.wrapMemory?.(inner) ?? inner, engine.memory),
    threads: interceptors.reduce((inner, interceptor) => interceptor.wrapThreads?.(inner) ?? inner, engine.threads),
    progress: engine.progress.bind(engine),
    yieldIfOversubscribed: engine.yieldIfOversubscribed.bind(engine),
    wait: engine.wait.bind(engine),
    onWakeup: engine.onWakeup.bind(engine),
    wakeThreads: engine.wakeThreads.bind(engine),
    finishSends: engine.finishSends.bind(engine),
    deserializeContext: (descriptor) =>
      wrapContext(engine.deserializeContext(descriptor), (descriptor as KeyedContextDescriptor).scopeKey),
    deserializeWindow: (descriptor) =>
      wrapWindow(engine.deserializeWindow(descriptor), (descriptor as ScopedWindowDescriptor).scope, { descriptor }),
  };
}
