// A chat session with one tool.
const { OTLPTraceExporter } = require("@opentelemetry/exporter-trace-otlp-proto");
const { SimpleSpanProcessor } = require("@opentelemetry/sdk-trace-base");
const { openAI } = require("@genkit-ai/compat-oai/openai");
const { genkit, z } = require("genkit/beta");
const { enableTelemetry, flushTracing } = require("genkit/tracing");

async function main(baseURL, model, sessionId, prompt) {
  await enableTelemetry({ spanProcessors: [new SimpleSpanProcessor(new OTLPTraceExporter())] });
  const ai = genkit({ plugins: [openAI({ baseURL, apiKey: "unused" })] });
  const inspect = ai.defineTool(
    { name: "inspect_shelf", description: "List what a shelf holds.", inputSchema: z.object({ shelf: z.string() }) },
    async ({ shelf }) => `Shelf ${shelf} holds boxes`,
  );
  const agent = ai.defineAgent({ name: "stocktaker", model: openAI.model(model), tools: [inspect], maxTurns: 100 });
  await agent.chat({ state: { sessionId } }).send(prompt);
  await flushTracing();
}

main(...process.argv.slice(2));
