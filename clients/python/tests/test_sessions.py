"""Which runs are guarded, and which session each belongs to."""

import asyncio
import pickle
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pydantic_ai
import pytest
import runguard
from opentelemetry import context, trace
from pydantic_ai import Agent
from pydantic_ai.capabilities import Instrumentation
from support import PATIENT, agent_calling, chatty_agent, looping_agent, stopped

from examples.scripted import CutOff, metered


async def by_stream(agent):
    async with agent.run_stream("Go.") as stream:
        return await stream.get_output()


async def by_events(agent):
    async with agent.run_stream_events("Go.") as events:
        return [event async for event in events][-1].result.output


async def by_iter(agent):
    async with agent.iter("Go.") as run:
        async for _ in run:
            pass
    return run.result.output


def by_stream_sync(agent):
    if pydantic_ai.__version__.startswith("1."):
        return agent.run_stream_sync("Go.").get_output()
    with agent.run_stream_sync("Go.") as stream:
        return stream.get_output()


WAYS = {
    "run": lambda agent: asyncio.run(agent.run("Go.")).output,
    "run_sync": lambda agent: agent.run_sync("Go.").output,
    "run_stream": lambda agent: asyncio.run(by_stream(agent)),
    "run_stream_sync": by_stream_sync,
    "run_stream_events": lambda agent: asyncio.run(by_events(agent)),
    "iter": lambda agent: asyncio.run(by_iter(agent)),
}


@pytest.mark.parametrize("way", WAYS)
def test_every_way_to_run_is_guarded(install, collector, tracing, caplog, way):
    install()
    refusal, made = stopped(lambda: WAYS[way](looping_agent()))
    assert (refusal.detector, made) == ("tool_storm", 4)
    with runguard.guard() as session_id:
        assert WAYS[way](chatty_agent()) == "Hello."
    seen = collector.session(session_id)
    assert (seen["model_calls"], seen["cost_usd"] > 0) == (1, True)
    assert caplog.records == []


def test_history_continues_a_session_and_a_bare_run_starts_one(install, collector):
    install()
    agent = chatty_agent()
    first = agent.run_sync("Hi.")
    agent.run_sync("Again.", message_history=first.all_messages())
    other = agent.run_sync("Hi.")
    assert [collector.session(run.conversation_id)["model_calls"] for run in (first, other)] == [2, 1]


def test_sub_agents_belong_to_their_caller(install, collector, tracing, session_id):
    async def delegate() -> str:
        with runguard.session("ignored"):
            await asyncio.gather(*(chatty_agent().run("Help.") for _ in range(5)))
        return "done"

    install()
    agent_calling(delegate).run_sync("Go.", conversation_id=session_id)
    assert collector.session(session_id)["model_calls"] == 7


def test_parallel_sub_agents_refused_together_call_on_trip_once(install):
    async def delegate() -> str:
        outcomes.extend(await asyncio.gather(*(looping_agent().run("Go.") for _ in range(4)), return_exceptions=True))
        return "done"

    trips, outcomes = [], []
    install(on_trip=trips.append)
    stopped(agent_calling(delegate).run("Go."))
    assert [type(outcome) for outcome in outcomes] == [runguard.BreakerOpen] * 4
    assert len(trips) == 1


def test_concurrent_calls_of_a_guarded_function_are_separate_sessions(install, collector, tracing):
    @runguard.guard()
    async def task(runs):
        for _ in range(runs):
            await chatty_agent().run("Hi.")
        with runguard.guard() as joined:
            return joined

    together = threading.Barrier(3)

    @runguard.guard()
    def thread(runs):
        together.wait()
        return asyncio.run(task(runs))

    async def tasks():
        return await asyncio.gather(*map(task, (1, 2, 3)))

    install()
    with ThreadPoolExecutor(3) as pool:
        sessions = [*asyncio.run(tasks()), *pool.map(thread, (4, 5, 6))]
    assert [collector.session(session)["model_calls"] for session in sessions] == [1, 2, 3, 4, 5, 6]


def current():
    with runguard.guard() as joined:
        return joined


