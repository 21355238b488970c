// What providers bill beyond plain tokens, through their real packages, whether or not the app is traced.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { embed, generateImage, streamText, wrapEmbeddingModel, wrapImageModel, wrapLanguageModel } from "ai";
import { session } from "otel-runguard";
import { runguard, runguardEmbeddings, runguardImages } from "otel-runguard/ai";
import { agent, generate, healthy, nowhere, scriptedModel, stream } from "./model.js";

/** A provider that gives one reply, whole or as these events. */
function answering(whole, events = []) {
  const text = events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");
  return {
    ...nowhere,
    fetch: async (_, { body }) => (JSON.parse(body).stream ? new Response(text) : Response.json(whole)),
  };
}

const tokens = { input_tokens: 100_000, output_tokens: 10_000 };

function claude(model, more) {
  const usage = { ...tokens, ...more };
  const message = { id: randomUUID(), type: "message", role: "assistant", model, content: [], stop_reason: "end_turn" };
  const { iterations, server_tool_use, ...known } = usage;
  const events = [
    { type: "message_start", message: { ...message, stop_reason: null, usage: { ...known, output_tokens: 1 } } },
    {
      type: "message_delta",
      delta: { stop_reason: "end_turn" },
      usage: { output_tokens: 10_000, iterations, server_tool_use },
    },
    { type: "message_stop" },
  ];
  return createAnthropic(answering({ ...message, usage }, events))(model);
}

function responses(more, usage) {
  const response = {
    id: randomUUID(),
    created_at: 1,
    model: "gpt-5",
    output: [],
    usage: { ...tokens, ...usage },
    ...more,
  };
  const events = [
    { type: "response.created", response: { ...response, usage: null } },
    { type: "response.completed", response },
  ];
  return createOpenAI(answering(response, events)).responses("gpt-5");
}

function chat(model, usage, server) {
  const choices = [{ index: 0, message: { content: "Hi." }, delta: { content: "Hi." }, finish_reason: "stop" }];
  const reply = { id: randomUUID(), model, choices, usage: { prompt_tokens: 100_000, completion_tokens: 0, ...usage } };
  return createOpenAI({ ...answering(reply, [reply]), ...server }).chat(model);
}

const own = { type: "message", ...tokens };
const advice = { type: "advisor_message", model: "claude-opus-5", input_tokens: 100_000, output_tokens: 2000 };
const compaction = { type: "compaction", input_tokens: 180_000, output_tokens: 3600 };
const forAnHour = { cache_creation_input_tokens: 100_000, cache_creation: { ephemeral_1h_input_tokens: 100_000 } };
const search = (type) => ({
  type: "web_search_call",
  id: randomUUID(),
  status: "completed",
  action: { type, url: "" },
});

const bills = [
  ["fast mode", 1.5, () => claude("claude-opus-5", { speed: "fast" })],
  ["an advisor", 0.7, () => claude("claude-haiku-4-5", { iterations: [own, advice] })],
  ["compaction", 1.74, () => claude("claude-opus-5", { iterations: [compaction, own] })],
  ["20 searches", 0.95, () => claude("claude-opus-5", { server_tool_use: { web_search_requests: 20 } })],
  ["a cache for an hour", 1.75, () => claude("claude-opus-5", forAnHour)],
  ["the priority tier", 0.45, () => responses({ service_tier: "priority" })],
  ["OpenAI's searches", 0.245, () => responses({ output: [search("search"), search("open_page"), search("search")] })],
  ["audio", 3.2, () => chat("gpt-audio", { prompt_tokens_details: { audio_tokens: 100_000 } })],
  ["Ollama", 0, () => chat("llama3.2", {}, { baseURL: "http://127.0.0.1:11434/v1" })],
];

/** `deliver` has every span that is still waiting reach the collector. */
export function testBills(collector, deliver) {
  async function costOf(work, id = randomUUID()) {
    await session(id, work);
    await deliver();
    return Number((await collector.session(id)).cost_usd.toFixed(6));
  }

  for (const [name, usd, bare] of bills) {
    for (const run of [generate, stream]) {
      test(`${run.name}: ${name} comes to $${usd}`, async () => {
        const model = wrapLanguageModel({ model: bare(), middleware: runguard() });
        assert.equal(await costOf(() => run(agent(model, { maxOutputTokens: 10_000 }))), usd);
      });
    }
  }

  test("a stream shows the provider's own chunks only to an app that asks", async () => {
    for (const includeRawChunks of [false, true]) {
      const parts = await Array.fromAsync(
        streamText(agent(scriptedModel(healthy(1)).model, { includeRawChunks })).fullStream,
      );
      assert.equal(
        parts.some(({ type }) => type === "raw"),
        includeRawChunks,
      );
    }
  });

  const experimental_telemetry = { isEnabled: true };
  const sideCalls = {
    "an embedding": [
      0.02,
      () => {
        const provider = createOpenAI(answering({ data: [{ embedding: [1] }], usage: { prompt_tokens: 1e6 } }));
        const model = wrapEmbeddingModel({
          model: provider.embedding("text-embedding-3-small"),
          middleware: runguardEmbeddings(),
        });
        return embed({ model, value: "cat", experimental_telemetry });
      },
    ],
    "an image": [
      0.165,
      () => {
        const provider = createOpenAI(
          answering({ data: [{ b64_json: "AAAA" }], usage: { input_tokens: 1000, output_tokens: 4000 } }),
        );
        const model = wrapImageModel({ model: provider.image("gpt-image-1"), middleware: runguardImages() });
        return generateImage({ model, prompt: "cat" });
      },
    ],
  };
  for (const [name, [usd, call]] of Object.entries(sideCalls)) {
    test(`${name} is charged once, and refused in a stopped session`, async () => {
      const id = randomUUID();
      assert.equal(await costOf(() => Promise.all([call(), call()]), id), 2 * usd);
      await collector.block(id);
      await assert.rejects(session(id, call), { detector: "manual" });
    });
  }
}
