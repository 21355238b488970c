// A scripted model behind the real OpenAI provider, and an agent on it.

import { randomUUID } from "node:crypto";
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, stepCountIs, streamText, tool, wrapLanguageModel } from "ai";
import { runguard } from "otel-runguard/ai";
import { z } from "zod";

const usage = { prompt_tokens: 4000, completion_tokens: 100, prompt_tokens_details: { cached_tokens: 1000 } };

/** For a provider whose `fetch` is scripted. */
export const nowhere = { apiKey: "none", baseURL: "http://127.0.0.1:9/v1" };

/** What that costs on gpt-4o. */
export const callUsd = (3000 * 2.5 + 1000 * 1.25 + 100 * 10) / 1e6;

export const stuck = () => ({ tool: "search", input: { query: "refund policy" } });
export const healthy = (calls) => (n) =>
  n < calls ? { tool: "search", input: { query: `topic ${n}` } } : { text: "done" };

/** `script(n, request)` gives the nth reply, from 1: `{text}`, `{tool, input, id}` or `{status}`. A stream opens with `words` chunks. */
export function scriptedModel(script) {
  const requests = [];
  const headers = [];
  async function respond(_, { body, headers: sent }) {
    headers.push(sent);
    const request = JSON.parse(body);
    requests.push(request);
    const { text, tool: name, input, id = randomUUID(), status, words = 0 } = await script(requests.length, request);
    if (status) {
      return Response.json({ error: { message: "busy" } }, { status, headers: { "retry-after-ms": "1" } });
    }
    const calls = name && [{ index: 0, id, type: "function", function: { name, arguments: JSON.stringify(input) } }];
    const message = { role: "assistant", content: text, tool_calls: calls };
    const head = { id: randomUUID(), created: 1, model: "gpt-4o" };
    const end = { index: 0, finish_reason: name ? "tool_calls" : "stop" };
    if (!request.stream) {
      return Response.json({ ...head, choices: [{ ...end, message }], usage });
    }
    const deltas = [...Array(words).fill({ content: "word " }), message];
    const chunks = [
      ...deltas.map((delta) => ({ choices: [{ index: 0, delta }] })),
      { choices: [{ ...end, delta: {} }], usage },
    ];
    const events = chunks.map((chunk) => `data: ${JSON.stringify({ ...head, ...chunk })}\n\n`);
    return new Response(`${events.join("")}data: [DONE]\n\n`);
  }
  const bare = createOpenAI({ ...nowhere, fetch: respond }).chat("gpt-4o");
  return { requests, headers, bare, model: wrapLanguageModel({ model: bare, middleware: runguard() }) };
}

/** The settings of an agent with one tool. Version 6 of the SDK traces only when each call asks. */
export function agent(model, { execute = ({ query }) => `about ${query}`, ...settings } = {}) {
  return {
    model,
    prompt: `Look into ticket ${randomUUID()}.`,
    tools: { search: tool({ inputSchema: z.object({ query: z.string() }), execute }) },
    stopWhen: stepCountIs(70),
    experimental_telemetry: { isEnabled: true },
    ...settings,
  };
}

export async function generate(settings) {
  return (await generateText(settings)).text;
}

export function stream(settings) {
  return read(streamText({ ...settings, onError() {} }));
}

export async function read(result) {
  for await (const part of result.fullStream) {
    if (part.type === "error") {
      throw part.error;
    }
  }
  return result.text;
}
