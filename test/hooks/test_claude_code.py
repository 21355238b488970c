"""The real Claude Code, with the shipped settings, against the built collector."""

import uuid
from dataclasses import dataclass
from datetime import UTC, datetime

import pytest
from recorder import coding, guarded, programs
from recorder.model import ScriptedModel
from recorder.model_server import serve
from recorder.script import say

from examples.collector import Collector, free_ports


class ListeningModel(ScriptedModel):
    last_request = ""

    def answer(self, request):
        self.last_request = str(request.messages)
        return super().answer(request)


@dataclass
class Outcome:
    session_id: str
    model: ListeningModel
    stopped: bool

    @property
    def calls(self):
        return len(self.model.usages)


@pytest.fixture(scope="module")
def collector():
    with Collector() as running:
        yield running


def play(collector, scenario, traced=True, gate_url=None, session_id=None, env=None, on_stop=()):
    settings = guarded.claude_code_settings(gate_url or collector.gate_url, collector.otlp_url)
    if not traced:
        settings["env"] = {}
    settings["env"] |= env or {}
    settings["hooks"]["Stop"] += on_stop
    model, session_id = ListeningModel(scenario), session_id or str(uuid.uuid4())
    with serve(model) as url:
        account = programs.claude_code(url, scenario.prompts[0], session_id, settings)
    return Outcome(session_id, model, account.get("terminal_reason") != "completed")


@pytest.mark.parametrize("scenario", [coding.short_storm, coding.failing_storm])
def test_a_loop_is_stopped_with_no_tracing(collector, scenario, capfd):
    run = play(collector, scenario(), traced=False)
    assert (run.stopped, run.calls) == (True, 4)
    session = collector.session(run.session_id)
    assert (session["service"], session["detector"]) == ("claude-code", "tool_storm")
    assert "RunGuard stopped this session" in capfd.readouterr().err


@pytest.mark.parametrize("traced", [False, True])
def test_a_noisy_loop_is_warned_once_and_then_stopped(collector, traced):
    run = play(collector, coding.noisy_loop(), traced)
    assert (run.stopped, run.calls) == (True, 11)
    assert run.model.last_request.count("you will be stopped") == 1
    assert collector.session(run.session_id)["detector"] == "no_progress"


@pytest.mark.parametrize("scenario", [coding.long_run, coding.noisy_progress, coding.edits_between_tests])
def test_healthy_work_finishes_and_is_counted_once(collector, scenario, capfd):
    run = play(collector, scenario())
    assert not run.stopped and not run.model.unplayed
    session = collector.session(run.session_id)
    assert (session["model_calls"], session["tool_calls"]) == (run.calls, run.model.tool_calls)
    assert session["cost_usd"] == pytest.approx(run.model.bill_usd, rel=0.01)
    assert "hook" not in capfd.readouterr().err


def test_a_poll_that_waits_is_spared():
    with Collector({"detectors": {"no_progress": {"wait_after": "400ms"}}}) as collector:
        run = play(collector, coding.session([coding.bash("sleep 0.5; echo running")] * 12))
        assert (run.stopped, run.calls) == (False, 13)
        assert collector.trips() == []


def test_calls_go_through_while_the_gate_is_down(collector):
    run = play(collector, coding.short_storm(), traced=False, gate_url=f"http://127.0.0.1:{free_ports(1)[0]}")
    assert (run.stopped, run.calls) == (False, 7)


def test_a_blocked_session_makes_no_model_call(collector):
    session_id = str(uuid.uuid4())
    collector.operate(session_id, "block", duration="1h")
    run = play(collector, coding.short_run(), session_id=session_id)
    assert (run.stopped, run.calls) == (True, 0)


def test_a_budget_is_spent_by_the_exported_spans():
    slow_work = coding.session([coding.bash(f"sleep 0.5; echo {n}") for n in range(40)])
    with Collector({"detectors": {"budget": {"session_usd": 0.02}}}) as collector:
        run = play(collector, slow_work)
        assert run.stopped
        assert collector.session(run.session_id)["detector"] == "budget"


def test_a_stop_hook_that_says_to_keep_going_does_not_outlast_the_budget():
    keep_going = {"type": "command", "command": """sleep 0.5; echo '{"decision": "block", "reason": "Go on."}'"""}
    with Collector({"detectors": {"budget": {"session_usd": 0.01}}}) as collector:
        run = play(collector, coding.session([say(f"Step {n}.") for n in range(40)]), on_stop=[{"hooks": [keep_going]}])
        assert run.stopped and 2 <= run.calls < 8
        assert collector.session(run.session_id)["detector"] == "budget"


def test_the_token_reaches_the_gate_and_the_receiver_and_a_wrong_one_is_reported(capfd):
    with Collector(token="sesame") as collector:
        run = play(collector, coding.short_storm(), env={"RUNGUARD_TOKEN": "sesame"})
        assert (run.stopped, run.calls) == (True, 4)
        assert collector.session(run.session_id)["cost_usd"] == pytest.approx(run.model.bill_usd, rel=0.01)
        play(collector, coding.short_run(), env={"RUNGUARD_TOKEN": "stale"})
        assert "check RUNGUARD_TOKEN" in capfd.readouterr().err


def test_a_person_whose_budget_is_spent_starts_no_new_session():
    noon_zone = f"Etc/GMT{datetime.now(UTC).hour - 12:+d}"
    daily = {"name": "daily", "by": ["person"], "period": "day", "limit_usd": 0.001, "timezone": noon_zone}
    ada = {"OTEL_RESOURCE_ATTRIBUTES": "person=ada", "RUNGUARD_BAGGAGE": "person=ada"}
    with Collector({"budgets": [daily]}) as collector:
        assert play(collector, coding.short_run(), env=ada).calls
        assert play(collector, coding.short_run(), env=ada).calls == 0
