// An error that the analyzer has found in the checked program, and the formatting of its message.

import type { Site } from "../../instrument/sites.ts";
import type { SourceEvent } from "./happens-before.ts";

/** Text that depends on the site table, which only `Diagnostic.formatMessage` receives. */
type DeferredText = (sites: readonly Site[]) => string;

type MessagePart = string | number | SourceEvent | DeferredText;

/** Thrown by the event handlers. The first `SourceEvent` in the message determines the failing rank. */
export class Diagnostic {
  readonly code: string;
  readonly rank: number;
  private readonly parts: readonly MessagePart[];
  private readonly primaryEvent: SourceEvent;

  constructor(code: string, parts: readonly MessagePart[]) {
    this.code = code;
    this.parts = parts;
    this.primaryEvent = parts.find((part) => typeof part === "object") as SourceEvent;
    this.rank = this.primaryEvent.thread.rank;
  }

  formatMessage(sites: readonly Site[]): string {
    const texts = this.parts.map((part) => {
      if (typeof part === "object") return formatEvent(part, describeThread(part, this.primaryEvent))(sites);
      return typeof part === "function" ? part(sites) : part;
    });
    return `rank ${this.rank}: ${texts.join("")}`;
  }
}

/** Returns a template tag that creates a `Diagnostic` with the error code `code`. */
export function createDiagnostic(
  code: string,
): (strings: TemplateStringsArray, ...values: MessagePart[]) => Diagnostic {
  return (strings, ...values) =>
    new Diagnostic(
      code,
      strings.flatMap((text, index) => [text, values[index] ?? ""]),
    );
}

/** The details that distinguish the thread of `event` from the thread of `reference`; empty if they are the same. */
export function describeThread({ thread }: SourceEvent, reference: SourceEvent): string[] {
  if (thread.rank !== reference.thread.rank) return [`rank ${thread.rank}`];
  return thread === reference.thread ? [] : ["another thread"];
}

/** For example, "put at halo.ts:16:7 (origin rank 0, target rank 1, index 0)". */
export function formatEvent({ site }: SourceEvent, details: readonly string[]): DeferredText {
  const suffix = details.length === 0 ? "" : ` (${details.join(", ")})`;
  return (sites) => `${sites[site].operation} at ${sites[site].sourceLocation}${suffix}`;
}

/** For example, "put". */
export function formatOperation({ site }: SourceEvent): DeferredText {
  return (sites) => sites[site].operation;
}
