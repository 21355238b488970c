// Finished spans that the gate has not yet acknowledged, encoded and bounded.

import { warnOnce } from "./log.js";
import { encodeSpan, type FinishedSpan, hasCost, withoutContent } from "./otlp.js";
import { sessionAttribute } from "./session.js";
import type { Question } from "./transport.js";

// As the outbox fills, it gives up content first, then the spans that cost nothing, and cost last.
const roomForContent = 32 << 20;
const roomForFreeSpans = 48 << 20;
const roomForCost = 64 << 20;

const maxParcelBytes = 8 << 20;
const maxParcelSpans = 1000;

/** Spans of one trace that go in one request. */
export interface Parcel extends Question {
  traceId: string;
  spans: string[];
  bytes: number;
  opened: number;
}

/** A parcel that has been taken keeps its room until it is forgotten, so it can always be put back. */
export class Outbox {
  #byTrace = new Map<string, Parcel[]>();
  #bytes = 0;

  get isEmpty(): boolean {
    return this.#byTrace.size === 0;
  }

  add(span: FinishedSpan): void {
    let encoded = encodeSpan(span);
    let bytes = Buffer.byteLength(encoded);
    const isCrowded = bytes <= maxParcelBytes && this.#bytes + bytes > roomForContent;
    if (isCrowded) {
      warnOnce("so many spans are waiting for the gate that new ones keep only their cost.");
    }
    if (isCrowded || bytes > maxParcelBytes) {
      encoded = withoutContent(encoded);
      bytes = Buffer.byteLength(encoded);
    }
    if (this.#bytes > roomForFreeSpans && !hasCost(span)) {
      return;
    }
    if (this.#bytes > roomForCost) {
      warnOnce(`${roomForCost >> 20} MiB of spans are waiting for the gate; more are not counted.`);
      return;
    }
    this.#bytes += bytes;
    this.put({
      traceId: span.spanContext().traceId,
      sessionId: span.attributes[sessionAttribute]?.toString(),
      resource: span.resource.attributes,
      spans: [encoded],
      bytes,
      opened: performance.now(),
    });
  }

  put(parcel: Parcel): void {
    const waiting = this.#byTrace.get(parcel.traceId) ?? [];
    const last = waiting.at(-1);
    if (last && fitTogether(last, parcel)) {
      last.spans.push(...parcel.spans);
      last.bytes += parcel.bytes;
      last.sessionId = parcel.sessionId ?? last.sessionId;
    } else {
      this.#byTrace.set(parcel.traceId, [...waiting, parcel]);
    }
  }

  /** Removes all the parcels of each trace that has a wanted one. */
  take(wanted: (parcel: Parcel) => boolean): Parcel[] {
    const taken: Parcel[] = [];
    for (const [traceId, parcels] of this.#byTrace) {
      if (parcels.some(wanted)) {
        this.#byTrace.delete(traceId);
        taken.push(...parcels);
      }
    }
    return taken;
  }

  forget(parcel: Parcel): void {
    this.#bytes -= parcel.bytes;
  }
}

function fitTogether(one: Parcel, other: Parcel): boolean {
  return one.bytes + other.bytes <= maxParcelBytes && one.spans.length + other.spans.length <= maxParcelSpans;
}
