// The built collector, on loopback.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const binary = process.env.COLLECTOR ?? fileURLToPath(new URL("../../../../bin/otelcol-runguard", import.meta.url));

export async function until(what, done) {
  for (const deadline = Date.now() + 60_000; !(await done()); await sleep(20)) {
    if (Date.now() > deadline) {
      throw new Error(`gave up waiting for ${what}`);
    }
  }
}

export async function freeAddresses(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const addresses = servers.map((server) => `127.0.0.1:${server.address().port}`);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return addresses;
}

/** `settings` go under `runguard:`. */
export async function startCollector(settings = {}, extensions = {}) {
  const [otlp, gate, admin] = await freeAddresses(3);
  const runguard = { ...settings, gate: { endpoint: gate, ...settings.gate }, admin: { endpoint: admin } };
  const config = {
    extensions,
    receivers: { otlp: { protocols: { http: { endpoint: otlp } } } },
    processors: { runguard },
    exporters: { debug: {} },
    service: {
      extensions: Object.keys(extensions),
      telemetry: { metrics: { level: "none" } },
      pipelines: { traces: { receivers: ["otlp"], processors: ["runguard"], exporters: ["debug"] } },
    },
  };
  let child;
  let log;
  const collector = {
    otlp: `http://${otlp}/v1/traces`,
    gate: `http://${gate}`,
    async start() {
      log = "";
      child = spawn(binary, ["--config", `yaml:${JSON.stringify(config)}`], { stdio: ["ignore", "ignore", "pipe"] });
      child.stderr.on("data", (text) => {
        log += text;
      });
      await until("the collector", () => {
        if (child.exitCode !== null) {
          throw new Error(log);
        }
        return log.includes("Everything is ready");
      });
    },
    async stop() {
      if (child.kill("SIGKILL")) {
        await once(child, "exit");
      }
    },
    session: async (id) => (await fetch(`http://${admin}/v1/sessions/${encodeURIComponent(id)}`)).json(),
    blindSpots: async () => (await (await fetch(`http://${admin}/v1/blind-spots`)).json()).blind_spots,
    operate: (id, action, body = {}) =>
      fetch(`http://${admin}/v1/sessions/${encodeURIComponent(id)}/${action}`, {
        method: "POST",
        headers: { "content-type": "application/json" },
        body: JSON.stringify(body),
      }),
    block: (id) => collector.operate(id, "block", { duration: "1h" }),
  };
  await collector.start();
  return collector;
}