def test_guarded_generators_keep_their_session_to_themselves():
    @runguard.guard()
    def generator():
        try:
            sent = yield current()
            yield sent, current()
        finally:
            closed_in.append(current())

    @runguard.guard()
    async def async_generator():
        try:
            sent = yield current()
            yield sent, current()
        finally:
            closed_in.append(current())

    async def consume():
        one, other = generator(), async_generator()
        sessions = next(one), await anext(other)
        assert len({*sessions, current()}) == 3
        assert (one.send("x"), await other.asend("y")) == (("x", sessions[0]), ("y", sessions[1]))
        one.close()
        await other.aclose()
        assert tuple(closed_in) == sessions

    closed_in = []
    asyncio.run(consume())


def test_guarded_generator_can_stream_a_run(install, collector, tracing, session_id):
    @runguard.session(session_id)
    async def reply():
        for _ in range(2):
            async with chatty_agent().run_stream("Hi.") as stream:
                async for text in stream.stream_text(debounce_by=None):
                    yield text

    async def consume():
        return [text async for text in reply()]

    install()
    assert asyncio.run(consume()) == ["Hello."] * 2
    assert collector.session(session_id)["model_calls"] == 2


def test_named_session_inside_a_guard_keeps_its_id_and_inherits_the_limits(install, session_id):
    install()
    with runguard.guard(max_tool_repeats=1), runguard.session(session_id):
        refusal, made = stopped(looping_agent().run("Go.", conversation_id="other"))
    assert (refusal.session_id, made) == (session_id, 2)


@pytest.mark.parametrize("how", ["left current", "nested", "in a generator", "in one trace"])
def test_explicit_session_is_its_own_whatever_span_is_current(install, collector, trace_app, session_id, how):
    def bobs_work():
        runguard.check()
        yield chatty_agent().run_sync("Hi.").output

    def as_bob():
        with bob:
            return next(bobs_work())

    app, bob = trace_app(), runguard.session(f"{session_id}-bob")
    install()
    with app.tracer.start_as_current_span("request") if how == "in one trace" else nullcontext():
        with runguard.session(f"{session_id}-alice"):
            stopped(looping_agent().run("Go."))
            span = app.tracer.start_span("run", attributes={"runguard.session.id": f"{session_id}-alice"})
            context.attach(trace.set_span_in_context(span))
            if how in ("nested", "in a generator"):
                assert (as_bob() if how == "nested" else next(bob(bobs_work)())) == "Hello."
                assert trace.get_current_span() is span
        if how in ("left current", "in one trace"):
            assert as_bob() == "Hello."
    span.end()
    app.provider.force_flush()
    assert collector.session(f"{session_id}-bob")["model_calls"] == 1


def test_explicit_session_in_a_task_that_outlives_its_run_is_its_own(install, collector, tracing, session_id):
    async def start_worker() -> str:
        workers.append(asyncio.create_task(work()))
        return "started"

    async def work():
        await run_has_ended.wait()
        with runguard.session(session_id):
            await chatty_agent().run("Hi.")

    async def main():
        await agent_calling(start_worker).run("Go.")
        run_has_ended.set()
        await workers[0]

    workers, run_has_ended = [], asyncio.Event()
    install()
    asyncio.run(main())
    assert collector.session(session_id)["model_calls"] == 1


@pytest.mark.parametrize(
    "id", ["a b/c?d=e&f#g+%41", "会話 №1", " padded ", "x" * 1000, 4711, uuid.UUID(int=7)], ids=lambda id: str(id)[:9]
)
def test_any_id_reaches_the_gate_whole(install, id):
    install()
    with runguard.session(id):
        assert stopped(looping_agent().run("Go."))[1] == 4


@pytest.mark.parametrize(("id", "error"), [(None, TypeError), ("", ValueError), (" ", ValueError)])
def test_missing_id_is_an_error_rather_than_a_shared_session(id, error):
    with pytest.raises(error, match="session id"):
        runguard.session(id)


