// Delivers spans and questions to the gate, and stays out of the way while it is down.

import { once } from "node:events";
import { performance } from "node:perf_hooks";
import { shout, warn, warnOnce } from "./log.js";
import { type FinishedSpan, withoutContent } from "./otlp.js";
import { Outbox, type Parcel } from "./outbox.js";
import { Refusals } from "./refusals.js";
import { type Question, SpansRejected, type Transport, Unauthorized } from "./transport.js";
import { Turnstile } from "./turnstile.js";
import type { Verdict } from "./verdict.js";

// Spans that no model call has taken along after this long are posted in the background.
const sweepMs = 500;
const maxRetryMs = 10_000;
const shoutMs = 60_000;
// A large parcel must get through some time, or it would hold up the others for ever.
const backgroundTimeoutMs = 5000;
const postsAtOnce = 16;
// More would only make each other time out.
const questionsAtOnce = 32;
// Starting a large fan-out keeps the event loop from reading answers. That excuses the gate for so long.
const busyShare = 0.5;
const busyExcuseMs = 3000;

export class Gate {
  readonly refusals = new Refusals();
  readonly #transport: Transport;
  readonly #timeoutMs: number;
  readonly #outageMeans: string;
  readonly #outbox = new Outbox();
  readonly #posting = new Map<Parcel, Promise<unknown>>();
  readonly #asking = new Turnstile(questionsAtOnce);
  #isDown = false;
  /** When a request first timed out since the last answer. */
  #silentSince: number | undefined;
  #outageReported = false;
  #lastAnswer = -Infinity;
  #lastShout = -Infinity;
  #retryMs = sweepMs;
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  /** `outageMeans` tells the log's reader what model calls are while the gate is down. */
  constructor(transport: Transport, timeoutMs: number, outageMeans: string) {
    this.#transport = transport;
    this.#timeoutMs = timeoutMs;
    this.#outageMeans = outageMeans;
  }

  get isDown(): boolean {
    return this.#isDown;
  }

  add(span: FinishedSpan): void {
    try {
      this.#outbox.add(span);
    } catch {
      // This runs inside the app's own span.end().
      warnOnce("a span cannot be encoded, and is not counted.");
    }
    this.#schedule();
  }

  /** Posts a trace's spans in the background now. */
  hurry(traceId: string): void {
    if (!this.#isDown) {
      void this.#post((parcel) => parcel.traceId === traceId, backgroundTimeoutMs);
    }
  }

