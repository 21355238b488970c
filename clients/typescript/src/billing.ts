// What decides a call's price. The provider's usage object goes as it came, and the collector knows what it means.

import type { Attributes } from "@opentelemetry/api";
import type { Reply } from "./messages.js";

/** Any of the AI SDK's kinds of model. */
export interface AnyModel {
  provider: string;
  modelId: string;
}

/** OpenAI's own reply, in Chat Completions or Responses. */
interface OpenAIReply {
  usage?: object;
  service_tier?: string;
  output?: { type?: string; action?: { type?: string } }[];
}

/** The SDK's provider for OpenAI keeps only the members of a usage object that it knows, so the reply itself is read. */
export function needsOwnReply({ provider }: AnyModel): boolean {
  return /^(openai|azure)\./.test(provider);
}

export function billing(model: AnyModel, { usage, response, providerMetadata }: Reply): Attributes {
  const own: OpenAIReply = (needsOwnReply(model) && response?.body) || {};
  const asItCame = own.usage ?? usage?.raw;
  const items = Array.isArray(own.output) ? own.output : [];
  // Opening a page, or looking in one, is free.
  const searches = items.filter(
    ({ type, action }) => type === "web_search_call" && (action?.type ?? "search") === "search",
  );
  const google = providerMetadata?.google ?? providerMetadata?.vertex;
  const grounding = google?.groundingMetadata as { webSearchQueries?: string[] } | undefined;
  return {
    ...server(model),
    "runguard.usage": asItCame ? JSON.stringify(asItCame) : undefined,
    "runguard.web_searches": searches.length || grounding?.webSearchQueries?.length || undefined,
    "runguard.file_searches": items.filter(({ type }) => type === "file_search_call").length || undefined,
    "openai.response.service_tier": own.service_tier ?? (providerMetadata?.openai?.serviceTier as string | undefined),
  };
}

/** The SDK's own counts, for a provider whose usage object the collector does not know. */
export function tokenCounts({ usage }: Reply): Attributes {
  return {
    "gen_ai.usage.input_tokens": usage?.inputTokens.total,
    "gen_ai.usage.cache_read.input_tokens": usage?.inputTokens.cacheRead,
    "gen_ai.usage.cache_creation.input_tokens": usage?.inputTokens.cacheWrite,
    "gen_ai.usage.output_tokens": usage?.outputTokens.total,
  };
}

/** Tells regional endpoints and local servers. The SDK has no public way to learn it, so it may be missing. */
export function server(model: AnyModel): Attributes {
  const { config } = model as { config?: { baseURL?: string; url?: (route: object) => string } };
  try {
    const url = new URL(config?.baseURL ?? config?.url?.({ path: "/", modelId: model.modelId }) ?? "");
    return {
      "server.address": url.hostname,
      "server.port": Number(url.port) || (url.protocol === "https:" ? 443 : 80),
    };
  } catch {
    return {};
  }
}
