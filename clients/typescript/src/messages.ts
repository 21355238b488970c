// The AI SDK's messages in the layout of OpenTelemetry's GenAI conventions.

import { createHash } from "node:crypto";
import type { LanguageModelMiddleware } from "ai";

type WrapGenerate = NonNullable<LanguageModelMiddleware["wrapGenerate"]>;
type WrapStream = NonNullable<LanguageModelMiddleware["wrapStream"]>;

export type Model = Parameters<WrapGenerate>[0]["model"];
export type Params = Parameters<WrapGenerate>[0]["params"];
export type Prompt = Params["prompt"];
export type Generated = Awaited<ReturnType<WrapGenerate>>;
export type StreamPart = Awaited<ReturnType<WrapStream>>["stream"] extends ReadableStream<infer Part> ? Part : never;

/** As much of a model's reply as has arrived. */
export type Reply = Pick<Generated, "content"> & Partial<Generated> & { error?: unknown };

type Part = Exclude<Prompt[number]["content"], string>[number] | Generated["content"][number];
type ToolOutput = Extract<Part, { output: unknown }>["output"];

/** A tool call that the newest messages answer. */
export interface AnsweredCall {
  id: string;
  name: string;
  input: unknown;
  result: string;
  failed: boolean;
}

/** Returns the model's last reply and all that follows it. */
export function sinceLastReply(prompt: Prompt): Prompt {
  const reply = prompt.findLastIndex((message) => message.role === "assistant");
  return prompt.slice(Math.max(reply, 0));
}

export function answeredCalls(prompt: Prompt): AnsweredCall[] {
  const [reply, ...news] = sinceLastReply(prompt);
  const calls = reply?.role === "assistant" ? reply.content.filter((part) => part.type === "tool-call") : [];
  const parts = news.flatMap((message) => (message.role === "tool" ? message.content : []));
  return parts
    .filter((part) => part.type === "tool-result")
    .map(({ toolCallId: id, toolName: name, output }) => ({
      id,
      name,
      input: calls.find((call) => call.toolCallId === id)?.input,
      result: resultText(output),
      failed: output.type.startsWith("error-"),
    }));
}

export function inputMessages(prompt: Prompt): string {
  return JSON.stringify(
    prompt.map(({ role, content }) => ({
      role,
      parts: typeof content === "string" ? [{ type: "text", content }] : content.map(conventionalPart),
    })),
  );
}

export function outputMessages(content: Generated["content"], finishReason: string | undefined): string {
  return JSON.stringify([{ role: "assistant", parts: content.map(conventionalPart), finish_reason: finishReason }]);
}

function conventionalPart(part: Part): object {
  switch (part.type) {
    case "text":
    case "reasoning":
      return { type: part.type, content: part.text };
    case "tool-call":
      return { type: "tool_call", id: part.toolCallId, name: part.toolName, arguments: part.input };
    case "tool-result": {
      const response = "output" in part ? resultText(part.output) : part.result;
      return { type: "tool_call_response", id: part.toolCallId, name: part.toolName, response };
    }
    default:
      // The collector only compares files, so a digest does as well as their bytes.
      return { type: "blob", content: digest(part) };
  }
}

function resultText(output: ToolOutput): string {
  if (output.type === "content") {
    return output.value.map((part) => (part.type === "text" ? part.text : digest(part))).join("\n");
  }
  const value = "value" in output ? output.value : output;
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** Digests the text of the user's newest message, which stays the same through a run. */
export function taskOf(prompt: Prompt): string {
  const parts = prompt.findLast((message) => message.role === "user")?.content ?? [];
  return digest(parts.filter((part) => part.type === "text"));
}

// Not by way of JSON, which would turn a Buffer into an array of numbers.
export function digest(whole: unknown): string {
  const hash = createHash("sha256");
  const add = (value: unknown): void => {
    if (value && typeof value === "object" && !(value instanceof Uint8Array || value instanceof URL)) {
      Object.values(value).forEach(add);
    } else {
      hash.update(value instanceof Uint8Array ? value : String(value));
    }
  };
  add(whole);
  return hash.digest("hex");
}