  /** Posts the waiting spans of the session and trace, and asks. The timeout starts when it is this question's turn. */
  ask(question: Question): Promise<Verdict | Error> {
    const wasDown = this.#isDown;
    return this.#asking.pass(async () =>
      this.#isDown && !wasDown ? new Error("it failed while this call was waiting") : this.#ask(question),
    );
  }

  async #ask(question: Question): Promise<Verdict | Error> {
    const isOwn = ownedBy(question);
    const signal = AbortSignal.timeout(this.#timeoutMs);
    // Any session's spend may count under the same budget keys.
    const hasKeys = Object.keys(question.keys ?? {}).length > 0;
    await this.#posted((parcel) => hasKeys || isOwn(parcel), signal);
    const outcome = await this.#exchange(this.#outbox.take(isOwn), question, signal);
    if (!(outcome instanceof Error)) {
      // Only an answer that an agent got ends an outage, so a gate that is just too slow is reported once.
      this.#outageReported = false;
      this.#retryMs = sweepMs;
    }
    return outcome;
  }

  /** Waits until the spans of the session and trace are posted. A worker may be ended as soon as its job is done. */
  async deliver(question: Question): Promise<void> {
    if (this.#isDown) {
      return;
    }
    const isOwn = ownedBy(question);
    const signal = AbortSignal.timeout(this.#timeoutMs);
    const parcels = this.#outbox.take(isOwn);
    if (parcels.length > 0) {
      await this.#exchange(parcels, question, signal);
    }
    await this.#posted(isOwn, signal);
  }

  async #posted(wanted: (parcel: Parcel) => boolean, signal: AbortSignal): Promise<void> {
    const posts = [...this.#posting].filter(([parcel]) => wanted(parcel)).map(([, post]) => post);
    if (posts.length > 0 && !signal.aborted) {
      await Promise.race([Promise.all(posts), once(signal, "abort")]);
    }
  }

  /** Posts the waiting spans, and gives up at the first failure. */
  async flush(): Promise<void> {
    await this.#post(() => true, 0);
    await Promise.all(this.#posting.values());
  }

  /** Ends the background work, after a last flush. */
  close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#timer);
    return this.flush();
  }

  async #post(wanted: (parcel: Parcel) => boolean, leastTimeoutMs: number): Promise<void> {
    const parcels = this.#outbox.take(wanted);
    while (parcels.length > 0) {
      const signal = AbortSignal.timeout(Math.max(leastTimeoutMs, this.#timeoutMs));
      const posts = parcels.splice(0, postsAtOnce).map((parcel) => {
        const post = this.#exchange([parcel], parcel, signal).finally(() => this.#posting.delete(parcel));
        this.#posting.set(parcel, post);
        return post;
      });
      if ((await Promise.all(posts)).some((outcome) => outcome instanceof Error)) {
        this.#putBack(parcels);
        return;
      }
    }
  }

  // Posting again is safe, since the gate ignores spans that it has seen.
  #putBack(parcels: Parcel[]): void {
    for (const parcel of parcels) {
      this.#outbox.put(parcel);
    }
  }

  async #exchange(parcels: Parcel[], question: Question, signal: AbortSignal): Promise<Verdict | Error> {
    const asked = performance.now();
    const loop = performance.eventLoopUtilization();
    try {
      let verdict: Verdict | undefined;
      for (let parcel = parcels[0]; parcel; parcel = parcels[0]) {
        // Behind a load balancer, the trace decides which collector gets a request.
        const isLast = parcels.length === 1 && parcel.traceId === question.traceId;
        const answer = await this.#postSpans(isLast ? question : parcel, parcel.spans, signal);
        verdict = isLast ? answer : undefined;
        this.#outbox.forget(parcel);
        parcels.shift();
      }
      verdict ??= await this.#transport.post(question, [], signal);
      this.#lastAnswer = performance.now();
      this.refusals.note(question, verdict, asked, this.#lastAnswer);
      this.#isDown = false;
      this.#silentSince = undefined;
      return verdict;
    } catch (error) {
      this.#putBack(parcels);
      const failure = new Error(signal.aborted ? `no answer within ${this.#timeoutMs} ms` : describe(error));
      const wasBusy = performance.eventLoopUtilization(loop).utilization > busyShare;
      this.#failed(failure, signal.aborted && this.#isOnlySlow(wasBusy), error instanceof Unauthorized);
      return failure;
    }
  }

  async #postSpans(question: Question, spans: string[], signal: AbortSignal): Promise<Verdict | undefined> {
    for (const shape of [(span: string) => span, withoutContent]) {
      try {
        return await this.#transport.post(question, spans.map(shape), signal);
      } catch (error) {
        if (!(error instanceof SpansRejected)) {
          throw error;
        }
        warnOnce(`the gate rejected some spans (${error.message}); they go again without content.`);
      }
    }
    warnOnce("the gate takes some spans not even without content, so they are not counted.");
    return undefined;
  }

  #isOnlySlow(wasBusy: boolean): boolean {
    const now = performance.now();
    this.#silentSince ??= now;
    return now - this.#lastAnswer < this.#timeoutMs || (wasBusy && now - this.#silentSince < busyExcuseMs);
  }

  #failed(failure: Error, isOnlySlow: boolean, isUnauthorized: boolean): void {
    const { url } = this.#transport;
    this.#isDown ||= !isOnlySlow;
    if (isOnlySlow) {
      warnOnce(`the gate is answering, but too slowly for some calls (${failure.message}).`);
    } else if (isUnauthorized) {
      // No outage that will pass, so one line at start-up is not enough.
      if (performance.now() - this.#lastShout >= shoutMs) {
        this.#lastShout = performance.now();
        shout(
          `the gate at ${url} does not let this process in (${failure.message}). ` +
            `ALL MODEL CALLS ARE ${this.#outageMeans.toUpperCase()}. Set RUNGUARD_TOKEN to the gate's token.`,
        );
      }
    } else if (!this.#outageReported) {
      this.#outageReported = true;
      warn(
        `the gate at ${url} is unavailable (${failure.message}). Model calls are ${this.#outageMeans} until it ` +
          "answers. Start a collector with `make run`, or set RUNGUARD_ENDPOINT.",
      );
    }
    this.#schedule();
  }

  #schedule(): void {
    if (!this.#closed) {
      this.#timer ??= setTimeout(() => this.#sweep(), this.#isDown ? this.#retryMs : sweepMs).unref();
    }
  }

  async #sweep(): Promise<void> {
    if (this.#isDown) {
      this.#retryMs = Math.min(2 * this.#retryMs, maxRetryMs);
      await this.#exchange(
        [],
        { sessionId: undefined, traceId: undefined, resource: {} },
        AbortSignal.timeout(this.#timeoutMs),
      );
    }
    if (!this.#isDown) {
      const latest = performance.now() - sweepMs;
      await this.#post((parcel) => parcel.opened <= latest, backgroundTimeoutMs);
    }
    this.#timer = undefined;
    if (this.#isDown || !this.#outbox.isEmpty) {
      this.#schedule();
    }
  }
}

function ownedBy({ sessionId, traceId }: Question): (parcel: Parcel) => boolean {
  return (parcel) => parcel.traceId === traceId || (!!sessionId && parcel.sessionId === sessionId);
}

/** fetch keeps what went wrong in the cause. */
function describe(error: unknown): string {
  const { cause, message } = Object(error) as { cause?: { code?: string; message?: string }; message?: string };
  return cause?.code ?? cause?.message ?? message ?? String(error);
}
