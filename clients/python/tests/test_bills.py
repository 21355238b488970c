"""What providers bill beyond plain tokens, through the real SDKs."""

import asyncio
import time
import types

import anthropic
import openai
import pytest
import runguard
from pydantic_ai import Agent
from runguard import _own_span
from support import PATIENT, run_script, stopped

from examples.stacks import wire
from examples.stacks.model import Handler

HELLO = [{"role": "user", "content": "Hi."}]
TOKENS = {"input_tokens": 100_000, "output_tokens": 10_000}
OWN = {"type": "message", **TOKENS}
ADVICE = {"type": "advisor_message", "model": "claude-opus-5", "input_tokens": 100_000, "output_tokens": 2000}
COMPACTION = {"type": "compaction", "input_tokens": 180_000, "output_tokens": 3600}
NO_CACHE = {"cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}

# The model, what the usage has from the start of a stream, what it gains at the end, and the bill.
CLAUDE = {
    "fast mode": ("claude-opus-5", {"speed": "fast"}, {}, 1.50),
    "advisor": ("claude-haiku-4-5", {}, {"iterations": [OWN | NO_CACHE, ADVICE | NO_CACHE]}, 0.70),
    "compaction": ("claude-opus-5", {}, {"iterations": [COMPACTION | NO_CACHE, OWN | NO_CACHE]}, 1.74),
    "searches": ("claude-opus-5", {}, {"server_tool_use": {"web_search_requests": 20, "web_fetch_requests": 3}}, 0.95),
    "in the US": ("claude-opus-5", {"inference_geo": "us"}, {}, 0.825),
}


@pytest.fixture(autouse=True)
def installed(install):
    install(sdks=True)


@pytest.fixture
def cost(collector, session_id):
    return lambda: pytest.approx(collector.session(session_id)["cost_usd"])


def claude(model, case):
    name, early, late, usd = CLAUDE[case]
    reply = wire.Reply(name, "Hello.")
    first, *middle, delta, stop = wire.messages_events(reply, {})
    first["message"]["usage"] = {**TOKENS, "output_tokens": 1, **early}
    delta["usage"] = {"output_tokens": 10_000, "input_tokens": None, **late}
    model.always(wire.messages(reply) | {"usage": TOKENS | early | late}, [first, *middle, delta, stop])
    return name, usd


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("case", CLAUDE)
def test_anthropics_bill(model, cost, session_id, case, streamed):
    name, usd = claude(model, case)
    with runguard.session(session_id):
        list(anthropic.Anthropic().beta.messages.create(model=name, max_tokens=10, messages=HELLO, stream=streamed))
    assert cost() == usd


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("case", CLAUDE)
def test_anthropics_bill_under_pydantic_ai(install, model, tracing, cost, session_id, case, streamed):
    async def ignore(_, events):
        async for _ in events:
            pass

    install()
    name, usd = claude(model, case)
    agent = Agent(f"anthropic:{name}", model_settings={"max_tokens": 10})
    agent.run_sync("Hi.", conversation_id=session_id, event_stream_handler=ignore if streamed else None)
    if tracing:
        tracing.provider.force_flush()
    assert cost() == usd


def response(name="gpt-5", **more):
    return wire.responses(wire.Reply(name, "Hello.", input_tokens=100_000, output_tokens=10_000)) | more


def test_openais_tier_and_searches(model, cost, session_id):
    searches = [{"type": "web_search_call", "action": {"type": kind}} for kind in ("search", "open_page", "search")]
    model.always(response(service_tier="priority", output=[*searches, {"type": "file_search_call"}]))
    with runguard.session(session_id):
        openai.OpenAI().responses.create(model="gpt-5", input="Hi.")
    assert cost() == 0.45 + 2 * 0.01 + 0.0025


def test_ollama_is_free(model, cost, session_id):
    model.always(wire.chat(wire.Reply("llama3.2", "Hello.", input_tokens=100_000)))
    # By way of the scripted provider as a proxy, so that nothing goes to Ollama's real port.
    client = openai.OpenAI(base_url="http://127.0.0.1:11434/v1", http_client=openai.DefaultHttpxClient(proxy=model.url))
    with runguard.session(session_id):
        client.chat.completions.create(model="llama3.2", messages=HELLO)
    assert cost() == 0


def test_call_that_timed_out_after_a_long_wait_is_estimated(model, collector, session_id, monkeypatch):
    class Silent(Handler):
        def answer(self, request):
            self.rfile.read()

    model.RequestHandlerClass = Silent
    monkeypatch.setattr(_own_span, "time", types.SimpleNamespace(time_ns=lambda: time.time_ns() + 120 * 10**9))
    history = [{"role": "user", "content": "word " * 80_000}, {"role": "assistant", "content": "Yes?"}, *HELLO]
    with runguard.session(session_id), pytest.raises(openai.APITimeoutError):
        openai.OpenAI(timeout=0.2, max_retries=0).chat.completions.create(model="gpt-4o", messages=history)
    # The input alone comes to $0.25.
    assert 0.25 < collector.session(session_id)["cost_usd"] < 0.35


STREAMS = {
    "chat": (openai.OpenAI, openai.AsyncOpenAI, lambda client: client.chat.completions, {"messages": HELLO}),
    "responses": (openai.OpenAI, openai.AsyncOpenAI, lambda client: client.responses, {"input": "Hi."}),
    "messages": (
        anthropic.Anthropic,
        anthropic.AsyncAnthropic,
        lambda client: client.messages,
        {"messages": HELLO, "max_tokens": 10, "model": "claude-sonnet-4-5"},
    ),
}


@pytest.mark.parametrize("way", ["lines", "small pieces", "whole", "async lines"])
@pytest.mark.parametrize("api", STREAMS)
def test_stream_that_is_read_raw_keeps_its_usage(model, cost, session_id, api, way):
    sync_client, async_client, resource, request = STREAMS[api]
    request = {"model": "gpt-4o", "stream": True, **request}

    async def read_async():
        async with async_client() as client, resource(client).with_streaming_response.create(**request) as raw:
            return "\n".join([line async for line in raw.iter_lines()])

    def read():
        with resource(sync_client()).with_streaming_response.create(**request) as raw:
            if way == "lines":
                return "\n".join(raw.iter_lines())
            return (raw.read() if way == "whole" else b"".join(raw.iter_bytes(7))).decode()

    with runguard.session(session_id):
        text = asyncio.run(read_async()) if way == "async lines" else read()
    assert cost() == model.bill_usd
    assert text.rstrip().endswith("[DONE]" if api == "chat" else "}")
    assert ("usage" in text) is (api != "chat")


@pytest.mark.parametrize("newline", ["\r\n", "\n"])
def test_stream_in_odd_pieces_and_without_a_last_blank_line(model, cost, session_id, newline):
    class Odd(Handler):
        def send(self, status, content_type, *chunks):
            text = ": hello\n\n" + "".join(chunks[:-1]).rstrip()
            super().send(status, content_type, *text.replace("\n", newline))

    model.RequestHandlerClass = Odd
    with runguard.session(session_id):
        chunks = list(openai.OpenAI().chat.completions.create(model="gpt-4o", messages=HELLO, stream=True))
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks).startswith("Gift cards")
    assert cost() == model.bill_usd


