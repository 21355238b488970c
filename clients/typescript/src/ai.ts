// The middleware for the Vercel AI SDK.

import { type Attributes, type Span, trace } from "@opentelemetry/api";
import type { EmbeddingModelMiddleware, ImageModelMiddleware, LanguageModelMiddleware } from "ai";
import { type AnyModel, billing, needsOwnReply } from "./billing.js";
import { currentClient, tap } from "./client.js";
import { warnOnce } from "./log.js";
import type { Model, Params, Reply } from "./messages.js";
import type { FinishedSpan } from "./otlp.js";
import { callAttribute, planOf } from "./plan.js";
import { RecordedCall, recordInside, SideCall } from "./recorder.js";
import { currentSession, sessionAttributes } from "./session.js";
import { gather } from "./stream.js";
import type { Warning } from "./verdict.js";

export interface MiddlewareOptions {
  /** Whether the model is told that it is looping, so that it can change course. Defaults to true. */
  deliverWarnings?: boolean;
  /** Called before each model call for which a loop's warning stands, and once for a budget's. */
  onWarning?: (warning: Warning) => void;
}

// Marks a call that has been let through, in case its model is wrapped twice.
const admitted = Symbol("runguard");

/**
 * Guards a model: `wrapLanguageModel({ model, middleware: runguard() })`.
 *
 * A refused call throws BreakerOpen. Outside `session`, each `generateText` or `streamText` is a session of its own.
 */
export function runguard(options: MiddlewareOptions = {}): LanguageModelMiddleware {
  return {
    // Version 6 of the SDK asks for this value, and version 7 takes any.
    specificationVersion: "v3",

    async wrapGenerate({ model, params }) {
      if (admitted in params) {
        return model.doGenerate(params);
      }
      const { allowed, end } = await admit(model, params, options);
      const result = await recordingFailure(end, () => model.doGenerate(allowed));
      await end(result);
      return result;
    },

    async wrapStream({ model, params }) {
      if (admitted in params) {
        return model.doStream(params);
      }
      const { allowed, end } = await admit(model, params, options);
      allowed.includeRawChunks ||= needsOwnReply(model);
      const result = await recordingFailure(end, () => model.doStream(allowed));
      return { ...result, stream: gather(result.stream, !!params.includeRawChunks, end) };
    },
  };
}

/** Counts and refuses embeddings: `wrapEmbeddingModel({ model, middleware: runguardEmbeddings() })`. */
export function runguardEmbeddings(): EmbeddingModelMiddleware {
  tap.watchEmbeddings();
  tap.attach(trace.getTracer("runguard"));
  return {
    specificationVersion: "v3",
    wrapEmbed: ({ model, params }) =>
      guardSideCall(
        model,
        "embeddings",
        params,
        (allowed) => model.doEmbed(allowed),
        ({ usage }) => ({
          "gen_ai.usage.input_tokens": usage?.tokens,
        }),
      ),
  };
}

/** Counts and refuses images: `wrapImageModel({ model, middleware: runguardImages() })`. */
export function runguardImages(): ImageModelMiddleware {
  return {
    specificationVersion: "v3",
    wrapGenerate: ({ model, params }) =>
      guardSideCall(
        model,
        "generate_content",
        params,
        (allowed) => model.doGenerate(allowed),
        ({ usage }) => ({
          "gen_ai.usage.input_tokens": usage?.inputTokens,
          "gen_ai.usage.output_tokens": usage?.outputTokens,
          "gen_ai.usage.image.output_tokens": usage?.outputTokens,
        }),
      ),
  };
}

type End = (reply: Reply) => Promise<void>;

