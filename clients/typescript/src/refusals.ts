// The refusals that the gate has given, so that each holds for its cooldown while the gate gives no answer.

import { unescape as decode } from "node:querystring";
import { Recent } from "./recent.js";
import { baggageOf, type Question } from "./transport.js";
import type { Verdict } from "./verdict.js";

interface Held {
  verdict: Verdict;
  learnt: number;
  until: number;
  /** It holds for calls of at least this many bytes. */
  size: number;
}

/** Times are by `performance.now`. */
export class Refusals {
  readonly #held = new Recent<Held>(10_000);

  note(question: Question, verdict: Verdict, asked: number, now: number): void {
    if (verdict.decision === "wait") {
      return;
    }
    const [asker, payer] = keysOf(question);
    if (verdict.decision !== "refuse") {
      for (const key of [asker, payer]) {
        // An answer that was overtaken by a parallel call's refusal does not lift it.
        const held = this.#held.get(key);
        if (held && held.learnt <= asked && sizeOf(question) >= held.size) {
          this.#held.delete(key);
        }
      }
      return;
    }
    const seconds = verdict.cooldown_remaining_seconds ?? Infinity;
    const held = { verdict, learnt: now, size: verdict.pattern === "would_exceed" ? sizeOf(question) : 0 };
    this.#held.set(asker, { ...held, until: now + 1000 * seconds });
    if (verdict.budget && namesKey(question, verdict.budget.key)) {
      this.#held.set(payer, { ...held, until: now + Date.parse(verdict.budget.renews_at) - Date.now() });
    }
  }

  standing(question: Question, now: number): Verdict | undefined {
    const held = keysOf(question)
      .map((key) => this.#held.get(key))
      .find((held) => held && now < held.until && sizeOf(question) >= held.size);
    return (
      held && {
        ...held.verdict,
        session_id: question.sessionId ?? held.verdict.session_id,
        cooldown_remaining_seconds: held.until === Infinity ? null : Math.ceil((held.until - now) / 1000),
      }
    );
  }
}

function sizeOf({ plan }: Question): number {
  return plan?.input_bytes ?? 0;
}

/** Who asks, and what a new session has in common with one whose period budget is spent. */
function keysOf(question: Question): [string, string] {
  return [`asker ${question.sessionId ?? question.traceId}`, `payer ${JSON.stringify(baggageOf(question).sort())}`];
}

/** A budget can also be kept by an attribute that only the spans have, which tells nothing of other sessions. */
function namesKey(question: Question, key = ""): boolean {
  const values = baggageOf(question).map(([, value]) => value);
  return key.split("/").every((value) => !value || values.includes(decode(value)));
}
