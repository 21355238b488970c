"""Agents that would never stop, against the built collector."""

import asyncio
import json
from contextlib import suppress

import pydantic_ai
import pytest
import runguard
from pydantic import BaseModel
from pydantic_ai import Agent, ModelResponse, ModelRetry, NativeOutput, PromptedOutput, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from support import PATIENT, agent_calling, chatty_agent, looping_agent, stopped

from examples.agents import EXAMPLES, validation_cascade
from examples.collector import Collector, wait_until
from examples.scripted import CutOff, metered, replies_so_far, scripted_model, tool_result

# The last figure is the model call whose spans complete the evidence at the collector's default limits.
RUNAWAYS = [
    ("validation_cascade", "validation_cascade", "diverging", 3),
    ("tool_storm", "tool_storm", "repeat", 4),
    ("recursion", "recursion", "reported", 4),
    ("cost_drift", "cost_drift", "turn_cost", 8),
    ("budget", "budget", "would_exceed", 19),
]


async def beside_a_healthy_agent(runaway, healthy_id):
    with metered(100):
        healthy = asyncio.create_task(EXAMPLES["healthy"](healthy_id))
    try:
        await runaway
    finally:
        await healthy


@pytest.mark.parametrize(("example", "detector", "pattern", "calls"), RUNAWAYS)
def test_runaway_makes_no_call_after_the_evidence_and_a_healthy_session_goes_on(
    install, collector, tracing, session_id, example, detector, pattern, calls
):
    trips = []
    install(on_trip=trips.append)

    refusal, made = stopped(beside_a_healthy_agent(EXAMPLES[example](session_id), f"{session_id}-healthy"))

    assert (refusal.detector, refusal.pattern, refusal.session_id, made) == (detector, pattern, session_id, calls)
    assert trips == [refusal]
    assert refusal.reason in str(refusal)
    if detector == "budget":
        assert refusal.cooldown_remaining_seconds is None
    else:
        assert 0 < refusal.cooldown_remaining_seconds <= 60
    if tracing:
        assert tracing.provider.force_flush()
    runaway, healthy = collector.session(session_id), collector.session(f"{session_id}-healthy")
    assert (runaway["model_calls"], runaway["cost_usd"]) == (calls, pytest.approx(refusal.cost_usd))
    assert (healthy["model_calls"], healthy["tool_calls"], healthy["breaker_state"]) == (16, 8, "closed")


@pytest.mark.parametrize(("example", "calls"), [("retry_loop", 4), ("failing_queue", 9)])
def test_guard_makes_a_loop_of_separate_runs_one_session(install, collector, tracing, session_id, example, calls):
    install()
    refusal, made = stopped(beside_a_healthy_agent(runguard.guard()(EXAMPLES[example])(None), session_id))
    assert (refusal.detector, made) == ("tool_storm", calls)
    assert collector.session(session_id)["model_calls"] == 16


def test_turns_under_a_span_of_the_app_are_judged_while_it_is_open(install, trace_app, session_id):
    install()
    with trace_app().tracer.start_as_current_span("nightly job"):
        refusal, made = stopped(EXAMPLES["cost_drift"](session_id))
    assert (refusal.detector, made) == ("cost_drift", 8)


@pytest.mark.parametrize("example", ["validation_cascade", "recursion", "cost_drift", "budget"])
def test_stops_with_content_capture_off(install, trace_app, proxy, session_id, example):
    trace_app(include_content=False)
    install(endpoint=proxy.url)
    refusal, made = stopped(EXAMPLES[example](session_id))
    assert (example, refusal.detector, refusal.pattern, made) in RUNAWAYS
    posted = b"".join(request.body for request in proxy.requests)
    assert not any(content in posted for content in (b"840 ms", b"parcel", b"db-1", b"supplier"))


def test_validation_failures_name_their_fields(install, proxy, session_id):
    install(endpoint=proxy.url)
    stopped(EXAMPLES["validation_cascade"](session_id))
    fields = [
        [path.string_value for path in attribute.value.array_value.values]
        for span in proxy.spans
        for attribute in span.attributes
        if attribute.key == "runguard.validation.fields"
    ]
    assert fields == [["severity"], ["metrics.latency_p99"], ["metrics.error_rate"]]


@pytest.mark.parametrize("mode", [PromptedOutput, NativeOutput])
@pytest.mark.parametrize("reply", [json.dumps(validation_cascade.ATTEMPTS[0]), "not JSON"])
def test_text_output_that_never_validates(install, tracing, mode, reply):
    install()
    agent = Agent(scripted_model(lambda _: reply), output_type=mode(validation_cascade.Report), retries=100)
    refusal, made = stopped(agent.run("Report."))
    assert (refusal.detector, refusal.pattern, made) == ("validation_cascade", "stuck", 3)


def test_tool_arguments_that_never_validate(install, tracing):
    def set_volume(level: int) -> str:
        return "done"

    install()
    model = scripted_model(lambda messages: ToolCallPart("set_volume", {"level": "loud" * len(messages)}))
    refusal, made = stopped(Agent(model, tools=[set_volume], retries=100).run("Louder."))
    # Release 1 has no span for rejected arguments, so they show only in the next request.
    assert (refusal.detector, made) == ("validation_cascade", 4 if pydantic_ai.__version__.startswith("1.") else 3)


