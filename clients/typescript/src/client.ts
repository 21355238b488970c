// The process's one configuration, and what is done with a verdict.

import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { type Attributes, type HrTime, isSpanContextValid, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { carried } from "./carry.js";
import { Gate } from "./gate.js";
import { warn, warnOnce } from "./log.js";
import { callAttribute, type Plan } from "./plan.js";
import { Recent } from "./recent.js";
import { activeResource, resourceFromEnvironment } from "./resource.js";
import { currentSession, newSession, runIn, type Session, type SessionOptions, sessionAttribute } from "./session.js";
import { Tap } from "./tap.js";
import { type Question, Transport } from "./transport.js";
import { BreakerOpen, type Verdict, type Warning } from "./verdict.js";

export interface Options {
  /** The gate's URL. Defaults to $RUNGUARD_ENDPOINT, and then to http://localhost:4390. */
  endpoint?: string;
  /** Sent with each request. Authorization defaults to the bearer token in $RUNGUARD_TOKEN. */
  headers?: Record<string, string>;
  /** For a private certificate authority or a client certificate. */
  fetch?: typeof fetch;
  /** The longest that a model call waits for the gate. Defaults to 500. */
  timeoutMs?: number;
  /** Whether to refuse model calls while the gate gives no answer. */
  failClosed?: boolean;
  /** Whether the spans that the client records itself show prompts, arguments and results. Defaults to true. */
  includeContent?: boolean;
  /** For an app without tracing. Defaults to $OTEL_SERVICE_NAME. */
  serviceName?: string;
}

const longestWaitMs = 30_000;
const slowPauseMs = 100;

class Client {
  readonly gate: Gate;
  readonly includeContent: boolean;
  readonly #failClosed: boolean;
  readonly #resource: Attributes;
  readonly #observed = new Recent<true>(10_000);
  readonly #given = new Recent<true>(10_000);

  constructor(options: Options) {
    const { headers = {}, timeoutMs = 500, failClosed = false, includeContent = true } = options;
    if (!Number.isInteger(timeoutMs) || timeoutMs <= 0 || timeoutMs >= 2 ** 31) {
      throw new RangeError(`timeoutMs must be a positive whole number, not ${timeoutMs}`);
    }
    const endpoint = options.endpoint || process.env.RUNGUARD_ENDPOINT || "http://localhost:4390";
    const outageMeans = failClosed ? "refused" : "unguarded";
    this.gate = new Gate(new Transport(endpoint, headers, options.fetch ?? fetch), timeoutMs, outageMeans);
    this.includeContent = includeContent;
    this.#failClosed = failClosed;
    this.#resource = resourceFromEnvironment(options.serviceName);
  }

  get resource(): Attributes {
    return activeResource() ?? this.#resource;
  }

  /** The headers that tell RunGuard's proxy to leave a call alone. It may reach a gate that the client cannot. */
  get marks(): Record<string, string> {
    return this.gate.isDown ? {} : { "x-runguard-guarded": "1" };
  }

  deliver(session: Session | undefined, traceId: string | undefined): Promise<void> {
    return this.gate.deliver(this.#question(session, traceId));
  }

  #question(session: Session | undefined, traceId: string | undefined): Question {
    return { sessionId: session?.id, traceId, keys: session?.keys, resource: this.resource };
  }

  /** Ends the hold of a call whose span will not. */
  release(session: Session | undefined, plan: Plan): void {
    const ids = { traceId: randomBytes(16).toString("hex"), spanId: randomBytes(8).toString("hex") };
    const now: HrTime = [Math.floor(Date.now() / 1000), 0];
    this.gate.add({
      name: "runguard.release",
      kind: SpanKind.INTERNAL,
      spanContext: () => ids,
      startTime: now,
      endTime: now,
      attributes: { [sessionAttribute]: session?.id, [callAttribute]: plan.call },
      status: { code: SpanStatusCode.UNSET },
      resource: { attributes: this.resource },
      instrumentationScope: { name: "otel-runguard" },
    });
  }

  /** A loop's warning stands for as long as the loop does, and that of a budget is given once. */
  unlessGiven(warning: Warning | undefined): Warning | undefined {
    if (warning?.detector !== "budget") {
      return warning;
    }
    const wasGiven = this.#given.get(warning.id);
    this.#given.set(warning.id, true);
    return wasGiven ? undefined : warning;
  }

  /** Asks again for as long as only other calls are in the way. The verdict is `wait` if that takes too long. */
  async #awaitTurn(question: Question, signal: AbortSignal | undefined): Promise<Verdict | Error | undefined> {
    const deadline = performance.now() + longestWaitMs;
    for (;;) {
      const verdict = this.gate.isDown && !this.#failClosed ? undefined : await this.gate.ask(question);
      // The calls of a large fan-out slow each other down at a gate that answers, and must not go unguarded.
      const isOnlySlow = verdict instanceof Error && question.plan && !this.gate.isDown;
      const pause = verdict instanceof Error ? isOnlySlow && slowPauseMs : verdict?.retry_after_ms;
      if (!pause || performance.now() + pause > deadline) {
        return verdict;
      }
      await sleep(pause, undefined, { signal }).catch(() => signal?.throwIfAborted());
    }
  }

  /** Throws BreakerOpen unless a model call may go ahead. */
  async ask(
    session: Session | undefined,
    traceId: string | undefined,
    plan?: Plan,
    signal?: AbortSignal,
  ): Promise<Warning | undefined> {
    const question = { ...this.#question(session, traceId), plan: plan && { ...plan, budget_usd: session?.budgetUsd } };
    const { sessionId } = question;
    const verdict = await this.#awaitTurn(question, signal);
    if (!verdict || verdict instanceof Error) {
      if (!verdict || !this.#failClosed) {
        const standing = this.gate.refusals.standing(question, performance.now());
        if (standing) {
          throw new BreakerOpen(standing);
        }
        return undefined;
      }
      if (plan) {
        // The gate may have held the call, and only its answer was lost.
        this.release(session, plan);
      }
      const reason = `The RunGuard gate is unavailable (${verdict.message}), and failClosed is set.`;
      throw new BreakerOpen({ decision: "refuse", session_id: sessionId, detector: "gate_unavailable", reason });
    }
    const allowedUsd = verdict.limits?.budget_usd;
    if (allowedUsd && (session?.budgetUsd ?? 0) > allowedUsd) {
      warnOnce(`a budgetUsd above the collector's $${allowedUsd} has no effect.`);
    }
    if (verdict.decision === "refuse" || verdict.decision === "wait") {
      throw new BreakerOpen(verdict);
    }
    const asker = sessionId ?? traceId ?? "";
    if (verdict.decision === "would_refuse" && !this.#observed.get(asker)) {
      this.#observed.set(asker, true);
      warn(`the collector is only observing, and would have refused: ${new BreakerOpen(verdict).message}`);
    }
    return verdict.warning;
  }
}

let client: Client | undefined;

export function currentClient(): Client {
  client ??= new Client({});
  return client;
}

export const tap = new Tap(() => currentClient().gate);

process.once("beforeExit", flush);

/** Says where the gate is, if the defaults do not. Each call replaces the whole configuration. */
export function configure(options: Options): void {
  const previous = client;
  client = new Client(options);
  void previous?.gate.close();
}

/** Posts the spans that are still waiting. Call it before `process.exit`, or at the end of a serverless request. */
export async function flush(): Promise<void> {
  await client?.gate.flush();
}

/** Runs `work`, and all that it starts, as one session. An inner session keeps the outer one's keys and budget. */
export function session<Result>(options: string | number | SessionOptions, work: () => Result): Result {
  const inner = newSession(options);
  const inside = <Value>(step: () => Value): Value => runIn(inner, step);
  const result = inside(work);
  if (!(result instanceof Promise)) {
    return carried(result, inside);
  }
  // The app's last spans end after the last question.
  const deliver = () => (inner.id === currentSession()?.id ? undefined : client?.deliver(inner, undefined));
  return result.then((value) => carried(value, inside)).finally(deliver) as Result;
}

const checksBeforeASpan = 2;
const checksWithoutSpans = new Recent<number>(10_000);

/**
 * Call it before each model call. It throws BreakerOpen, or may return a warning whose `message` is for the model.
 *
 * The session is the one named, else that of the enclosing `session`, else the active trace's.
 */
export async function check(sessionId?: string): Promise<Warning | undefined> {
  if (sessionId !== undefined && sessionId !== currentSession()?.id) {
    return runIn(newSession(sessionId), ask);
  }
  const id = currentSession()?.id;
  if (id === undefined || tap.sessionsWithSpans.get(id)) {
    return ask();
  }
  const earlier = checksWithoutSpans.get(id) ?? 0;
  if (earlier >= checksBeforeASpan) {
    warnOnce(
      "check() finds no spans of a session, so it can see neither its spend nor a runaway. " +
        "Trace the model calls with OpenTelemetry, or give the model the runguard() middleware.",
    );
  }
  const warning = await ask();
  // Checks that are under way together count as one, since none of their calls can have been made yet.
  checksWithoutSpans.set(id, earlier + 1);
  return warning;
}

async function ask(): Promise<Warning | undefined> {
  const current = currentSession();
  const active = trace.getActiveSpan();
  const traceId = active && isSpanContextValid(active.spanContext()) ? active.spanContext().traceId : undefined;
  if (!tap.attach(active?.isRecording() ? active : trace.getTracer("runguard"))) {
    warnOnce("check() found no OpenTelemetry SDK, so it posts no spans. Only what reaches the collector can trip.");
  }
  if (current) {
    tap.watchSession(current);
  }
  if (traceId) {
    tap.watchTrace(traceId);
  }
  if (!current && !traceId) {
    warnOnce("check() found neither a session nor an active span, so it asked nothing.");
    return undefined;
  }
  return currentClient().unlessGiven(await currentClient().ask(current, traceId));
}
