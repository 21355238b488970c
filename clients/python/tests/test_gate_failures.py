"""A gate that is down, slow, behind a proxy or behind TLS."""

import asyncio
import base64
import ssl
import threading
import time
import types
import uuid
from contextlib import suppress

import pytest
import runguard
import trustme
from opentelemetry import trace
from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import RequestUsage
from runguard import _client, _gate, _outbox
from runguard._client import current_client
from support import PATIENT, agent_calling, chatty_agent, looping_agent, stopped

from examples.collector import Collector, wait_until

NOT_VERDICTS = [
    (403, b"<html>Forbidden</html>"),
    (403, b'{"error": {"code": "invalid_token"}}'),
    (502, b"Bad Gateway"),
    (302, b""),
    (200, b"<html>Sign in</html>"),
    (200, b"[]"),
]


def chat(session_id, runs=3):
    for _ in range(runs):
        assert chatty_agent().run_sync("Hi.", conversation_id=session_id).output == "Hello."


def wait_for_the_gate():
    wait_until(lambda: not current_client().gate.is_down, "the client to find the gate again")


def test_agent_carries_on_with_one_warning_when_nothing_listens(install, dead_endpoint, warnings, session_id):
    install(endpoint=dead_endpoint)
    chat(session_id)
    [warning] = warnings()
    assert all(words in warning for words in (dead_endpoint, "calls are unguarded", "make run"))


@pytest.mark.parametrize("answer", NOT_VERDICTS, ids=str)
def test_answer_that_is_not_the_gates_is_a_failure_and_not_a_refusal(install, proxy, warnings, session_id, answer):
    proxy.interfere = lambda request: answer
    install(endpoint=proxy.url)
    chat(session_id)
    [warning] = warnings()
    assert f"answered {answer[0]}" in warning


def test_only_the_first_call_waits_for_a_gate_that_hangs(install, proxy, warnings, session_id, monkeypatch):
    proxy.interfere = proxy.hang
    install(endpoint=proxy.url, timeout=0.1)
    gate, waits = current_client().gate, []
    ask = gate.ask_async
    monkeypatch.setattr(gate, "ask_async", lambda question: waits.append(question) or ask(question))
    chat(session_id, runs=5)
    assert (len(waits), len(warnings())) == (1, 1)


def test_event_loop_runs_while_the_gate_is_asked(install, proxy, warnings):
    async def main():
        run = asyncio.create_task(chatty_agent().run("Hi."))
        await asyncio.to_thread(wait_until, lambda: proxy.requests, "the question")
        assert not run.done()
        proxy.released.set()
        return await run

    proxy.interfere = proxy.hang
    install(endpoint=proxy.url)
    assert (asyncio.run(main()).output, warnings()) == ("Hello.", [])


def test_fail_closed_refuses_until_the_gate_is_back(install, proxy, session_id):
    trips = []
    proxy.interfere = lambda request: (503, b"")
    install(endpoint=proxy.url, fail_closed=True, on_trip=trips.append)
    for _ in range(2):
        refusal, made = stopped(lambda: chat(session_id))
        assert (refusal.detector, made, len(trips)) == ("gate_unavailable", 0, 1)
    proxy.interfere = lambda request: None
    chat(session_id)


def test_spend_during_an_outage_is_counted_once_afterwards(install, collector, proxy, tracing, warnings, session_id):
    def break_the_gate() -> str:
        proxy.interfere = lambda request: (503, b"")
        return "done"

    install(endpoint=proxy.url)
    agent_calling(break_the_gate).run_sync("Go.", conversation_id=session_id)
    chat(session_id)
    proxy.interfere = lambda request: None
    wait_for_the_gate()
    runguard.uninstall()

    if tracing:
        # The app may well export to somewhere else.
        assert collector.session(session_id)["model_calls"] == 5
        tracing.provider.force_flush()
    assert collector.session(session_id)["model_calls"] == 5
    with runguard.guard():
        assert stopped(looping_agent().run("Go."))[1] == 4
    assert len(warnings()) == 1


def test_collector_restart_between_calls_goes_unnoticed(warnings, session_id):
    with Collector() as collector:
        runguard.install(endpoint=collector.gate_url, timeout=PATIENT)
        chat(session_id, runs=1)
        collector.stop()
        collector.start()
        assert (stopped(looping_agent().run("Go."))[1], warnings()) == (4, [])


@pytest.fixture
def outage(install, proxy):
    """Runs some work while the gate is down, and posts what has waited."""

    def outage(work):
        proxy.interfere = lambda request: (503, b"")
        install(endpoint=proxy.url)
        work()
        proxy.interfere = lambda request: delivered.append(request)
        wait_for_the_gate()
        runguard.install(endpoint=proxy.url)
        return delivered

    delivered = []
    return outage


