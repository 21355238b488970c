// A script that flushes nothing. Its session is given no promise to wait for, so that delivers nothing either.

import { trace } from "@opentelemetry/api";
import { configure, session } from "otel-runguard";
import { agent, generate, healthy, scriptedModel } from "./model.js";
import { startTracing } from "./tracing.js";

if (process.env.OTLP) {
  await startTracing(process.env.OTLP);
}
configure({ timeoutMs: 30_000 });
await trace.getTracer("app").startActiveSpan("job", async (job) => {
  await Promise.all(session(process.argv[2], () => [generate(agent(scriptedModel(healthy(2)).model))]));
  job.end();
});
process.exit();
