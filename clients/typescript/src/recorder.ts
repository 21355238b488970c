// Records the runs of an app that does not trace the AI SDK, for the gate alone.
//
// A middleware sees only model calls. The tools show in the next call's prompt, and so does which run it continues.

import { randomBytes, randomUUID } from "node:crypto";
import { type Attributes, type HrTime, type Span, SpanKind, SpanStatusCode } from "@opentelemetry/api";
import { type AnyModel, billing, server, tokenCounts } from "./billing.js";
import { currentClient, tap } from "./client.js";
import {
  type AnsweredCall,
  answeredCalls,
  inputMessages,
  type Model,
  outputMessages,
  type Prompt,
  type Reply,
  sinceLastReply,
  taskOf,
} from "./messages.js";
import type { FinishedSpan } from "./otlp.js";
import { callAttribute, type Plan, textBytes } from "./plan.js";
import { Recent } from "./recent.js";
import { currentSession, type Session, sessionAttributes } from "./session.js";
import { gatedAttribute } from "./tap.js";

interface Run {
  session: Session;
  resource: Attributes;
  traceId: string;
  spanId: string;
  start: number;
  isOneCall?: boolean;
}

/** A reply that asked for tools. */
interface Step {
  run: Run;
  end: number;
  /** The SDK retries a failed model call with the same results. */
  toolsRecorded: boolean;
}

const steps = new Recent<Step>(50_000);

// The SDK ran no tool for these. The collector reads them as failed validation in the next call's input.
const invalidInput = /^(Invalid input for tool |AI_InvalidToolInputError: )/;

/** One model call. Making it records the tool calls that its prompt answers. */
export class RecordedCall {
  readonly run: Run;
  readonly #model: Model;
  readonly #input: Prompt;
  readonly #task: string;
  #start = now();

