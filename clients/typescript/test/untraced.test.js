import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, beforeEach, test } from "node:test";
import { configure, flush, session } from "otel-runguard";
import { settings, testAgents } from "./support/agents.js";
import { testBills } from "./support/bills.js";
import { startCollector } from "./support/collector.js";
import { testHolds } from "./support/holds.js";
import { agent, generate, healthy, scriptedModel, stuck } from "./support/model.js";

const collector = await startCollector(settings);
const options = { endpoint: collector.gate, serviceName: "shop", timeoutMs: 30_000 };
beforeEach(() => configure(options));
after(collector.stop);

testAgents(collector, flush);
testBills(collector, flush);
testHolds();

test("a loop is still one run when the app rewrites its task at each step", async () => {
  const { model, requests } = scriptedModel(stuck);
  const prepareStep = ({ messages }) => ({ messages: [{ role: "user", content: randomUUID() }, ...messages.slice(1)] });
  await assert.rejects(generate(agent(model, { prepareStep })), { detector: "tool_storm" });
  assert.equal(requests.length, 4);
});

test("with includeContent off, the gate gets no prompt, argument, result or error text", async () => {
  const bodies = [];
  const watched = (url, request) => bodies.push(request.body) && fetch(url, request);
  configure({ ...options, includeContent: false, fetch: watched });
  const execute = ({ query }) => (query === "topic 1" ? "secret" : Promise.reject(new Error("secret")));
  await generate(agent(scriptedModel(healthy(3)).model, { prompt: "secret", execute }));
  await flush();
  assert.match(bodies.join(), /gen_ai\.usage\.input_tokens/);
  assert.doesNotMatch(bodies.join(), /secret|topic|done/);
});

test("a file reaches the gate only as a digest, which tells it from another", async () => {
  const bodies = [];
  configure({ ...options, fetch: (url, request) => bodies.push(request.body) && fetch(url, request) });
  for (const byte of [1, 1, 2]) {
    const content = [{ type: "file", mediaType: "image/png", data: Buffer.alloc(1 << 20, byte) }];
    await generate(agent(scriptedModel(healthy(1)).model, { prompt: [{ role: "user", content }] }));
  }
  await flush();
  const digests = bodies.join().match(/\b[0-9a-f]{64}\b/g);
  assert.deepEqual([digests.length, new Set(digests).size], [3, 2]);
  assert.ok(bodies.join().length < 20_000);
});

test("a stream that is cancelled is still a call", async () => {
  const id = randomUUID();
  const { model } = scriptedModel(healthy(1));
  const prompt = [{ role: "user", content: [{ type: "text", text: "hello" }] }];
  await (await session(id, () => model.doStream({ prompt }))).stream.cancel();
  await flush();
  assert.equal((await collector.session(id)).model_calls, 1);
});

test("the service and the session's scope come from OpenTelemetry's variables", async (t) => {
  const scoped = await startCollector({ session: { scope: ["tenant"] } });
  t.after(scoped.stop);
  t.after(() => delete process.env.OTEL_RESOURCE_ATTRIBUTES);
  const runAs = (tenant, script) => {
    process.env.OTEL_RESOURCE_ATTRIBUTES = `service.name=shop, tenant=${tenant}`;
    configure({ endpoint: scoped.gate, timeoutMs: 30_000 });
    return session("chat-1", () => generate(agent(scriptedModel(script).model))).catch((error) => error.detector);
  };
  assert.equal(await runAs("a+b", stuck), "tool_storm");
  assert.equal(await runAs("a%2Bb", healthy(1)), "tool_storm");
  assert.equal(await runAs("a%20b", healthy(1)), "done");
  await flush();
});

// Last, since the client's clock never runs backwards.
test("a call that timed out after a long wait is estimated", async (t) => {
  const id = randomUUID();
  const { model } = scriptedModel(() => {
    const later = Date.now() + 120_000;
    t.mock.method(Date, "now", () => later);
    throw new DOMException("The operation timed out.", "TimeoutError");
  });
  await assert.rejects(session(id, () => generate(agent(model, { prompt: "word ".repeat(80_000), maxRetries: 0 }))));
  // The input alone comes to $0.25.
  const { cost_usd } = await collector.session(id);
  assert.ok(cost_usd > 0.25 && cost_usd < 0.35, `${cost_usd}`);
});
