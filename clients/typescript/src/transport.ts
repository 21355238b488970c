// One HTTP exchange with the gate.

import { type Attributes, context, createContextKey, ROOT_CONTEXT } from "@opentelemetry/api";
import { encodeRequest } from "./otlp.js";
import type { Plan } from "./plan.js";
import { isVerdict, type Verdict } from "./verdict.js";

/** Whose verdict is wanted. */
export interface Question {
  sessionId: string | undefined;
  traceId: string | undefined;
  keys?: Readonly<Record<string, string>>;
  resource: Attributes;
  /** The call that is about to be made. Once that is allowed, a span must tell the gate of its end. */
  plan?: Plan & { budget_usd: number | undefined };
}

/** The gate will never accept this request's body. */
export class SpansRejected extends Error {}

/** The gate wants a credential that it was not given. */
export class Unauthorized extends Error {}

export function baggageOf({ resource, keys }: Question): [string, string][] {
  return Object.entries({ "service.name": String(resource["service.name"] ?? ""), ...keys });
}

// An app that traces its HTTP calls must get no spans for these, and add no headers to them.
const untraced = ROOT_CONTEXT.setValue(createContextKey("OpenTelemetry SDK Context Key SUPPRESS_TRACING"), true);

export class Transport {
  readonly url: string;
  readonly #headers: Headers;
  readonly #fetch: typeof fetch;

  constructor(endpoint: string, headers: Record<string, string>, send: typeof fetch) {
    const url = URL.parse(endpoint);
    if (!url || !["http:", "https:"].includes(url.protocol) || url.username || url.password || url.search) {
      throw new TypeError("endpoint must look like http://localhost:4390; a token belongs in RUNGUARD_TOKEN");
    }
    this.url = `${url.origin}${url.pathname.replace(/(\/v1\/gate)?\/*$/, "")}/v1/gate`;
    try {
      this.#headers = new Headers(headers);
      const token = process.env.RUNGUARD_TOKEN?.trim();
      if (token && !this.#headers.has("authorization")) {
        this.#headers.set("authorization", `Bearer ${token}`);
      }
    } catch {
      // The message would quote the header, which is often a secret.
      throw new TypeError("RUNGUARD_TOKEN or one of the headers cannot be sent as it is");
    }
    this.#headers.set("content-type", "application/json");
    this.#fetch = send;
  }

  async post(question: Question, spans: string[], signal: AbortSignal): Promise<Verdict> {
    const { sessionId, traceId, resource, plan } = question;
    const headers = new Headers(this.#headers);
    const members = baggageOf(question).map(([name, value]) => `${name}=${encodeURIComponent(value)}`);
    headers.set("baggage", members.join(","));
    if (traceId) {
      // The gate reads only the trace id.
      headers.set("traceparent", `00-${traceId}-0000000000000001-01`);
    }
    const given = Object.entries({ session: sessionId, ...plan }).filter(([, value]) => value);
    const parameters = new URLSearchParams(given.map(([name, value]): [string, string] => [name, String(value)]));
    const url = given.length > 0 ? `${this.url}?${parameters}` : this.url;
    const body = encodeRequest(resource, spans);
    const send = this.#fetch;
    const response = await context.with(untraced, () =>
      send(url, { method: "POST", headers, body, signal, redirect: "manual" }),
    );
    const answer: unknown = await response.json().catch(() => signal.throwIfAborted());
    if (response.status === 401) {
      throw new Unauthorized(
        `it answered 401 to ${headers.has("authorization") ? "the" : "a request without a"} token`,
      );
    }
    if (response.status === 400 || response.status === 413) {
      throw new SpansRejected(`it answered ${response.status}`);
    }
    if (!isVerdict(response.status, answer)) {
      throw new Error(`it answered ${response.status} without a verdict`);
    }
    return answer;
  }
}
