// What must hold for an agent, whether or not its app is traced.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { trace } from "@opentelemetry/api";
import { streamText, wrapLanguageModel } from "ai";
import { BreakerOpen, session } from "otel-runguard";
import { runguard } from "otel-runguard/ai";
import { dearPrices } from "./holds.js";
import { agent, callUsd, generate, healthy, read, scriptedModel, stream, stuck } from "./model.js";

// It is about noon there, so no period ends during a test.
const hoursPastNoon = new Date().getUTCHours() - 12;
const timezone = `Etc/GMT${hoursPastNoon < 0 ? "" : "+"}${hoursPastNoon}`;

export const settings = {
  detectors: { tool_outage: { action: "ignore" } },
  budgets: [
    { name: "monthly", by: ["customer.id"], services: ["shop"], period: "month", limit_usd: 5.5 * callUsd, timezone },
    { name: "accounts", by: ["account"], period: "month", limit_usd: 20, warn_model: true, timezone },
  ],
  pricing: dearPrices,
};

/** `deliver` has every span that is still waiting reach the collector. */
export function testAgents(collector, deliver) {
  async function assertCounted(id, modelCalls, toolCalls, usd = modelCalls * callUsd) {
    await deliver();
    const seen = await collector.session(id);
    assert.deepEqual(
      [seen.service, seen.model_calls, seen.tool_calls, seen.cost_usd.toFixed(6)],
      ["shop", modelCalls, toolCalls, usd.toFixed(6)],
    );
    return seen;
  }

  for (const run of [generate, stream]) {
    test(`${run.name}: a loop stops after 4 calls, with no session named`, async () => {
      const { model, requests } = scriptedModel(stuck);
      const refusal = await run(agent(model)).catch((error) => error);
      assert.ok(refusal instanceof BreakerOpen, refusal);
      assert.deepEqual([refusal.detector, refusal.pattern, requests.length], ["tool_storm", "repeat", 4]);
      assert.equal(refusal.costUsd.toFixed(6), (4 * callUsd).toFixed(6));
      assert.ok(refusal.cooldownRemainingSeconds > 0);
      assert.doesNotMatch(refusal.userMessage, /search|session/);
      assert.match(refusal.userMessage, /Please wait \d+ seconds, then ask in a different way\.$/);
      await assertCounted(refusal.sessionId, 4, 4);
    });

    test(`${run.name}: a healthy run of 60 calls finishes, and each counts once`, async () => {
      const id = `café & ${randomUUID()}`;
      assert.equal(await session(id, () => run(agent(scriptedModel(healthy(60)).model))), "done");
      assert.deepEqual((await assertCounted(id, 60, 59)).trips, []);
    });

    test(`${run.name}: a model call that is retried repeats no tool call`, async () => {
      const id = randomUUID();
      const replies = [stuck(), ...Array(4).fill({ status: 503 }), { text: "done" }];
      const { model } = scriptedModel((n) => replies[n - 1]);
      assert.equal(await session(id, () => run(agent(model, { maxRetries: 4 }))), "done");
      await deliver();
      const seen = await collector.session(id);
      assert.deepEqual([seen.tool_calls, seen.cost_usd.toFixed(6)], [1, (2 * callUsd).toFixed(6)]);
    });
  }

  test("polling whose result changes is no loop", async () => {
    const { model, requests } = scriptedModel((n) => (n < 7 ? stuck() : { text: "done" }));
    assert.equal(await generate(agent(model, { execute: () => ({ percent: requests.length * 10 }) })), "done");
  });

  test("a loop whose results differ only in noise is warned, and then stopped", async () => {
    const { model, requests } = scriptedModel(stuck);
    const execute = () => `No match. Request ${randomUUID()} at ${new Date().toISOString()} took ${requests.length}ms.`;
    await assert.rejects(generate(agent(model, { execute })), { detector: "no_progress", pattern: "calls" });
    const warned = requests.filter(({ messages }) => messages.at(-1).content.includes("RunGuard"));
    // Instant replies can overlap on JavaScript's clock, and then count once.
    assert.ok(requests.length >= 11 && requests.length <= 16, `${requests.length} requests`);
    assert.ok(warned.length >= 3, `${warned.length} warned`);
  });

  test("a loop without tools is stopped, and the same answer to new questions is not", async () => {
    const converse = (question) =>
      session({}, async () => {
        const { model } = scriptedModel(() => ({ text: "I am sorry, but I cannot help with that request." }));
        const messages = [];
        for (let turn = 0; turn < 20; turn++) {
          messages.push({ role: "user", content: question(turn) });
          messages.push({ role: "assistant", content: await stream(agent(model, { prompt: [...messages] })) });
        }
      });
    await assert.rejects(
      converse(() => "Please try again."),
      { detector: "no_progress", pattern: "text" },
    );
    await converse((turn) => `Can you refund order ${turn}?`);
  });

  test("a tool that keeps throwing is stopped", async () => {
    const { model, requests } = scriptedModel(stuck);
    const execute = () => Promise.reject(new Error("connection refused"));
    await assert.rejects(generate(agent(model, { execute })), { detector: "tool_storm" });
    assert.equal(requests.length, 4);
  });

  test("arguments that keep failing validation are stopped", async () => {
    const { model, requests } = scriptedModel((n) => ({ tool: "search", input: { query: n } }));
    await assert.rejects(generate(agent(model)), { detector: "validation_cascade" });
    assert.equal(requests.length, 4);
  });

  test("a session's budget covers all its runs, and no other session", async () => {
    const { model, requests } = scriptedModel(() => ({ text: randomUUID() }));
    const options = { id: randomUUID(), budgetUsd: 3.5 * callUsd };
    for (let run = 0; run < 3; run++) {
      await session(options, () => generate(agent(model)));
    }
    const refused = session(options, () => generate(agent(model)));
    await assert.rejects(refused, { detector: "budget", sessionId: options.id, cooldownRemainingSeconds: undefined });
    assert.equal(requests.length, 3);
    await session(randomUUID(), () => generate(agent(model)));
  });

  test("a customer's sessions share one budget, and a new one is refused before its first call", async () => {
    const customer = "Müller, Söhne + Co; 100%";
    const { model, requests } = scriptedModel((n) => healthy(3)(((n - 1) % 3) + 1));
    const runFor = (key) => session({ budgetKeys: { "customer.id": key } }, () => generate(agent(model)));
    await runFor(customer);
    await assert.rejects(runFor(customer), { detector: "budget", pattern: "would_exceed" });
    await deliver();
    const { budget, userMessage } = await runFor(customer).catch((error) => error);
    assert.equal(requests.length, 5);
    assert.deepEqual([budget.name, budget.spentUsd.toFixed(6)], ["monthly", (5 * callUsd).toFixed(6)]);
    assert.ok(budget.renewsAt > new Date());
    assert.match(userMessage, /^The usage limit has been reached\. It renews on \d{4}-\d\d-01 at \d\d:\d\d UTC\.$/);
    assert.equal(await runFor("another"), "done");
  });

  test("a sub-agent spends from its caller's session", async () => {
    const id = randomUUID();
    const execute = () => generate(agent(scriptedModel(healthy(2)).model));
    await session(id, () => generate(agent(scriptedModel(healthy(3)).model, { execute })));
    await assertCounted(id, 3 + 2 * 2, 2 + 2);
  });

  test("a stream stays in its session when it is read outside", async () => {
    const id = randomUUID();
    await read(session(id, () => streamText(agent(scriptedModel(healthy(4)).model))));
    await assertCounted(id, 4, 3);
  });

  for (const [name, respond] of Object.entries({
    "a generator": (body) => body(),
    "a stream": (body) => ReadableStream.from(body()),
    "a response": async (body) => new Response(ReadableStream.from(body()), { status: 201 }),
  })) {
    test(`${name} that a session returns runs in it`, async () => {
      const id = randomUUID();
      async function* body() {
        for (let part = 0; part < 2; part++) {
          yield Buffer.from(await generate(agent(scriptedModel(healthy(1)).model)));
        }
      }
      const result = await session(id, () => respond(body));
      assert.equal(`${await Array.fromAsync(result.body ?? result)}`, "done,done");
      assert.equal(result.status ?? 201, 201);
      await assertCounted(id, 2, 0);
    });
  }

  test("parallel runs stay apart, even when the provider gives every call the same id", async () => {
    const scripts = [stuck, ...Array(8).fill(healthy(6))];
    const models = scripts.map((script) => scriptedModel((n) => ({ ...script(n), id: "call_0" })));
    const outcomes = await Promise.all(models.map(({ model }) => generate(agent(model)).catch((e) => e.detector)));
    assert.deepEqual(outcomes, ["tool_storm", ...Array(8).fill("done")]);
    assert.equal(models[0].requests.length, 4);
  });

  test("strangers whose prompts show the same example of a tool call stay apart", async () => {
    const call = { toolCallId: "example", toolName: "search" };
    const example = [
      { role: "user", content: "Where is order 1?" },
      { role: "assistant", content: [{ type: "tool-call", ...call, input: { query: "order 1" } }] },
      { role: "tool", content: [{ type: "tool-result", ...call, output: { type: "text", value: "Shipped." } }] },
    ];
    const run = (script) => {
      const prompt = [...example, { role: "user", content: `Can ${randomUUID()} be refunded?` }];
      return generate(agent(scriptedModel(script).model, { prompt }));
    };
    const refusal = await run(stuck).catch((error) => error);
    assert.equal(await run(healthy(3)), "done");
    await assertCounted(refusal.sessionId, 4, 4);
  });

  test("a call is counted though the process exits as soon as it has the reply", async () => {
    const id = randomUUID();
    const app = fileURLToPath(new URL("exiting.js", import.meta.url));
    const isTraced = trace.getTracer("app").startSpan("").isRecording();
    const env = { ...process.env, RUNGUARD_ENDPOINT: collector.gate, OTLP: isTraced ? collector.otlp : "" };
    await promisify(execFile)(process.execPath, [app, id], { env });
    const { model_calls, cost_usd } = await collector.session(id);
    assert.deepEqual([model_calls, cost_usd.toFixed(6)], [2, (2 * callUsd).toFixed(6)]);
  });

  test("a model that is wrapped twice counts once", async () => {
    const id = randomUUID();
    const model = wrapLanguageModel({ model: scriptedModel(healthy(3)).model, middleware: runguard() });
    await session(id, () => generate(agent(model)));
    await assertCounted(id, 3, 2);
  });

  test("a result too large to post, or cut inside a character, still has its calls counted", async () => {
    for (const result of ["x".repeat(21 << 20), "😀".slice(0, 1)]) {
      const id = randomUUID();
      await session(id, () => generate(agent(scriptedModel(healthy(2)).model, { execute: () => result })));
      await assertCounted(id, 2, 1);
    }
  });

  test("an operator's block refuses the first call", async () => {
    const id = randomUUID();
    await collector.block(id);
    const { model, requests } = scriptedModel(stuck);
    await assert.rejects(
      session(id, () => stream(agent(model))),
      { detector: "manual" },
    );
    assert.equal(requests.length, 0);
  });
}
