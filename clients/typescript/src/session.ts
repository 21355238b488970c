// Which session the running code belongs to.

import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import type { Attributes } from "@opentelemetry/api";

export interface SessionOptions {
  /** The same id is the same session, in any process. Without one, it is the enclosing session or a new one. */
  id?: string | number;
  /** What the collector's budgets are kept by, such as `{"customer.id": "acme"}`. */
  budgetKeys?: Record<string, string | number>;
  /** Stops the session at this spend, if that is less than the collector allows. */
  budgetUsd?: number;
}

export interface Session {
  readonly id: string;
  readonly keys: Readonly<Record<string, string>>;
  readonly budgetUsd?: number;
}

export const sessionAttribute = "runguard.session.id";

// The characters that W3C baggage allows in a name.
const keyName = /^[\w!#$%&'*+.^`|~-]+$/;

const storage = new AsyncLocalStorage<Session>();

/** An inner session keeps the outer one's keys and budget. */
export function newSession(options: string | number | SessionOptions): Session {
  const given: SessionOptions = typeof options === "object" && options ? options : { id: options ?? "" };
  const { id, budgetKeys = {}, budgetUsd } = given;
  if (budgetUsd !== undefined && !(Number.isFinite(budgetUsd) && budgetUsd > 0)) {
    throw new RangeError(`budgetUsd must be a positive number, not ${budgetUsd}`);
  }
  const outer = currentSession();
  const allKeys = { ...outer?.keys };
  for (const [name, value] of Object.entries(budgetKeys)) {
    if (!keyName.test(name)) {
      throw new TypeError(`${JSON.stringify(name)} cannot name a key; use a name such as customer.id`);
    }
    allKeys[name] = requireName(`the key ${name}`, value);
  }
  const budgets = [budgetUsd, outer?.budgetUsd].filter((budget) => budget !== undefined);
  return {
    id: id === undefined ? (outer?.id ?? randomUUID()) : requireName("a session id", id),
    keys: allKeys,
    budgetUsd: budgets.length > 0 ? Math.min(...budgets) : undefined,
  };
}

export function runIn<Result>(session: Session, work: () => Result): Result {
  return storage.run(session, work);
}

// A missing value must not become "undefined", which every user would then share.
function requireName(what: string, value: unknown): string {
  if (!(typeof value === "string" ? value.trim() : Number.isFinite(value))) {
    throw new TypeError(`${what} must be a number or a string that is not empty`);
  }
  return String(value).toWellFormed();
}

export function currentSession(): Session | undefined {
  return storage.getStore();
}

/** What each span of the session carries. */
export function sessionAttributes({ id, keys, budgetUsd }: Session): Attributes {
  return { ...keys, [sessionAttribute]: id, "runguard.limit.budget_usd": budgetUsd };
}