def test_full_outbox_gives_up_content_and_keeps_cost(outage, collector, tracing, warnings, session_id, monkeypatch):
    def work():
        with runguard.session(session_id, budget_keys={"team": "red"}):
            for turn in range(20):
                chatty_agent().run_sync(f"{turn} " + "word" * 40_000)

    monkeypatch.setattr(_outbox, "ROOM_FOR_CONTENT", 400_000)
    monkeypatch.setattr(_outbox, "ROOM_FOR_COST", 500_000)
    outage(work)
    session = collector.session(session_id)
    assert (session["cost_usd"], session["trips"]) == (pytest.approx(2, rel=0.01), [])
    assert sum("keep only their cost" in warning for warning in warnings()) == 1


def test_waiting_spans_are_bounded_and_cost_goes_last(outage, warnings, session_id, monkeypatch):
    for room, size in {"CONTENT": 0, "FREE_SPANS": 3000, "COST": 15_000}.items():
        monkeypatch.setattr(_outbox, f"ROOM_FOR_{room}", size)
    names = [span.name.split()[0] for post in outage(lambda: chat(session_id, runs=30)) for span in post.spans]
    assert 0 < names.count("invoke_agent") < 5 < names.count("chat") < 30
    assert sum("more are not counted" in warning for warning in warnings()) == 1


def test_no_post_has_more_than_a_thousand_spans(outage, trace_app, session_id):
    def chatter() -> str:
        for _ in range(2100):
            app.tracer.start_span("query").end()
        return "done"

    app = trace_app()
    posts = outage(lambda: agent_calling(chatter).run_sync("Go.", conversation_id=session_id))
    assert max(len(post.spans) for post in posts) == 1000


def test_refusal_holds_for_its_cooldown_while_the_gate_is_down(install, collector, proxy, monkeypatch):
    trips, (looping, spent, lifted) = [], (str(uuid.uuid4()) for _ in range(3))
    dear = "This prompt alone costs more than the budget."
    install(endpoint=proxy.url, on_trip=trips.append)
    for session_id in (looping, lifted):
        stopped(looping_agent().run("Go.", conversation_id=session_id))
    with runguard.session(spent, budget_usd=1e-6):
        stopped(chatty_agent().run(dear, conversation_id=spent))
    collector.operate(lifted, "reset")
    runguard.check(lifted)

    proxy.interfere = lambda request: (503, b"")
    for _ in range(2):
        refusal, made = stopped(lambda: chat(looping))
        assert (refusal.detector, made, len(trips)) == ("tool_storm", 0, 3)
    chat(lifted)
    later = time.monotonic() + refusal.cooldown_remaining_seconds
    monkeypatch.setattr(_client, "time", types.SimpleNamespace(monotonic=lambda: later))
    chat(looping)
    assert stopped(chatty_agent().run(dear, conversation_id=spent))[0].detector == "budget"


def test_token_comes_from_the_environment_and_a_401_is_an_error(monkeypatch, caplog, session_id):
    def check(token, **options):
        monkeypatch.setenv("RUNGUARD_TOKEN", token)
        runguard.configure(endpoint=collector.gate_url, timeout=PATIENT, **options)
        caplog.clear()
        runguard.check(session_id)
        return [record.getMessage() for record in caplog.records if record.levelname == "ERROR"]

    with Collector(token="letmein") as collector:
        collector.operate(session_id, "block", duration="1h")
        [error] = check("")
        assert all(words in error for words in ("401 to a request without a token", "UNGUARDED", "RUNGUARD_TOKEN"))
        [error] = check("wrong-secret")
        assert "wrong-secret" not in error
        monkeypatch.setattr(_gate, "_SHOUT_SECONDS", 0)
        wait_until(lambda: caplog.text.count("answered 401") > 1, "the error to be repeated")
        stopped(lambda: check("letmein\r\n"))
        stopped(lambda: check("wrong-secret", headers={"authorization": "Bearer letmein"}))


def test_span_too_large_to_post_still_costs(install, collector, session_id):
    install()
    collector.operate(session_id, "exempt", duration="1h")
    chatty_agent().run_sync("x." * 12_000_000, conversation_id=session_id)
    assert collector.session(session_id)["cost_usd"] == pytest.approx(15, rel=0.01)