  constructor(model: Model, prompt: Prompt) {
    this.#model = model;
    this.#task = taskOf(prompt);
    const calls = answeredCalls(prompt);
    const known = calls.flatMap((call) => this.#stepKeys(call.id).map((key) => steps.get(key))).find(Boolean);
    const step = known ?? { run: newRun(this.#start), end: this.#start, toolsRecorded: false };
    this.run = step.run;
    this.#input = known ? sinceLastReply(prompt) : prompt;
    // Calls from no reply that was seen, with the user's words after them, may be an example that every prompt has.
    const isNews = known || prompt.at(-1)?.role === "tool";
    if (isNews && !step.toolsRecorded) {
      step.toolsRecorded = true;
      for (const call of calls) {
        this.#remember(call.id, step);
        this.#recordTool(call, step.end);
      }
    }
  }

  /** The wait for the gate is no part of the call. */
  begin(): void {
    this.#start = now();
  }

  end(reply: Reply, plan: Plan | undefined): void {
    const { content, finishReason, error } = reply;
    const { modelId } = this.#model;
    const attributes = chargeOf(this.#model, reply, plan);
    if (currentClient().includeContent) {
      attributes["gen_ai.input.messages"] = inputMessages(this.#input);
      if (content.length > 0 || error === undefined) {
        attributes["gen_ai.output.messages"] = outputMessages(content, finishReason?.unified);
      }
    }
    record(this.run, "chat", modelId, this.#start, attributes, asError(error));

    const asked = content.filter((part) => part.type === "tool-call").filter((call) => !call.providerExecuted);
    const step = { run: this.run, end: now(), toolsRecorded: false };
    for (const call of asked) {
      this.#remember(call.toolCallId, step);
    }
    // After an error the SDK may try again.
    if (asked.length === 0 && error === undefined) {
      record(this.run, "invoke_agent", modelId, this.run.start, { "gen_ai.request.model": modelId });
    }
  }

  // Some providers use the same call ids in every run, and some apps rewrite the task between steps.
  #stepKeys(callId: string): string[] {
    return [this.#task, ""].map((task) => JSON.stringify([currentSession()?.id, callId, task]));
  }

  #remember(callId: string, step: Step): void {
    for (const key of this.#stepKeys(callId)) {
      steps.set(key, step);
    }
  }

  #recordTool({ id, name, input, result, failed }: AnsweredCall, start: number): void {
    if (failed && invalidInput.test(result)) {
      return;
    }
    const attributes: Attributes = { "gen_ai.tool.name": name, "gen_ai.tool.call.id": id };
    if (currentClient().includeContent) {
      attributes["gen_ai.tool.call.arguments"] = JSON.stringify(input);
      attributes["gen_ai.tool.call.result"] = failed ? undefined : result;
    }
    record(this.run, "execute_tool", name, start, attributes, failed ? { name: "Error", message: result } : undefined);
  }
}

/** The attributes that a model call is charged by. */
function chargeOf(model: Model, reply: Reply, plan: Plan | undefined): Attributes {
  const { content, usage, finishReason, response } = reply;
  // The collector estimates a call from its sizes, if the provider has not counted it.
  const isCounted = usage?.inputTokens.total;
  return {
    "gen_ai.provider.name": model.provider,
    "gen_ai.request.model": model.modelId,
    "gen_ai.response.model": response?.modelId,
    "gen_ai.response.id": response?.id,
    "gen_ai.response.finish_reasons": finishReason && [finishReason.unified],
    "runguard.input_bytes": isCounted ? undefined : plan?.input_bytes,
    "runguard.output_bytes": isCounted ? undefined : textBytes(content),
    [callAttribute]: plan?.call,
    ...tokenCounts(reply),
    ...billing(model, reply),
  };
}

/**
 * Records what a call cost inside the app's own span for it, where it counts once.
 *
 * That span ends when nothing can be waited for any more, and the process may be gone before it is posted.
 */
export function recordInside(span: Span, model: Model, reply: Reply, plan: Plan): void {
  const { startTime, resource, attributes } = span as unknown as FinishedSpan;
  const { traceId, spanId: parentId } = span.spanContext();
  const spanId = randomBytes(8).toString("hex");
  const stamps = Object.entries(attributes).filter(([key]) => !/^(gen_)?ai\./.test(key));
  currentClient().gate.add({
    name: `chat ${model.modelId}`,
    kind: SpanKind.INTERNAL,
    spanContext: () => ({ traceId, spanId }),
    parentSpanContext: { spanId: parentId },
    startTime,
    endTime: hrTime(now()),
    attributes: {
      ...Object.fromEntries(stamps),
      ...chargeOf(model, reply, plan),
      "gen_ai.operation.name": "chat",
      [gatedAttribute]: true,
    },
    status: { code: SpanStatusCode.UNSET },
    resource,
    instrumentationScope: { name: "otel-runguard" },
  });
}

/** A call that costs money and is no step of a run, such as an embedding. */
export class SideCall {
  readonly run = { ...newRun(now()), isOneCall: true };
  readonly #model: AnyModel;
  readonly #operation: string;

  constructor(model: AnyModel, operation: string) {
    this.#model = model;
    this.#operation = operation;
  }

  end(usage: Attributes, error?: unknown): void {
    const { modelId, provider } = this.#model;
    const attributes = {
      ...usage,
      ...server(this.#model),
      "gen_ai.provider.name": provider,
      "gen_ai.request.model": modelId,
      "runguard.auxiliary": true,
    };
    record(this.run, this.#operation, modelId, this.run.start, attributes, asError(error));
  }
}

function asError(error: unknown): Error | undefined {
  return error === undefined || error instanceof Error ? error : new Error(String(error));
}

function record(
  run: Run,
  operation: string,
  subject: string,
  start: number,
  attributes: Attributes,
  error?: Error,
): void {
  const { session, resource, traceId, spanId: runId } = run;
  tap.sessionsWithSpans.set(session.id, true);
  const { gate, includeContent } = currentClient();
  const isRoot = operation === "invoke_agent" || run.isOneCall;
  const spanId = isRoot ? runId : randomBytes(8).toString("hex");
  gate.add({
    name: `${operation} ${subject}`,
    kind: SpanKind.INTERNAL,
    spanContext: () => ({ traceId, spanId }),
    parentSpanContext: isRoot ? undefined : { spanId: runId },
    startTime: hrTime(start),
    endTime: hrTime(now()),
    attributes: {
      ...sessionAttributes(session),
      ...attributes,
      "gen_ai.operation.name": operation,
      "error.type": error?.name,
      "runguard.depth": 1,
      [gatedAttribute]: true,
    },
    status: error
      ? { code: SpanStatusCode.ERROR, message: includeContent ? error.message : undefined }
      : { code: SpanStatusCode.UNSET },
    resource: { attributes: resource },
    instrumentationScope: { name: "otel-runguard" },
  });
}

function newRun(start: number): Run {
  return {
    session: currentSession() ?? { id: randomUUID(), keys: {} },
    resource: currentClient().resource,
    traceId: randomBytes(16).toString("hex"),
    spanId: randomBytes(8).toString("hex"),
    start,
  };
}

let latest = 0;

/** The wall clock in microseconds, never the same twice, since the collector orders a run's spans by time. */
function now(): number {
  latest = Math.max(latest + 1, Date.now() * 1000);
  return latest;
}

function hrTime(microseconds: number): HrTime {
  return [Math.floor(microseconds / 1e6), (microseconds % 1e6) * 1000];
}
