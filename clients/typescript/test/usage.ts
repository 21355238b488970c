// The README's examples. package.sh type-checks them against the installed package.

import { openai } from "@ai-sdk/openai";
import { generateText, wrapEmbeddingModel, wrapImageModel, wrapLanguageModel } from "ai";
import { BreakerOpen, check, configure, session } from "otel-runguard";
import { runguard, runguardEmbeddings, runguardImages } from "otel-runguard/ai";

configure({ endpoint: "http://localhost:4390", failClosed: true });
const model = wrapLanguageModel({ model: openai("gpt-4o"), middleware: runguard() });
export const embedder = wrapEmbeddingModel({
  model: openai.embedding("text-embedding-3-small"),
  middleware: runguardEmbeddings(),
});
export const painter = wrapImageModel({ model: openai.image("gpt-image-1"), middleware: runguardImages() });

export async function answer(id: string, prompt: string): Promise<string> {
  try {
    return (await session({ id, budgetKeys: { "customer.id": "acme" } }, () => generateText({ model, prompt }))).text;
  } catch (error) {
    if (error instanceof BreakerOpen) return error.userMessage;
    throw error;
  }
}

export const advice: string | undefined = (await check("ticket-7"))?.message;

// @ts-expect-error: the option is budgetUsd.
session({ budget: 2 }, () => {});
