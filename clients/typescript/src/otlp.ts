// Spans as OTLP/JSON. OpenTelemetry's own encoder would bring three of its SDKs into an app that has none.

import type { Attributes, HrTime, SpanStatus } from "@opentelemetry/api";
import { digest } from "./messages.js";
import { encoded } from "./plan.js";

/** The part of the SDK's ReadableSpan that the gate needs. */
export interface FinishedSpan {
  name: string;
  kind: number;
  spanContext(): { traceId: string; spanId: string };
  parentSpanContext?: { spanId: string; isRemote?: boolean };
  startTime: HrTime;
  endTime: HrTime;
  attributes: Attributes;
  droppedAttributesCount?: number;
  events?: { name: string; attributes?: Attributes }[];
  status: SpanStatus;
  resource: { attributes: Attributes };
  instrumentationScope: { name: string; version?: string };
}

interface KeyValue {
  key: string;
  value: object;
}

const cost = /usage|token_count|cost$|^runguard\.(input_bytes|call\.id)/;
const content =
  /messages|prompt|completion|instructions|content|arguments|tools|toolCalls|\.(value|text|args)$|result$|response$/;
const longestLabel = 1024;
const shortestFile = 64 << 10;

/** Returns one ResourceSpans. */
export function encodeSpan(span: FinishedSpan): string {
  const { traceId, spanId } = span.spanContext();
  const { name, version } = span.instrumentationScope;
  const fields = {
    traceId,
    spanId,
    parentSpanId: span.parentSpanContext?.spanId,
    name: span.name,
    // OTLP keeps 0 for a kind that is not given.
    kind: span.kind + 1,
    startTimeUnixNano: nanoseconds(span.startTime),
    endTimeUnixNano: nanoseconds(span.endTime),
    attributes: keyValues(span.attributes),
    droppedAttributesCount: span.droppedAttributesCount,
    events: span.events?.map((event) => ({ name: event.name, attributes: keyValues(event.attributes ?? {}) })),
    status: span.status,
  };
  const resource = { attributes: keyValues(span.resource.attributes) };
  return JSON.stringify({ resource, scopeSpans: [{ scope: { name, version }, spans: [fields] }] });
}

export function hasCost({ attributes }: FinishedSpan): boolean {
  return Object.entries(attributes).some(([key, value]) => value !== undefined && cost.test(key));
}

/** Keeps what a span cost and whose it is. Arguments go with results, or a poll would look like a loop. */
export function withoutContent(encodedSpan: string): string {
  const whole = JSON.parse(encodedSpan);
  const span: { attributes: KeyValue[]; events?: object[]; status: SpanStatus } = whole.scopeSpans[0].spans[0];
  span.attributes = span.attributes.filter(
    ({ key, value }) => cost.test(key) || !(content.test(key) || JSON.stringify(value).length > longestLabel),
  );
  span.events = undefined;
  span.status.message = span.status.message?.slice(0, longestLabel);
  return JSON.stringify(whole);
}

/** The gate takes the service and the session's scope from the first resource. */
export function encodeRequest(resource: Attributes, spans: string[]): string {
  const first = JSON.stringify({ resource: { attributes: keyValues(resource) } });
  return `{"resourceSpans":[${[first, ...spans].join(",")}]}`;
}

function nanoseconds([seconds, nanos]: HrTime): string {
  return String(BigInt(seconds) * 1_000_000_000n + BigInt(Math.round(nanos)));
}

function keyValues(attributes: Attributes): KeyValue[] {
  return Object.entries(attributes).flatMap(([key, value]) => (value == null ? [] : { key, value: anyValue(value) }));
}

/** The collector only compares the files in a JSON text, so a digest does as well as their megabytes. */
function withoutFiles(text: string): string {
  let [short, done] = ["", 0];
  // Any file spans one of these places, so a long history of small messages is hardly read.
  for (let at = shortestFile - 1; at < text.length; at = done + shortestFile) {
    const start = text.lastIndexOf('"', at - 1) + 1;
    const quote = text.indexOf('"', at);
    const end = quote < 0 ? text.length : quote;
    short += text.slice(done, start) + fileDigest(text.slice(start, end));
    done = end;
  }
  return short + text.slice(done);
}

function fileDigest(quoted: string): string {
  if (quoted.length < shortestFile || !encoded.test(quoted) || quoted.includes(" ")) {
    return quoted;
  }
  // In JSON within JSON, the closing quote is escaped.
  const end = quoted.indexOf("\\");
  return end < 0 ? digest(quoted) : digest(quoted.slice(0, end)) + quoted.slice(end);
}

function anyValue(value: unknown): object {
  switch (typeof value) {
    case "string":
      return { stringValue: withoutFiles(value) };
    case "boolean":
      return { boolValue: value };
    case "number":
      return Number.isSafeInteger(value) ? { intValue: value } : Number.isFinite(value) ? { doubleValue: value } : {};
    default:
      if (Array.isArray(value)) {
        return { arrayValue: { values: value.map(anyValue) } };
      }
      return value && !ArrayBuffer.isView(value) ? { kvlistValue: { values: keyValues(value as Attributes) } } : {};
  }
}