@pytest.mark.parametrize(("shade_of", "calls"), [(lambda _: 1, 4), (lambda taken: taken, 6)], ids=["same", "changing"])
def test_screenshots_too_large_to_post_are_still_compared(install, tracing, session_id, shade_of, calls):
    install()
    replies = []

    def screenshot() -> dict[str, str]:
        return {"png": base64.b64encode(bytes([shade_of(len(replies))]) * (7 << 20)).decode()}

    def reply(messages, info):
        replies.append(ToolCallPart("screenshot", {}) if len(replies) < 5 else TextPart("Done."))
        return ModelResponse(replies[-1:], usage=RequestUsage(input_tokens=1000, output_tokens=10))

    with suppress(runguard.BreakerOpen):
        Agent(FunctionModel(reply), tools=[screenshot]).run_sync("Look.", conversation_id=session_id)
    assert len(replies) == calls


def test_rejected_spans_go_again_without_content(install, collector, proxy, warnings, session_id):
    proxy.interfere = lambda request: (413, b"") if len(request.body) > 100_000 else None
    install(endpoint=proxy.url)
    with runguard.session(session_id):
        chatty_agent().run_sync("x" * 100_000)
        assert collector.session(session_id)["cost_usd"] == pytest.approx(0.0625, rel=0.01)
        assert stopped(looping_agent().run("Go."))[1] == 4
    [warning] = warnings()
    assert "rejected" in warning


def test_text_that_is_not_unicode_does_not_fail_the_run(install, collector, tracing, session_id):
    def list_files() -> str:
        raise OSError("cannot read caf\udce9.txt")

    install()
    with pytest.raises(OSError, match="cannot read"):
        agent_calling(list_files).run_sync("Go.", conversation_id=session_id)
    assert collector.session(session_id)["model_calls"] == 1


def test_requests_carry_headers_and_the_trace_on_one_connection(install, proxy):
    install(endpoint=f"{proxy.url}/", headers={"Authorization": "Bearer token"})
    stopped(looping_agent().run("Go."))
    [trace_id] = {span.trace_id.hex() for span in proxy.spans}
    assert {(r.headers["Authorization"], r.headers["traceparent"].split("-")[1]) for r in proxy.requests} == {
        ("Bearer token", trace_id)
    }
    assert len({request.client_port for request in proxy.requests}) == 1


def test_header_that_cannot_be_sent_is_not_logged(install, warnings, session_id):
    install(headers={"Authorization": "Bearer secret\n"})
    chat(session_id)
    [warning] = warnings()
    assert "header" in warning
    assert "secret" not in warning


def test_tls_with_a_client_certificate(tmp_path, warnings, session_id):
    authority, trusting = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trusting)
    authority.issue_cert("agent.test").configure_cert(trusting)
    authority.cert_pem.write_to_path(authority_file := str(tmp_path / "ca.pem"))
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(key := str(tmp_path / "gate.pem"))

    with Collector({"gate": {"tls": {"cert_file": key, "key_file": key, "client_ca_file": authority_file}}}) as secure:
        endpoint = secure.gate_url.replace("http", "https")
        runguard.install(endpoint=endpoint, timeout=PATIENT, ssl_context=trusting)
        assert (stopped(looping_agent().run("Go."))[1], warnings()) == (4, [])

        runguard.install(endpoint=endpoint, timeout=PATIENT)
        chat(session_id)
        [warning] = warnings()
        assert "CERTIFICATE_VERIFY_FAILED" in warning


def test_many_sessions_at_once(install, collector, warnings):
    async def main():
        return await asyncio.gather(*(looping_agent().run("Go.") for _ in range(40)), return_exceptions=True)

    install()
    refusals = asyncio.run(main())
    assert {collector.session(refusal.session_id)["model_calls"] for refusal in refusals} == {4}
    assert warnings() == []
    assert sum(thread.name.startswith("runguard") for thread in threading.enumerate()) <= 20


def test_question_waits_for_the_spans_that_are_being_posted_in_the_background(
    install, proxy, trace_app, monkeypatch, session_id
):
    def hold_the_spans(request):
        if request.spans:
            in_flight.set()
            overtaken.wait(0.3)
        elif in_flight.is_set():
            overtaken.set()

    in_flight, overtaken = threading.Event(), threading.Event()
    app = trace_app()
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", app.provider)
    install(endpoint=proxy.url)
    with runguard.session(session_id, budget_usd=1e-6):
        runguard.check()
        proxy.interfere = hold_the_spans
        app.tracer.start_span("chat", attributes={"gen_ai.usage.input_tokens": 1000}).end()
        assert in_flight.wait(PATIENT)
        assert stopped(runguard.check)[0].detector == "budget"
