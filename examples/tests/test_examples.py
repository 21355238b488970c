"""Live agents, the ordinary OTLP exporter and the built collector, without the Python client."""

import os
import re
import subprocess
import sys

import pytest
from fastapi.testclient import TestClient

from examples import web_app
from examples.agents import EXAMPLES
from examples.collector import ROOT, Collector


def run(module, *arguments, **environment):
    command = [sys.executable, "-m", module, *arguments]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def trips():
    """The trips of all the examples, by example."""
    with Collector() as collector:
        output = run(
            "examples.run",
            *EXAMPLES,
            OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=f"{collector.otlp_url}/v1/traces",
            OTEL_BSP_MAX_EXPORT_BATCH_SIZE="16",
        )
        sessions = dict(zip(EXAMPLES, re.findall(r"^(\S+):", output, re.MULTILINE), strict=True))
        assert collector.session(sessions["healthy"])["model_calls"] == 16
        collector.stop()
        found = collector.trips()
    assert {trip.get("runguard.session.id") for trip in found} <= {*sessions.values(), None}
    return {name: [trip for trip in found if trip.get("runguard.session.id") == sessions[name]] for name in EXAMPLES}


@pytest.mark.parametrize(
    ("example", "detector", "patterns"),
    [
        ("validation_cascade", "validation_cascade", {"diverging"}),
        ("tool_storm", "tool_storm", {"repeat"}),
        ("recursion", "recursion", {"ancestry", "inferred"}),
        ("cost_drift", "cost_drift", {"turn_cost", "call_cost"}),
        ("budget", "budget", {"session"}),
        ("retry_loop", "tool_storm", {"repeat", "failing"}),
        ("ignores_warning", "no_progress", {"calls"}),
        ("failing_queue", "tool_storm", {"same_error"}),
    ],
)
def test_runaway_trips_its_detector(trips, example, detector, patterns):
    found = trips[example]
    if example == "recursion":
        # The exception that cuts it off fails the same tool call at every level, and that is a storm as well.
        found = [trip for trip in found if trip["runguard.pattern"] != "failing"]
    blocks = [trip for trip in found if trip["runguard.action"] == "block"]
    assert {trip["runguard.detector"] for trip in found} == {detector}
    assert len(blocks) == 1
    assert blocks[0]["runguard.pattern"] in patterns
    assert blocks[0]["runguard.breaker.state"] == "open"
    assert blocks[0]["runguard.session.cost_usd"] > 0


def test_healthy_agent_trips_nothing(trips):
    assert trips["healthy"] == []


def test_demo_prints_each_detectors_trip_and_metric():
    output = run("examples.demo")
    detectors = {"validation_cascade", "tool_storm", "recursion", "cost_drift", "budget", "tool_outage"}
    assert set(re.findall(r"^  (\w+) \(\w+, \w+\)$", output, re.MULTILINE)) == detectors
    assert set(re.findall(r'_trips\w*\{.*detector="(\w+)"', output)) == detectors
    assert len(re.findall(r"session \S+, spend \$", output)) == 5


def test_demo_stop_shows_runaways_cut_off_and_then_refused():
    unguarded, guarded = run("examples.demo_stop", "--max-calls=22").split("After install()")
    assert len(re.findall(r" 22 +\$[\d.]+  cut off", unguarded)) == len(EXAMPLES) - 1
    assert guarded.count("BreakerOpen") == len(EXAMPLES) - 2
    assert re.search(r"heeds_warning .* warned, then finished", guarded)
    assert re.search(r"ignores_warning .* warned, then BreakerOpen: no_progress", guarded)


def test_web_app_ends_a_refused_stream_with_a_sentence_for_the_user(monkeypatch):
    monthly = {"name": "monthly", "by": ["customer.id"], "period": "month", "limit_usd": 100}
    with Collector({"budgets": [monthly]}) as collector:
        monkeypatch.setenv("RUNGUARD_ENDPOINT", collector.gate_url)
        with TestClient(web_app.app, headers={"X-Customer": "acme"}) as browser:
            response = browser.post("/chat/ticket-7", json={"text": "Can a gift card be refunded?"})
        assert [budget["key"] for budget in collector.admin("/v1/budgets")["budgets"]] == ["acme"]
    assert response.text.startswith('event: stopped\ndata: "The assistant was stopped')
    assert not any(secret in response.text for secret in ("search_docs", "ticket-7"))