/** Asks the gate. The call is recorded here only if the app does not trace it, so that it counts once. */
async function admit(
  model: Model,
  params: Params,
  { deliverWarnings = true, onWarning }: MiddlewareOptions,
): Promise<{ allowed: Params; end: End }> {
  const client = currentClient();
  const span = watchTracedCall();
  const call = span ? undefined : new RecordedCall(model, params.prompt);
  const session = call?.run.session ?? currentSession();
  // Without a tap, no span would end the hold.
  const canHold = !span || tap.attach(span);
  const plan = canHold ? planOf(model, [params.prompt, params.tools], params.maxOutputTokens) : undefined;
  const warning = client.unlessGiven(await client.ask(session, traceOf(call, span), plan, params.abortSignal));
  const allowed = marked(params);
  try {
    if (warning) {
      onWarning?.(warning);
    }
  } catch (error) {
    if (plan) {
      client.release(session, plan);
    }
    throw error;
  }
  if (warning && deliverWarnings) {
    // Not every provider takes a system message after the first. The app's own history never gets this one.
    allowed.prompt = [...params.prompt, { role: "user", content: [{ type: "text", text: warning.message }] }];
  }
  call?.begin();
  const end: End = async (reply) => {
    if (call) {
      call.end(reply, plan);
      await currentClient().deliver(call.run.session, call.run.traceId);
      return;
    }
    const isRecording = span?.isRecording();
    if (isRecording) {
      span?.setAttributes({ ...billing(model, reply), [callAttribute]: plan?.call });
    }
    if (span && plan && reply.finishReason) {
      recordInside(span, model, reply, plan);
      await currentClient().deliver(session, span.spanContext().traceId);
    } else if (plan) {
      // The app's span goes on through the SDK's retries, and may never end after a broken stream.
      currentClient().release(session, plan);
    }
  };
  return { allowed, end };
}

async function guardSideCall<Request extends Sendable, Result>(
  model: AnyModel,
  operation: string,
  params: Request,
  send: (allowed: Request) => PromiseLike<Result>,
  usageOf: (result: Result) => Attributes,
): Promise<Result> {
  if (admitted in params) {
    return send(params);
  }
  tap.attach(trace.getTracer("runguard"));
  const span = watchTracedCall() ?? tap.embeddingBy(model.modelId);
  const call = span ? undefined : new SideCall(model, operation);
  const session = call?.run.session ?? currentSession();
  const plan = planOf(model, [params.values, params.prompt]);
  await currentClient().ask(session, traceOf(call, span), plan, params.abortSignal);
  const held = { [callAttribute]: plan.call };
  try {
    const result = await send(marked(params));
    call?.end({ ...usageOf(result), ...held });
    return result;
  } catch (error) {
    call?.end(held, error);
    throw error;
  } finally {
    await currentClient().deliver(session, traceOf(call, span));
    if (!call) {
      // Of parallel embeddings, the span that was found may be another's.
      currentClient().release(session, plan);
    }
  }
}

interface Sendable {
  headers?: Record<string, string | undefined>;
  abortSignal?: AbortSignal;
  values?: unknown;
  prompt?: unknown;
}

function marked<Request extends Sendable>(params: Request): Request {
  return { ...params, headers: { ...params.headers, ...currentClient().marks }, [admitted]: true };
}

function traceOf(call: RecordedCall | SideCall | undefined, span: Span | undefined): string | undefined {
  return call?.run.traceId ?? span?.spanContext().traceId;
}

/** If the app traces this call, has the gate get that trace's spans, and returns the call's. */
function watchTracedCall(): Span | undefined {
  const span = trace.getActiveSpan();
  if (!span || !isModelCall(span)) {
    return undefined;
  }
  if (!tap.attach(span)) {
    warnOnce("this tracer's spans are counted only once the app exports them. Use OpenTelemetry's SDK 2 or later.");
  }
  const session = currentSession();
  if (session) {
    span.setAttributes(sessionAttributes(session));
  }
  tap.watchTrace(span.spanContext().traceId);
  return span;
}

/** Reports whether the span is the AI SDK's own for this call. One that was sampled out has no attributes. */
function isModelCall(span: Span): boolean {
  const { attributes = {} } = span as Partial<FinishedSpan>;
  return (
    /^(chat|embeddings)$/.test(`${attributes["gen_ai.operation.name"]}`) ||
    /\.do(Generate|Stream|Embed)$/.test(`${attributes["ai.operationId"]}`)
  );
}

async function recordingFailure<Result>(end: End, request: () => PromiseLike<Result>): Promise<Result> {
  try {
    return await request();
  } catch (error) {
    await end({ content: [], error });
    throw error;
  }
}
