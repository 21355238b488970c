// Times the step from one model call to the next, with a model that answers at once and the collector on loopback.

import { availableParallelism } from "node:os";
import { stepCountIs } from "ai";
import { configure, flush } from "otel-runguard";
import { startCollector } from "../test/support/collector.js";
import { agent, generate, healthy, scriptedModel, stream } from "../test/support/model.js";
import { startTracing } from "../test/support/tracing.js";

const msARow = 1500;
const limitMs = 10;
const usual = { promptKB: 20, imageKB: 400, messages: 200, tools: 30, chunks: 500, calls: 30 };

const page = (query) => `{"page": "${query}", "text": "返金は三十日以内。"}\n`.repeat(10);

function earlierStep(n) {
  const call = { toolCallId: `call_${n}`, toolName: "search" };
  return [
    { role: "assistant", content: [{ type: "tool-call", ...call, input: { query: `old ${n}` } }] },
    { role: "tool", content: [{ type: "tool-result", ...call, output: { type: "text", value: page(n) } }] },
  ];
}

/** Returns each step's milliseconds, by the clock and of this process's CPU. */
async function stepTimes(guarded, { promptKB = 2, imageKB = 0, messages = 0, tools = 1, chunks = 0, calls = 8 }) {
  const ticks = [];
  const { model, bare } = scriptedModel((n) => {
    const { user, system } = process.cpuUsage();
    ticks.push({ wall: performance.now(), cpu: (user + system) / 1000 });
    return { ...healthy(calls)(n), words: chunks };
  });
  const images = imageKB ? [{ type: "file", mediaType: "image/png", data: "iVBORw0KGg".repeat(100 * imageKB) }] : [];
  const prompt = [
    ...Array.from({ length: messages / 2 }, (_, n) => earlierStep(n)).flat(),
    { role: "user", content: [{ type: "text", text: "word ".repeat(200 * promptKB) }, ...images] },
  ];
  const settings = agent(guarded ? model : bare, {
    prompt,
    execute: ({ query }) => page(query),
    stopWhen: stepCountIs(calls),
  });
  for (let n = 1; n < tools; n++) {
    settings.tools[`tool_${n}`] = settings.tools.search;
  }
  await (chunks ? stream : generate)(settings);
  return ticks.slice(1).map(({ wall, cpu }, i) => ({ wall: wall - ticks[i].wall, cpu: cpu - ticks[i].cpu }));
}

/** Returns the median step without the guard, and what the guard adds to it. */
async function compare(load, exported) {
  const [without, guarded] = [[], []];
  for (const end = performance.now() + msARow; performance.now() < end; await exported()) {
    without.push(...(await stepTimes(false, load)));
    guarded.push(...(await stepTimes(true, load)));
  }
  const median = (steps, clock) => steps.map((step) => step[clock]).sort((a, b) => a - b)[steps.length >> 1];
  const added = (clock) => median(guarded, clock) - median(without, clock);
  return [median(without, "wall"), added("wall"), added("cpu")];
}

async function measure(app, kinds, exported = async () => {}) {
  // This warms the compiler up.
  await compare({}, exported);
  for (const kind of kinds) {
    for (const scale of [1, 10]) {
      const figures = await compare({ [kind]: usual[kind] * scale }, exported);
      if (figures[1] > limitMs * scale) {
        process.exitCode = 1;
      }
      console.log(`| ${app} | ${usual[kind] * scale} ${kind} | ${figures.map((ms) => ms.toFixed(1)).join(" | ")} |`);
    }
  }
}

const collector = await startCollector({ detectors: { budget: { session_usd: 10_000 } } });
try {
  // Calls that skipped the gate would look fast.
  configure({ endpoint: collector.gate, failClosed: true, timeoutMs: 30_000 });
  console.log(`Node.js ${process.version}, ${availableParallelism()} CPUs, medians in ms\n`);
  console.log("| App | Load | Without | Added | CPU added |\n|---|--:|--:|--:|--:|");
  await measure("Not traced", Object.keys(usual));
  const provider = await startTracing(collector.otlp);
  // The app's exporter cannot send the batches that are too large for the receiver.
  await measure("Traced", ["promptKB", "imageKB", "messages"], () => provider.forceFlush().catch(() => {}));
  await flush();
} finally {
  await collector.stop();
}
