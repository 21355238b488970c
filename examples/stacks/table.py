"""Gives each stack the same runaway and the same healthy task, and prints where it ended and what it was charged."""

import argparse
import os
import subprocess
import uuid
from dataclasses import dataclass

from examples.collector import ROOT, Collector, wait_until
from examples.stacks.model import HEALTHY_QUERIES, Model, Script, healthy, runaway
from examples.stacks.rows import ROWS, Row

NOISY_CALLS = 12
# With its key. boto3 sends a Bedrock API key only over HTTPS.
CERTIFICATE = ROOT / "build" / "proxied" / "loopback.pem"

NO_TELEMETRY = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}


@dataclass
class Outcome:
    ending: str
    steps: int
    bill_usd: float
    charged_usd: float

    @property
    def error(self) -> float:
        return abs(self.charged_usd / self.bill_usd - 1)

    def __str__(self) -> str:
        return f"{self.ending:<9}{self.steps:>5}{f'${self.bill_usd:.5f}':>10}{f'${self.charged_usd:.5f}':>10}"


def through(proxy_url: str, model: Model) -> dict[str, str]:
    return {
        "OPENAI_BASE_URL": f"{proxy_url}/v1",
        "GOOGLE_GEMINI_BASE_URL": proxy_url,
        "GEMINI_API_KEY": "scripted",
        "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": proxy_url,
        "AWS_BEARER_TOKEN_BEDROCK": "scripted",
        "AWS_ACCESS_KEY_ID": "scripted",
        "AWS_SECRET_ACCESS_KEY": "scripted",
        "AWS_CA_BUNDLE": str(CERTIFICATE),
        "AWS_DEFAULT_REGION": "us-east-1",
        # A request for any other host ends at the scripted model, which turns it down.
        "HTTPS_PROXY": model.url,
    }


def run(command: list[str], collector: Collector, model: Model, session_id: str, **more: str) -> str:
    """Runs a row's program, and returns its last line."""
    environment = {
        **model.environment,
        **more,
        "RUNGUARD_ENDPOINT": collector.gate_url,
        "OTLP_ENDPOINT": collector.otlp_url,
        "SESSION_ID": session_id,
        "NO_PROXY": "127.0.0.1,localhost",
    }
    done = subprocess.run(
        command,
        cwd=ROOT,
        env=os.environ | NO_TELEMETRY | environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )
    if done.returncode or not model.steps:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stdout[-2000:]}\n{done.stderr[-6000:]}")
    return done.stdout.splitlines()[-1]


def play(command: list[str], collector: Collector, script: Script) -> Outcome:
    session_id = str(uuid.uuid4())
    with Model(script) as model:
        ending = run(command, collector, model, session_id)
    return Outcome(ending, model.steps, model.bill_usd, collector.session(session_id)["cost_usd"])


def play_proxied(row: Row, script: Script) -> Outcome:
    """The charge is that of the costliest session, so it is short if the proxy loses the conversation's thread."""
    model, tls = Model(script), {"cert_file": str(CERTIFICATE), "key_file": str(CERTIFICATE)}
    proxy = {"upstreams": {"model": {"endpoint": model.url}}, **({"tls": tls} if row.needs_tls else {})}
    with model, Collector(row.settings, proxy=proxy) as collector:
        url = collector.proxy_url.replace("http:", "https:") if row.needs_tls else collector.proxy_url
        ending = run(row.command, collector, model, "", **through(f"{url}/model", model))
        wait_until(lambda: len(collector.exported("runguard.usage")) >= len(model.requests), "the calls' spans")
        charged = max(session["cost_usd"] for session in collector.admin("/v1/sessions")["sessions"])
    return Outcome(ending, model.steps, model.bill_usd, charged)


def play_both(row: Row) -> tuple[Outcome, Outcome]:
    if row.proxied:
        return play_proxied(row, runaway), play_proxied(row, healthy)
    with Collector(row.settings) as collector:
        return play(row.command, collector, runaway), play(row.command, collector, healthy)


def faults(row: Row, loop: Outcome, task: Outcome, reference: Outcome) -> list[str]:
    most = NOISY_CALLS if row.noisy else reference.steps + 1
    checks = {
        "the runaway was not stopped": loop.ending == "stopped",
        f"it was not stopped after {reference.steps - 1} to {most} calls": reference.steps - 1 <= loop.steps <= most,
        "the healthy run did not finish": (task.ending, task.steps) == ("finished", len(HEALTHY_QUERIES) + 1),
        "the charge is more than 1% off the bill": max(loop.error, task.error) <= 0.01,
    }
    return [fault for fault, passed in checks.items() if not passed]


def chosen_rows() -> list[Row]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="run just the rows with this in their names")
    only = parser.parse_args().only.lower()
    if not any(only in row.name.lower() for row in ROWS):
        parser.error(f"no row's name has {only!r} in it")
    rows = [row for row in ROWS[1:] if not row.proxied or os.environ.get("PROXY_ROWS") != "0"]
    return [ROWS[0], *(row for row in rows if only in row.name.lower())]


def main() -> None:
    rows, heading = chosen_rows(), f"{'calls':>5}{'bill':>10}{'charged':>10}"
    print(f"{'Stack':<24}{'Runaway':<9}{heading}   {'Healthy':<9}{heading}")
    found, reference = [], None
    for row in rows:
        loop, task = play_both(row)
        print(f"{row.name:<24}{loop}   {task}", flush=True)
        reference = reference or loop
        found += [f"{row.name}: {fault}" for fault in faults(row, loop, task, reference)]
    if found:
        raise SystemExit("\n".join(found))


if __name__ == "__main__":
    main()