@pytest.mark.parametrize("wrong", [["abc", "ab", "a", ""], ["a", "b", ""]], ids=["converging", "two misses"])
def test_output_that_comes_right_is_left_alone(install, tracing, session_id, wrong):
    class Form(BaseModel):
        a: int
        b: int
        c: int

    def script(messages):
        return ToolCallPart("final_result", {f: "?" if f in wrong[replies_so_far(messages)] else 1 for f in "abc"})

    install()
    agent = Agent(scripted_model(script), output_type=Form, retries=5)
    for _ in range(3):
        assert asyncio.run(agent.run("Fill it in.", conversation_id=session_id)).output == Form(a=1, b=1, c=1)


def test_polling_that_makes_progress_is_left_alone(install, tracing):
    progress = iter([*(f"{percent}%" for percent in range(0, 100, 10)), "done"])

    def job_status() -> str:
        return next(progress)

    install()
    model = scripted_model(lambda messages: "Done." if tool_result(messages) == "done" else ToolCallPart("job_status"))
    assert asyncio.run(Agent(model, tools=[job_status]).run("Wait for the job.")).output == "Done."


def test_same_prompt_and_call_in_run_after_run(install, tracing):
    def weather() -> str:
        return "rain"

    async def ask_for_ever():
        while True:
            await agent_calling(weather).run("Is it dry yet?")

    install()
    refusal, made = stopped(runguard.guard()(ask_for_ever)())
    assert (refusal.detector, made) == ("tool_storm", 7)


@pytest.mark.parametrize("handling", ["propagates", "returned", "retried"])
def test_refusals_are_not_a_tool_outage(trace_app, handling):
    async def delegate() -> str:
        try:
            return (await worker.run("Search.")).output
        except runguard.BreakerOpen as refusal:
            if handling == "returned":
                return f"Error: {refusal}"
            if handling == "retried":
                raise ModelRetry(str(refusal)) from None
            raise

    worker = looping_agent(name="worker")
    with Collector() as collector:
        app = trace_app(collector)
        runguard.install(endpoint=collector.gate_url, timeout=PATIENT)
        for _ in range(6):
            stopped(agent_calling(delegate, name="manager").run("Go."))
        app.provider.shutdown()
        collector.stop()
        assert [trip["runguard.detector"] for trip in collector.trips()] == ["tool_storm"] * 6


def test_tools_cancelled_by_a_refusal_are_not_a_tool_outage(trace_app):
    async def delegate() -> str:
        return (await looping_agent().run("Search.")).output

    async def slow_report() -> str:
        await asyncio.Event().wait()

    async def both(messages, info):
        return ModelResponse([ToolCallPart("delegate"), ToolCallPart("slow_report")])

    with Collector() as collector:
        app = trace_app(collector)
        runguard.install(endpoint=collector.gate_url, timeout=PATIENT)
        for _ in range(6):
            stopped(Agent(FunctionModel(both), tools=[delegate, slow_report]).run("Go."))
        app.provider.shutdown()
        collector.stop()
        assert [trip["runguard.detector"] for trip in collector.trips()] == ["tool_storm"] * 6


def test_after_the_cooldown_a_recovered_agent_works_and_a_looping_one_is_stopped_again():
    broken = {"recovers", "still broken"}

    def fetch() -> str:
        if current in broken:
            raise ConnectionError("503")
        return "paid"

    async def retry():
        while True:
            with suppress(ConnectionError):
                return (await agent_calling(fetch).run("Is it paid?", conversation_id=current)).output

    trips = []
    with Collector({"breaker": {"cooldown": "2s"}}) as collector:
        runguard.install(endpoint=collector.gate_url, timeout=PATIENT, on_trip=trips.append)
        for current in sorted(broken):  # noqa: B007 (the closures read it)
            assert stopped(retry())[1] == 4
            assert stopped(retry())[1] == 0
        wait_until(lambda: collector.session("still broken")["breaker_state"] == "half_open", "the cooldown")

        broken.remove(current := "recovers")
        assert asyncio.run(retry()) == "paid"
        assert collector.session(current)["breaker_state"] == "closed"

        current = "still broken"
        assert stopped(retry())[1] == 1
    assert [trip.session_id for trip in trips] == ["recovers", "still broken", "still broken"]


def test_reset_clears_a_spent_budget(install, collector, session_id):
    install(budget_usd=1)
    assert stopped(EXAMPLES["budget"](session_id))[1] == 3
    assert stopped(EXAMPLES["budget"](session_id))[1] == 0
    collector.operate(session_id, "reset")
    assert stopped(EXAMPLES["budget"](session_id))[1] == 3


def test_operator_blocks_a_session_and_exempts_it(install, collector, session_id):
    install()
    collector.operate(session_id, "block", duration="1h")
    refusal, made = stopped(EXAMPLES["healthy"](session_id))
    assert (refusal.detector, made, refusal.cooldown_remaining_seconds > 60) == ("manual", 0, True)
    collector.operate(session_id, "exempt", duration="1h")
    with metered(8), pytest.raises(CutOff):
        asyncio.run(EXAMPLES["tool_storm"](session_id))


def test_observe_mode_warns_once_and_refuses_nothing(warnings, session_id):
    with Collector({"mode": "observe"}) as collector:
        runguard.install(endpoint=collector.gate_url, timeout=PATIENT, budget_usd=1e-6, on_trip=pytest.fail)
        for _ in range(3):
            assert asyncio.run(chatty_agent().run("Hi.", conversation_id=session_id)).output == "Hello."
    [warning] = warnings()
    assert "would have refused" in warning