class TestBackground:
    @pytest.fixture
    def done(self, model):
        """The provider answers that the response is queued, until a test has it give this one."""
        usage = {"input_tokens": 20_000, "output_tokens": 20_000}
        done = response("gpt-5-pro", background=True, usage=usage)
        model.always(done | {"status": "queued", "output": [], "usage": None})
        return done

    def begin(self, session_id, **limits):
        with runguard.session(session_id, **limits):
            return openai.OpenAI().responses.create(model="gpt-5-pro", input="Think hard.", background=True).id

    @pytest.mark.parametrize("way", ["retrieve", "cancel", "stream"])
    def test_is_charged_once_to_the_session_that_began_it(self, model, collector, cost, done, session_id, way):
        responses, id = openai.OpenAI().responses, self.begin(session_id, budget_usd=1)
        for _ in range(5):
            responses.retrieve(id)
        model.always(done, [{"type": "response.completed", "response": done}])
        if way == "cancel":
            responses.cancel(id)
        else:
            list(responses.retrieve(id, stream=way == "stream"))
        assert cost() == 2.70
        with runguard.session(session_id):
            assert responses.retrieve(id).output_text == "Hello."
            assert stopped(runguard.check)[0].detector == "budget"
        assert (cost(), collector.session(session_id)["model_calls"]) == (2.70, 1)

    def test_is_charged_once_when_other_processes_retrieve_it(self, model, collector, cost, done, session_id):
        script = f"""
        import openai, runguard
        runguard.install(sdks=True, endpoint="{collector.gate_url}", timeout={PATIENT})
        with runguard.session("{session_id}"):
            openai.OpenAI().responses.retrieve("{self.begin(session_id)}")
        """
        model.always(done)
        run_script(script)
        assert cost() == 2.70
        openai.OpenAI().responses.retrieve(done["id"])
        assert cost() == 2.70

    def test_looking_up_an_old_or_ordinary_response_costs_nothing(self, model, cost, warnings, session_id):
        with runguard.session(session_id):
            openai.OpenAI().responses.create(model="gpt-4o", input="Hi.")
            for old in (response(), response(background=True, created_at=time.time() - 86_400)):
                model.always(old)
                openai.OpenAI().responses.retrieve(old["id"])
        assert cost() == model.bill_usd
        assert ["an hour old" in warning for warning in warnings()] == [True]

    def test_loop_is_stopped(self, model, session_id):
        def work():
            responses, previous, news = openai.OpenAI().responses, openai.omit, "Find it."
            for _ in range(10):
                call = wire.Reply("gpt-4o", tool="search", arguments={"q": "it"}, input_tokens=9, output_tokens=9)
                done = wire.responses(call) | {"background": True}
                model.always(done | {"status": "queued", "output": [], "usage": None})
                previous = responses.create(
                    model="gpt-4o", input=news, previous_response_id=previous, background=True
                ).id
                model.always(done)
                [asked] = responses.retrieve(previous).output
                news = [{"type": "function_call_output", "call_id": asked.call_id, "output": "nothing"}]

        assert stopped(work)[0].detector == "tool_storm"
