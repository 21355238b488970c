// A limit holds under parallel calls and refuses none that fits, whether or not the app is traced.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, streamText, wrapLanguageModel } from "ai";
import { session } from "otel-runguard";
import { runguard } from "otel-runguard/ai";
import { nowhere } from "./model.js";

/** A word of the prompt is one token, and costs $0.0005. */
export const dearPrices = { models: { dear: { input: 500, output: 100 } } };

/** One account's calls to a scripted provider, each in a session of its own. */
class Shop {
  status = 200;
  ms = 0;
  requests = [];
  #keys = { account: randomUUID() };
  #model = wrapLanguageModel({
    model: createOpenAI({ ...nowhere, fetch: (_, request) => this.#answer(request) }).chat("dear"),
    middleware: runguard(),
  });

  async #answer({ body, signal }) {
    const { messages, stream } = JSON.parse(body);
    this.requests.push(messages);
    await sleep(this.ms);
    if (this.status !== 200) {
      return Response.json({ error: { message: "busy" } }, { status: this.status, headers: { "retry-after-ms": "1" } });
    }
    const message = { role: "assistant", content: "Yes." };
    const usage = { prompt_tokens: messages[0].content.length / 4, completion_tokens: 1 };
    const reply = { id: randomUUID(), created: 1, model: "dear" };
    if (!stream) {
      return Response.json({ ...reply, usage, choices: [{ index: 0, finish_reason: "stop", message }] });
    }
    const first = `data: ${JSON.stringify({ ...reply, choices: [{ index: 0, delta: message }] })}\n\n`;
    const start = (controller) => {
      controller.enqueue(Buffer.from(first.repeat(100)));
      signal.addEventListener("abort", () => controller.error(signal.reason));
    };
    return new Response(new ReadableStream({ start }));
  }

  call(usd, { id = randomUUID(), run = generateText, ...more } = {}) {
    const settings = { model: this.#model, prompt: "the ".repeat(usd * 2000), maxOutputTokens: 1, maxRetries: 0 };
    return session({ id, budgetKeys: this.#keys }, () =>
      run({ ...settings, experimental_telemetry: { isEnabled: true }, ...more }),
    );
  }

  /** How many calls had each outcome. */
  async spend(usd, { calls = 1, atOnce = 1, ...more } = {}) {
    const counts = {};
    const inTurn = async () => {
      for (let n = 0; n < calls / atOnce; n++) {
        const outcome = await this.call(usd, more).then(
          () => "made",
          (error) => error.pattern ?? error.statusCode ?? error.lastError?.statusCode ?? error.name,
        );
        counts[outcome] = (counts[outcome] ?? 0) + 1;
      }
    };
    await Promise.all(Array.from({ length: atOnce }, inTurn));
    return counts;
  }
}

export function testHolds() {
  test("a limit holds under parallel calls", async () => {
    const shop = Object.assign(new Shop(), { ms: 1000 });
    assert.deepEqual(await shop.spend(0.5, { calls: 200, atOnce: 200 }), { made: 39, would_exceed: 161 });
  });

  test("a call that cannot fit is refused, and a smaller one passes", async () => {
    const shop = new Shop();
    assert.deepEqual(await shop.spend(1, { calls: 19 }), { made: 19 });
    await assert.rejects(shop.call(15), /would not fit: it is estimated at \$1[45]\.\d\d, and \$1\.00 is left/);
    assert.deepEqual(await shop.spend(0.1), { made: 1 });
  });

  test("no call that fits is refused", async () => {
    const shop = Object.assign(new Shop(), { ms: 500 });
    assert.deepEqual(await shop.spend(0.01, { calls: 50, atOnce: 50, maxOutputTokens: 100_000 }), { made: 50 });
  });

  test("a limit is not used up by failed calls, or by the SDK's retries", async () => {
    const shop = Object.assign(new Shop(), { status: 429 });
    assert.deepEqual(await shop.spend(0.5, { calls: 100, atOnce: 10 }), { 429: 100 });
    assert.deepEqual(await shop.spend(4, { maxRetries: 2 }), { 429: 1 });
    shop.status = 200;
    assert.deepEqual(await shop.spend(0.5, { calls: 38 }), { made: 38 });
  });

  test("a stream that is aborted, and read no further, frees its hold", async () => {
    const shop = new Shop();
    const abort = new AbortController();
    const { textStream } = shop.call(4.5, { run: streamText, abortSignal: abort.signal, onError() {} });
    await textStream.getReader().read();
    abort.abort();
    // It may be charged $4.50. With its hold, a fourth of these would wait for ever, or a third if it is charged.
    const { made, would_exceed: refused = 0 } = await shop.spend(4.5, { calls: 4 });
    assert.ok(made >= 3 && made + refused === 4);
  });

  test("a caller that waits can be aborted", async () => {
    const shop = Object.assign(new Shop(), { ms: 1000 });
    const id = randomUUID();
    const first = shop.call(3, { id });
    while (shop.requests.length === 0) {
      await sleep(5);
    }
    assert.deepEqual(await shop.spend(3, { id, abortSignal: AbortSignal.timeout(100) }), { TimeoutError: 1 });
    await first;
  });

  test("the model is told once that its money is nearly gone", async () => {
    const shop = new Shop();
    await shop.spend(4, { calls: 4 });
    await shop.spend(0.1, { calls: 2, id: randomUUID() });
    assert.deepEqual(
      shop.requests.slice(3).map((messages) => messages.at(-1).content.includes("nearly gone")),
      [false, true, false],
    );
  });
}
