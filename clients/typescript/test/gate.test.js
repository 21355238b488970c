// What the client does when the gate is down, slow, protected or only observing.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, beforeEach, mock, test } from "node:test";
import { promisify } from "node:util";
import { generateText } from "ai";
import { check, configure, flush, session } from "otel-runguard";
import { settings } from "./support/agents.js";
import { startCollector, until } from "./support/collector.js";
import { agent, callUsd, generate, healthy, scriptedModel, stuck } from "./support/model.js";

const monthly = { ...settings.budgets[0], services: undefined, limit_usd: 1.5 * callUsd };
const collector = await startCollector({ budgets: [monthly] });
const patient = { endpoint: collector.gate, timeoutMs: 30_000 };
after(collector.stop);

const log = mock.method(console, "warn", () => {}).mock;
const errors = mock.method(console, "error", () => {}).mock;
const logged = (pattern, to = log) => to.calls.filter((call) => pattern.test(call.arguments[0])).length;
beforeEach(() => log.resetCalls());

async function serve(t, handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => {
    configure(patient);
    server.close().closeAllConnections();
  });
  return `http://127.0.0.1:${server.address().port}`;
}

/** A way to the gate that can be cut. It keeps the requests that got through. */
function line(answer = () => undefined) {
  const state = { isCut: false, requests: [] };
  const send = async (url, request) => {
    if (state.isCut) {
      throw new Error("cut");
    }
    state.requests.push(request);
    return answer(request) ?? fetch(url, request);
  };
  configure({ ...patient, fetch: send });
  return state;
}

const chat = (prompt = randomUUID()) => generateText({ model: scriptedModel(healthy(1)).model, prompt });

test("a refusal holds for its cooldown while the gate is down", async (t) => {
  const [looping, spent, lifted] = [randomUUID(), randomUUID(), randomUUID()];
  const gate = line();
  await assert.rejects(session(looping, () => generate(agent(scriptedModel(stuck).model))));
  await session({ id: spent, budgetUsd: callUsd / 2 }, chat);
  await collector.block(lifted);
  await assert.rejects(check(lifted));
  await collector.operate(lifted, "reset");
  await check(lifted);

  gate.isCut = true;
  for (let again = 0; again < 2; again++) {
    await assert.rejects(session(looping, chat), { detector: "tool_storm" });
  }
  await session(lifted, chat);
  const later = performance.now() + 3_600_000;
  t.mock.method(performance, "now", () => later);
  await session(looping, chat);
  await assert.rejects(session(spent, chat), { detector: "budget", cooldownRemainingSeconds: undefined });
});

test("a customer's spent budget holds for their new sessions while the gate is down", async () => {
  const customer = `a/b 100% ${randomUUID()}`;
  const chatFor = (key) => session({ budgetKeys: { "customer.id": key } }, chat);
  const gate = line();
  await chatFor(customer);
  await chatFor(customer);
  gate.isCut = true;
  await assert.rejects(chatFor(customer), { pattern: "period" });
  await chatFor("another");
  await chat();
});

test("a full outbox gives up content and keeps cost", async () => {
  const id = randomUUID();
  const gate = line();
  gate.isCut = true;
  for (let call = 0; call < 12; call++) {
    await session(id, () => chat(`${call} ${"x ".repeat(3 << 20)}`));
  }
  gate.isCut = false;
  await flush();
  await until("the waiting spans", async () => (await collector.session(id)).model_calls === 12);
  assert.equal((await collector.session(id)).cost_usd.toFixed(6), (12 * callUsd).toFixed(6));
  assert.deepEqual([logged(/keep only their cost/), logged(/not counted/)], [1, 0]);
});

test("no post has more than 1,000 spans", async () => {
  const gate = line();
  const ids = Array.from({ length: 2100 }, (_, n) => ({ toolCallId: `${n}`, toolName: "search" }));
  const prompt = [
    { role: "assistant", content: ids.map((id) => ({ ...id, type: "tool-call", input: id })) },
    { role: "tool", content: ids.map((id) => ({ ...id, type: "tool-result", output: { type: "json", value: id } })) },
  ];
  await scriptedModel(healthy(1)).model.doGenerate({ prompt });
  assert.equal(Math.max(...gate.requests.map(({ body }) => JSON.parse(body).resourceSpans.length - 1)), 1000);
});

test("a call is marked for the proxy only while the gate answers", async () => {
  const gate = line();
  const { model, headers } = scriptedModel(healthy(1));
  await generate(agent(model, { headers: { "x-own": "kept" } }));
  gate.isCut = true;
  await generate(agent(model));
  assert.deepEqual([headers[0]["x-runguard-guarded"], headers[0]["x-own"]], ["1", "kept"]);
  assert.equal(headers[1]["x-runguard-guarded"], undefined);
});

test("calls go on through an outage, are counted after it, and are guarded again", async () => {
  const id = randomUUID();
  configure(patient);
  await collector.stop();
  assert.equal(await session(id, () => generate(agent(scriptedModel(healthy(5)).model))), "done");
  assert.equal(logged(/unavailable.*unguarded.*make run/), 1);

  await collector.start();
  await until("the waiting spans", async () => (await collector.session(id)).model_calls === 5);
  await assert.rejects(generate(agent(scriptedModel(stuck).model)), { detector: "tool_storm" });
});

test("only the first call waits for a gate that hangs", async (t) => {
  let questions = 0;
  const counted = (url, request) => {
    questions += url.includes("session=");
    return fetch(url, request);
  };
  configure({ endpoint: await serve(t, () => {}), timeoutMs: 50, fetch: counted });
  assert.equal(await generate(agent(scriptedModel(healthy(5)).model)), "done");
  assert.deepEqual([questions, logged(/no answer within 50 ms/)], [1, 1]);
});

