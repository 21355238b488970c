// The process's one configuration, and what is done with a verdict.

import { type Attributes, isSpanContextValid, trace } from "@opentelemetry/api";
import { carried } from "./carry.js";
import { Gate } from "./gate.js";
import { warn, warnOnce } from "./log.js";
import { Recent } from "./recent.js";
import { activeResource, resourceFromEnvironment } from "./resource.js";
import { currentSession, newSession, runIn, type Session, type SessionOptions } from "./session.js";
import { Tap } from "./tap.js";
import { type Question, Transport } from "./transport.js";
import { BreakerOpen, type Warning } from "./verdict.js";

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

class Client {
  readonly gate: Gate;
  readonly includeContent: boolean;
  readonly #failClosed: boolean;
  readonly #resource: Attributes;
  readonly #observed = new Recent<true>(10_000);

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

  /** Throws BreakerOpen unless a model call may go ahead. */
  async ask(session: Session | undefined, traceId: string | undefined): Promise<Warning | undefined> {
    const question = this.#question(session, traceId);
    const { sessionId } = question;
    const verdict = this.gate.isDown && !this.#failClosed ? undefined : await this.gate.ask(question);
    if (!verdict || verdict instanceof Error) {
      if (!verdict || !this.#failClosed) {
        const standing = this.gate.refusals.standing(question, performance.now());
        if (standing) {
          throw new BreakerOpen(standing);
        }
        return undefined;
      }
      const reason = `The RunGuard gate is unavailable (${verdict.message}), and failClosed is set.`;
      throw new BreakerOpen({ decision: "refuse", session_id: sessionId, detector: "gate_unavailable", reason });
    }
    const allowedUsd = verdict.limits?.budget_usd;
    if (allowedUsd && (session?.budgetUsd ?? 0) > allowedUsd) {
      warnOnce(`a budgetUsd above the collector's $${allowedUsd} has no effect.`);
    }
    if (verdict.decision === "refuse") {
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
  return currentClient().ask(current, traceId);
}
