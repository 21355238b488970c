"""`check`, for agents that are not built on Pydantic AI."""

import asyncio

import pytest
import runguard
from support import PATIENT, chatty_agent, looping_agent, run_script, stopped

HAND_WRITTEN_AGENT = f"""
import runguard
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

trace.set_tracer_provider(TracerProvider())
runguard.configure(timeout={PATIENT})

def call_model():
    attributes = {{
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "gpt-4o",
        "gen_ai.usage.input_tokens": 100_000,
        "gen_ai.usage.output_tokens": 0,
    }}
    trace.get_tracer("app").start_span("chat gpt-4o", attributes=attributes).end()
"""


def test_check_posts_the_spans_of_any_instrumentation(collector):
    script = """
with runguard.guard(budget_usd=1):
    for calls in range(30):
        try:
            runguard.check()
        except runguard.BreakerOpen as refusal:
            print(refusal.detector, calls, f"{refusal.cost_usd:.2f}")
            break
        call_model()
"""
    done = run_script(HAND_WRITTEN_AGENT + script, RUNGUARD_ENDPOINT=collector.gate_url)
    assert (done.stdout, done.stderr) == ("budget 4 1.00\n", "")


def test_spans_are_posted_at_exit_from_forked_children_and_from_late_threads(collector, session_id):
    script = f"""
import os, threading, warnings

def work(name):
    with runguard.session("{session_id}-" + name):
        for _ in range(2):
            runguard.check()
            call_model()

work("parent")
warnings.simplefilter("ignore", DeprecationWarning)
if child := os.fork():
    assert os.waitpid(child, 0)[1] == 0
    threading.Thread(target=lambda: (threading.main_thread().join(), work("thread"))).start()
else:
    work("child")
"""
    done = run_script(HAND_WRITTEN_AGENT + script, RUNGUARD_ENDPOINT=collector.gate_url)
    assert done.stderr == ""
    counted = [collector.session(f"{session_id}-{name}")["model_calls"] for name in ("parent", "child", "thread")]
    assert counted == [2, 2, 2]


def test_check_by_id(install, session_id):
    trips = []

    async def page(refusal):
        trips.append(refusal.detector)

    install()
    stopped(looping_agent().run("Go.", conversation_id=session_id))
    install(on_trip=page)
    runguard.check("a session that the collector has never seen")
    with pytest.raises(runguard.BreakerOpen, match="runguard_breaker_open"):
        runguard.check(session_id)
    with pytest.raises(runguard.BreakerOpen):
        asyncio.run(runguard.acheck(session_id))
    assert trips == ["tool_storm"]


def test_check_by_the_current_trace(install, trace_app):
    app = trace_app()
    install()
    with app.tracer.start_as_current_span("request"):
        runguard.check()
        refusal, _ = stopped(looping_agent().run("Go."))
        assert stopped(runguard.check)[0].session_id == refusal.session_id


def test_check_with_nothing_to_name_warns(install, warnings):
    install()
    runguard.check()
    [warning] = warnings()
    assert "asked nothing" in warning


@pytest.mark.parametrize("has_provider", [False, True])
def test_check_with_nothing_traced_warns(collector, has_provider):
    script = f"""
    import runguard
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider

    if {has_provider}:
        trace.set_tracer_provider(TracerProvider())
    runguard.configure(timeout={PATIENT})
    with runguard.guard():
        for _ in range(5):
            runguard.check()
    """
    [warning] = run_script(script, RUNGUARD_ENDPOINT=collector.gate_url).stderr.splitlines()
    assert "finds no spans" in warning


def test_session_whose_checks_carry_no_span_is_named_whatever_others_have(install, warnings, session_id):
    async def fan_out():
        await asyncio.gather(*(runguard.acheck() for _ in range(5)))

    install(sdks=True)
    with runguard.guard():
        asyncio.run(fan_out())
        for _ in range(5):
            runguard.check()
            chatty_agent().run_sync("Hi.")
    assert warnings() == []
    for _ in range(5):
        with runguard.session(session_id):
            runguard.check()
    [warning] = warnings()
    assert f"finds no spans of session {session_id!r}" in warning


def test_pydantic_ai_that_is_too_old_is_refused_by_name(collector):
    script = f"""
    import pydantic_ai, runguard

    pydantic_ai.__version__ = "1.60.0"
    try:
        runguard.install()
    except ImportError as error:
        print(error)
    runguard.install(sdks=True, timeout={PATIENT})
    """
    assert "1.107 or later, and this is 1.60.0" in run_script(script, RUNGUARD_ENDPOINT=collector.gate_url).stdout
