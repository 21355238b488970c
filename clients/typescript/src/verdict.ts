// What the gate answers, and the error that a refusal becomes.

const refusalCode = "runguard_breaker_open";

/** The collector's word that a session is looping and will be stopped if it goes on, or has little money left. */
export interface Warning {
  id: string;
  detector: string;
  pattern: string;
  /** Written for the model. */
  message: string;
}

export interface SpentBudget {
  name: string;
  key: string;
  limitUsd: number;
  spentUsd: number;
  renewsAt: Date;
}

/** The gate's reply. */
export interface Verdict {
  decision: string;
  session_id?: string;
  detector?: string;
  pattern?: string;
  reason?: string;
  cost_usd?: number;
  cooldown_remaining_seconds?: number | null;
  retry_after_ms?: number;
  warning?: Warning;
  budget?: { name: string; key: string; limit_usd: number; spent_usd: number; renews_at: string };
  limits?: { budget_usd?: number };
  error?: { code?: string };
}

/** Tells the gate's own reply from any other, such as a proxy's 403. */
export function isVerdict(status: number, body: unknown): body is Verdict {
  const verdict = body as Partial<Verdict> | null | undefined;
  return status === 200
    ? typeof verdict?.decision === "string"
    : status === 403 && verdict?.decision === "refuse" && verdict.error?.code === refusalCode;
}

/** RunGuard refused a model call. */
export class BreakerOpen extends Error {
  override readonly name = "BreakerOpen";
  /** The id to give the admin API for a reset. */
  readonly sessionId: string;
  /** The detector's name, `manual` for an operator's block, or `gate_unavailable` under `failClosed`. */
  readonly detector: string;
  readonly pattern: string | undefined;
  /** One sentence for an operator. */
  readonly reason: string;
  /** For an end user. It says what will help and when, and names no tool, session or amount. */
  readonly userMessage: string;
  /** What the session has spent. */
  readonly costUsd: number | undefined;
  /** Undefined if waiting will not help. */
  readonly cooldownRemainingSeconds: number | undefined;
  /** Set when a budget for a day, a month or another period is spent, or has no room for the call. */
  readonly budget: SpentBudget | undefined;

  constructor(verdict: Verdict) {
    const { session_id: sessionId = "", detector = "", reason = "", budget } = verdict;
    // By the code, the collector knows its own refusal in a span or a tool's result.
    super(`${reason} [${refusalCode}: ${detector}, session ${JSON.stringify(sessionId)}]`);
    this.sessionId = sessionId;
    this.detector = detector;
    this.pattern = verdict.pattern;
    this.reason = reason;
    this.costUsd = verdict.cost_usd;
    this.cooldownRemainingSeconds = verdict.cooldown_remaining_seconds ?? undefined;
    this.budget = budget && {
      name: budget.name,
      key: budget.key,
      limitUsd: budget.limit_usd,
      spentUsd: budget.spent_usd,
      renewsAt: new Date(budget.renews_at),
    };
    this.userMessage = userMessageOf(this);
  }
}

const userMessages = new Map([
  ["budget", "This conversation has reached its usage limit. Please start a new one."],
  ["spend_surge", "The assistant is not taking new conversations right now."],
  ["manual", "This conversation has been paused by the service's operator."],
  ["gate_unavailable", "The assistant is unavailable right now. Please try again later."],
]);

function userMessageOf({ detector, pattern, budget, cooldownRemainingSeconds }: BreakerOpen): string {
  if (pattern === "busy") return "The assistant is busy right now. Please try again in a moment.";
  // This is null for a date that could not be read.
  const renewal = budget?.renewsAt.toJSON();
  if (renewal) {
    return `The usage limit has been reached. It renews on ${renewal.slice(0, 10)} at ${renewal.slice(11, 16)} UTC.`;
  }
  const what = userMessages.get(detector) ?? "The assistant was stopped because it was not making progress.";
  if (!cooldownRemainingSeconds) return what;
  const then = userMessages.has(detector) ? "try again" : "ask in a different way";
  return `${what} Please wait ${inWords(cooldownRemainingSeconds)}, then ${then}.`;
}

/** Rounds up, so that whoever waits that long is let in. */
function inWords(seconds: number): string {
  const [unit, size] = seconds <= 90 ? ["second", 1] : seconds <= 90 * 60 ? ["minute", 60] : ["hour", 3600];
  const count = Math.ceil(seconds / size);
  return `${count} ${unit}${count === 1 ? "" : "s"}`;
}
