// Listens to the app's own tracing, so that the gate need not wait for an export. The gate counts each span once.

import type { Span, Tracer } from "@opentelemetry/api";
import type { Gate } from "./gate.js";
import type { FinishedSpan } from "./otlp.js";
import { Recent } from "./recent.js";
import { currentSession, type Session, sessionAttributes } from "./session.js";

/** Among several collectors, a span with this mark counts only where it is posted. */
export const gatedAttribute = "runguard.gated";

/** A span processor for the OpenTelemetry SDK. */
export class Tap {
  readonly sessionsWithSpans = new Recent<true>(10_000);
  readonly #gate: () => Gate;
  readonly #traces = new Recent<true>(50_000);
  readonly #sessions = new WeakSet<Session>();
  #embeddings: Recent<Span> | undefined;

  constructor(gate: () => Gate) {
    this.#gate = gate;
  }

  /** Joins the provider that a span or tracer comes from. Returns false if that is not the SDK, from version 2. */
  attach(source: Span | Tracer): boolean {
    // The SDK has no public way to add a processor to a provider that exists.
    const { _spanProcessor: all, instrumentationScope } = source as Partial<FinishedSpan> & {
      _spanProcessor?: { _spanProcessors?: unknown };
    };
    if (!Array.isArray(all?._spanProcessors) || !instrumentationScope) {
      return false;
    }
    if (!all._spanProcessors.includes(this)) {
      all._spanProcessors = [...all._spanProcessors, this];
    }
    return true;
  }

  /** From now on, the gate gets the spans of this trace. */
  watchTrace(traceId: string): void {
    this.#traces.set(traceId, true);
  }

  /** From now on, the gate gets the traces that have a span start in this session. */
  watchSession(session: Session): void {
    this.#sessions.add(session);
  }

  /** From now on, the gate gets the traces that have an embedding. */
  watchEmbeddings(): void {
    this.#embeddings ??= new Recent(100);
  }

  /** The app's span for an embedding under way. Version 7 of the AI SDK never makes it the active one. */
  embeddingBy(modelId: string): Span | undefined {
    const span = this.#embeddings?.get(modelId);
    return span?.isRecording() ? span : undefined;
  }

  onStart(span: Span): void {
    const { attributes = {} } = span as Partial<FinishedSpan>;
    if (this.#embeddings && attributes["gen_ai.operation.name"] === "embeddings") {
      this.#embeddings.set(`${attributes["gen_ai.request.model"]}`, span);
      this.watchTrace(span.spanContext().traceId);
    }
    const session = currentSession();
    if (session) {
      span.setAttributes(sessionAttributes(session));
      this.sessionsWithSpans.set(session.id, true);
      if (this.#sessions.has(session)) {
        this.watchTrace(span.spanContext().traceId);
      }
    }
  }

  onEnding(span: Span): void {
    if (this.#posts(span)) {
      span.setAttribute(gatedAttribute, true);
    }
  }

  onEnd(span: FinishedSpan): void {
    if (!this.#posts(span)) {
      return;
    }
    this.#gate().add(span);
    if (!span.parentSpanContext || span.parentSpanContext.isRemote) {
      // No later call will take these along, and the customer's next session must be judged with them.
      this.#gate().hurry(span.spanContext().traceId);
    }
  }

  #posts(span: Pick<FinishedSpan, "spanContext">): boolean {
    return !!this.#traces.get(span.spanContext().traceId);
  }

  forceFlush(): Promise<void> {
    return this.#gate().flush();
  }

  shutdown(): Promise<void> {
    return this.forceFlush();
  }
}
