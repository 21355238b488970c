import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, test } from "node:test";
import { context, trace } from "@opentelemetry/api";
import { check, configure, flush, session } from "otel-runguard";
import { settings, testAgents } from "./support/agents.js";
import { testBills } from "./support/bills.js";
import { startCollector } from "./support/collector.js";
import { testHolds } from "./support/holds.js";
import { agent, callUsd, generate, healthy, scriptedModel, stuck } from "./support/model.js";
import { startTracing } from "./support/tracing.js";

const collector = await startCollector(settings);
const ended = [];
const provider = await startTracing(collector.otlp, (span) => ended.push(span));
const tracer = trace.getTracer("shop");
configure({ endpoint: collector.gate, timeoutMs: 30_000 });
after(() => provider.shutdown().finally(collector.stop));

// The app's exporter cannot send the spans that are too large for the receiver.
const deliver = () => flush().then(() => provider.forceFlush().catch(() => {}));
// First, since later tests hide things on purpose.
test("a traced run leaves no blind spot", async () => {
  await session({}, () => generate(agent(scriptedModel(healthy(5)).model)));
  await deliver();
  assert.deepEqual(await collector.blindSpots(), []);
});

testAgents(collector, deliver);
testBills(collector, deliver);
testHolds();

test("the app exports the spans that the gate has had, marked, and they count once", async () => {
  const id = randomUUID();
  await session({ id, budgetKeys: { team: "red" } }, () => generate(agent(scriptedModel(healthy(5)).model)));
  await flush();
  const posted = await collector.session(id);
  await provider.forceFlush();
  const exported = await collector.session(id);
  assert.deepEqual([posted.model_calls, exported.model_calls, exported.cost_usd], [5, 5, posted.cost_usd]);

  const spans = ended.filter(({ attributes }) => attributes["runguard.session.id"] === id);
  assert.ok(spans.length >= 1 + 5 + 4);
  assert.ok(spans.every(({ attributes }) => attributes["runguard.gated"] && attributes.team === "red"));
});

test("an agent that calls itself is stopped for recursion", async () => {
  const id = randomUUID();
  const descend = (depth) => {
    const execute = () => (depth < 6 ? descend(depth + 1) : "the bottom");
    return generate(agent(scriptedModel(healthy(2)).model, { execute }));
  };
  await session(id, () => descend(1)).catch(() => {});
  await flush();
  await assert.rejects(check(id), { detector: "recursion" });
});

test("an app that traces its requests, but not the AI SDK, is stopped as soon", async () => {
  const { model, requests } = scriptedModel(stuck);
  const untraced = agent(model, { experimental_telemetry: { isEnabled: false } });
  const refusal = await tracer.startActiveSpan("GET /chat", (span) =>
    generate(untraced)
      .catch((error) => error)
      .finally(() => span.end()),
  );
  await deliver();
  const seen = await collector.session(refusal.sessionId);
  assert.deepEqual([requests.length, seen.model_calls, seen.service], [4, 4, "shop"]);
});

test("a run that is sampled out is stopped as soon", async () => {
  const { model, requests } = scriptedModel(stuck);
  const caller = { traceId: "a".repeat(32), spanId: "b".repeat(16), traceFlags: 0, isRemote: true };
  const run = context.with(trace.setSpanContext(context.active(), caller), () => generate(agent(model)));
  await assert.rejects(run, { detector: "tool_storm" });
  assert.equal(requests.length, 4);
});

test("check() stops a hand-written loop by its spans, without waiting for an export", async () => {
  const attributes = {
    "gen_ai.operation.name": "chat",
    "gen_ai.request.model": "gpt-4o",
    "gen_ai.usage.cost": callUsd,
    "gen_ai.usage.input_tokens": 1,
  };
  let calls = 0;
  const loop = session({ budgetUsd: 2.5 * callUsd }, async () => {
    for (; calls < 20; calls++) {
      await check();
      tracer.startSpan("chat", { attributes }).end();
    }
  });
  await assert.rejects(loop, { detector: "budget" });
  assert.equal(calls, 3);
});

test("a large file in a span reaches the gate only as a digest, which tells it from another", async (t) => {
  const bodies = [];
  const options = { endpoint: collector.gate, timeoutMs: 30_000 };
  configure({ ...options, fetch: (url, request) => bodies.push(request.body) && fetch(url, request) });
  t.after(() => configure(options));
  const screenshots = async (byteOf) => {
    let taken = 0;
    const execute = () => ({ png: Buffer.alloc(7 << 20, byteOf(taken++)).toString("base64") });
    const { model, requests } = scriptedModel((n) => (n < 6 ? stuck() : { text: "done" }));
    await session({}, () => generate(agent(model, { execute }))).catch(() => {});
    await deliver();
    return requests.length;
  };
  assert.deepEqual([await screenshots(() => 1), await screenshots((n) => n)], [4, 6]);
  assert.ok(bodies.join().length < 1 << 20);
});
