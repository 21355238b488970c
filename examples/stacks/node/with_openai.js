// A streamed loop on the OpenAI Node SDK. It knows nothing of RunGuard: OPENAI_BASE_URL points at the proxy.
import OpenAI from "openai";

const search = {
  name: "search",
  parameters: { type: "object", properties: { query: { type: "string" } } },
  parse: JSON.parse,
  function: ({ query }) => `No pages match '${query}'.`,
};
const request = {
  model: "gpt-4o",
  stream: true,
  messages: [{ role: "user", content: "Can a gift card be refunded?" }],
  tools: [{ type: "function", function: search }],
};

try {
  await new OpenAI().chat.completions.runTools(request, { maxChatCompletions: 100 }).finalContent();
  console.log("finished");
} catch (error) {
  if (error.code !== "runguard_breaker_open") throw error;
  console.log("stopped");
}