def test_without_install_only_guarded_code_and_agents_are_guarded(collector):
    async def delegate() -> str:
        return (await looping_agent().run("Go.")).output

    runguard.configure(endpoint=collector.gate_url, timeout=PATIENT)
    assert stopped(looping_agent(capabilities=[runguard.RunGuard()]).run("Go."))[1] == 4
    assert stopped(agent_calling(delegate, capabilities=[runguard.RunGuard()]).run("Go."))[1] == 5
    with runguard.guard():
        assert stopped(looping_agent().run("Go."))[1] == 4
    with metered(6), pytest.raises(CutOff):
        looping_agent().run_sync("Go.")


def test_installing_twice_and_a_capability_as_well_guard_once(install, proxy):
    install()
    install(endpoint=proxy.url)
    assert stopped(looping_agent(capabilities=[runguard.RunGuard(max_tool_repeats=2)]).run("Go."))[1] == 3
    assert len({span.span_id for span in proxy.spans}) == 3 + 3 + 1


def test_uninstall(install):
    install()
    runguard.uninstall()
    with metered(6), pytest.raises(CutOff):
        looping_agent().run_sync("Go.")


@pytest.mark.parametrize("form", ["capability", "function"])
def test_agent_with_its_own_instrumentation(install, trace_app, form):
    app = trace_app(instrument=False)
    instrumentation = Instrumentation(settings=app.settings)
    install()
    agent = looping_agent(capabilities=[instrumentation if form == "capability" else lambda ctx: instrumentation])
    refusal, made = stopped(agent.run("Go."))
    assert made == 4
    assert [span.attributes["runguard.session.id"] for span in app.spans] == [refusal.session_id] * 9


def test_agent_learns_its_name_as_it_would_unguarded(install):
    async def learnt_name(iter):
        my_agent = chatty_agent()
        async with iter(my_agent, "Hi.") as nodes:
            async for _ in nodes:
                pass
        return my_agent.name

    install()
    assert asyncio.run(learnt_name(Agent.iter)) == asyncio.run(learnt_name(Agent.iter.__wrapped__))
    assert Agent.iter.__doc__


@pytest.mark.parametrize("kind", ["function", "coroutine"])
def test_failing_on_trip_does_not_hide_the_refusal(install, caplog, kind):
    def page(refusal):
        raise RuntimeError(f"the pager missed {refusal.detector}")

    async def page_async(refusal):
        page(refusal)

    install(on_trip=pytest.fail)
    with runguard.guard(on_trip=page if kind == "function" else page_async):
        stopped(looping_agent().run("Go."))
    assert "the pager missed tool_storm" in caplog.text


def test_refusal_is_a_runtime_error_with_a_message_for_end_users(install, session_id):
    install()
    refusal, _ = stopped(looping_agent().run("Go.", conversation_id=session_id))
    assert isinstance(refusal, RuntimeError)
    assert all(secret in str(refusal) and secret not in refusal.user_message for secret in ("search", session_id))


def test_refusal_is_found_inside_other_exceptions():
    refusal, wrapper = runguard.BreakerOpen(session_id="a", detector="manual", reason="Blocked."), OSError()
    wrapper.__cause__ = ExceptionGroup("tasks", [KeyError(), refusal])
    assert runguard.BreakerOpen.find(wrapper) is refusal
    assert runguard.BreakerOpen.find(KeyError()) is None


def test_refusal_survives_pickling(install):
    install()
    refusal, _ = stopped(looping_agent().run("Go."))
    copy = pickle.loads(pickle.dumps(refusal))
    assert (type(copy), str(copy), vars(copy)) == (runguard.BreakerOpen, str(refusal), vars(refusal))


def test_cancelled_run_is_still_counted(install, collector, tracing, session_id):
    async def cancel_the_run() -> str:
        task.cancel()
        await asyncio.Event().wait()

    async def main():
        nonlocal task
        task = asyncio.create_task(agent_calling(cancel_the_run).run("Go.", conversation_id=session_id))
        with pytest.raises(asyncio.CancelledError):
            await task

    task = None
    install()
    asyncio.run(main())
    runguard.configure()
    assert collector.session(session_id)["model_calls"] == 1