for (const [status, body] of [
  [403, "<h1>Forbidden</h1>"],
  [403, '{"error": {"code": "denied"}}'],
  [200, "null"],
  [502, ""],
]) {
  test(`a proxy's ${status} ${body} is no verdict`, async (t) => {
    const endpoint = await serve(t, (_, response) => response.writeHead(status).end(body));
    configure({ ...patient, endpoint });
    assert.equal(await check("a"), undefined);
    assert.equal(logged(/without a verdict/), 1);
    configure({ ...patient, endpoint, failClosed: true });
    await assert.rejects(check("a"), { name: "BreakerOpen", detector: "gate_unavailable", sessionId: "a" });
  });
}

test("spans that a proxy finds too large go again without content", async () => {
  const id = randomUUID();
  line(({ body }) => (body.length > 100_000 ? new Response("", { status: 413 }) : undefined));
  await session(id, () => chat("x ".repeat(100_000)));
  assert.deepEqual([logged(/rejected some spans/), (await collector.session(id)).cost_usd], [1, callUsd]);
});

test("the gate's token comes from RUNGUARD_TOKEN or the headers, and a 401 is an error", async (t) => {
  const gate = { auth: { authenticator: "bearertokenauth" } };
  const guarded = await startCollector({ gate }, { bearertokenauth: { token: "letmein" } });
  t.after(guarded.stop);
  t.after(() => delete process.env.RUNGUARD_TOKEN);
  await guarded.block("a");
  const checkWith = (token, options) => {
    process.env.RUNGUARD_TOKEN = token;
    configure({ ...patient, endpoint: guarded.gate, ...options });
    return check("a");
  };
  await checkWith("");
  await checkWith("wrong-secret");
  assert.equal(logged(/401 to a request without a token.*UNGUARDED.*RUNGUARD_TOKEN/, errors), 1);
  assert.deepEqual([logged(/401 to the token/, errors), logged(/wrong-secret/, errors)], [1, 0]);
  await assert.rejects(checkWith("letmein\r\n"), { detector: "manual" });
  const given = { endpoint: `${guarded.gate}/v1/gate/`, headers: { Authorization: "Bearer letmein" } };
  await assert.rejects(checkWith("wrong-secret", given), { detector: "manual" });
});

test("a collector that only observes refuses nothing, and the log says so once", async (t) => {
  const observing = await startCollector({ mode: "observe" });
  t.after(observing.stop);
  configure({ ...patient, endpoint: observing.gate });
  const { model } = scriptedModel((n) => (n < 8 ? stuck() : { text: "done" }));
  assert.equal(await session({ budgetUsd: 50 }, () => generate(agent(model))), "done");
  assert.deepEqual([logged(/would have refused/), logged(/above the collector's \$5 /)], [1, 1]);
  await flush();
});

for (const traced of [false, true]) {
  test(`a ${traced ? "traced " : ""}worker that is killed after its job has posted its last call`, async () => {
    const id = randomUUID();
    const program = `
      import { configure, session } from "otel-runguard";
      import { agent, generate, scriptedModel, stream, stuck } from "./support/model.js";
      import { startTracing } from "./support/tracing.js";
      configure({ timeoutMs: 30000 });
      ${traced} && await startTracing("${collector.otlp}");
      const job = () => agent(scriptedModel(stuck).model, { stopWhen: () => true });
      await session("${id}", () => generate(job()).then(() => stream(job())));
      process.kill(process.pid, "SIGKILL");`;
    const worker = promisify(execFile)(process.execPath, ["--input-type=module", "--eval", program], {
      cwd: import.meta.dirname,
      env: { ...process.env, RUNGUARD_ENDPOINT: collector.gate },
    });
    await assert.rejects(worker, { signal: "SIGKILL" });
    assert.equal((await collector.session(id)).model_calls, 2);
  });
}

test("check() says when a session's checks carry no span, whatever other sessions have", async () => {
  configure(patient);
  await session(randomUUID(), async () => {
    await Promise.all([check(), check(), check(), check()]);
    for (let step = 0; step < 4; step++) {
      await check();
      await chat();
    }
  });
  assert.equal(logged(/finds no spans/), 0);
  const id = randomUUID();
  for (let step = 0; step < 5; step++) {
    await session(id, check);
  }
  assert.equal(logged(/finds no spans/), 1);
});

test("check() says when it has nothing to ask about", async () => {
  assert.equal(await check(), undefined);
  assert.equal(logged(/asked nothing/), 1);
});

test("bad options are refused at once, without quoting a secret", () => {
  for (const [options, message] of [
    [{ endpoint: "localhost:4390" }, /^endpoint must/],
    [{ endpoint: "http://user:secret@localhost:4390" }, /^endpoint must/],
    [
      { headers: { Authorization: "Bearer sec\nret" } },
      /^RUNGUARD_TOKEN or one of the headers cannot be sent as it is$/,
    ],
    [{ timeoutMs: 0.5 }, /^timeoutMs must/],
  ]) {
    assert.throws(() => configure(options), { message });
  }
  for (const [options, message] of [
    [" ", /^a session id/],
    [undefined, /^a session id/],
    [{ id: null }, /^a session id/],
    [{ budgetKeys: { "customer.id": undefined } }, /^the key customer.id/],
    [{ budgetKeys: { "customer id": "a" } }, /cannot name a key/],
    [{ budgetUsd: Number.NaN }, /^budgetUsd/],
  ]) {
    assert.throws(() => session(options, assert.fail), { message });
  }
});
