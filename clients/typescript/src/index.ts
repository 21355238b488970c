export { check, configure, flush, type Options, session } from "./client.js";
export type { SessionOptions } from "./session.js";
export { BreakerOpen, type SpentBudget, type Warning } from "./verdict.js";
