"""Calls that cost money and are no step of an agent."""

import asyncio
import contextlib

import anthropic
import openai
import pytest
import runguard
from pydantic_ai import Agent, Embedder, ImageGenerator, ModelRequest, direct
from pydantic_ai.embeddings import TestEmbeddingModel as ScriptedEmbeddings
from pydantic_ai.models.batch import BatchRequest
from sdk_loops import Chat, loop
from support import PATIENT, chatty_agent, stopped

from examples.collector import Collector
from examples.stacks.model import ANSWER, runaway

HELLO = [{"role": "user", "content": "Hi."}]
PROMPT = [ModelRequest.user_text_prompt("word " * 40_000)]
VECTOR = {"model": "text-embedding-3-small", "data": [{"embedding": [1.0]}], "usage": {"prompt_tokens": 1_000_000}}
IMAGE = {
    "data": [{"b64_json": "iVBORw0KGgo="}],
    "usage": {
        "input_tokens": 1000,
        "output_tokens": 4000,
        "total_tokens": 5000,
        "input_tokens_details": {"text_tokens": 1000, "image_tokens": 0},
        "output_tokens_details": {"text_tokens": 0, "image_tokens": 4000},
    },
}
COMPACTED = {"id": "resp_1", "output": [], "usage": {"input_tokens": 100_000, "output_tokens": 1000}}


def embed():
    return openai.OpenAI().embeddings.create(model="text-embedding-3-small", input="cat")


# The call, the provider's reply and the bill.
COUNTED = {
    "embedding": (embed, VECTOR, 0.02),
    "image": (lambda: openai.OpenAI().images.generate(model="gpt-image-1", prompt="cat"), IMAGE, 0.165),
    "edit": (lambda: openai.OpenAI().images.edit(model="gpt-image-1", image=b"png", prompt="cat"), IMAGE, 0.165),
    "compaction": (lambda: openai.OpenAI().responses.compact(model="gpt-4o", input="Hi."), COMPACTED, 0.26),
    "async image": (
        lambda: asyncio.run(openai.AsyncOpenAI().images.with_raw_response.generate(model="gpt-image-1", prompt="cat")),
        IMAGE,
        0.165,
    ),
    "Embedder": (lambda: Embedder("openai:text-embedding-3-small").embed_query_sync("cat"), VECTOR, 0.02),
    "ImageGenerator": (lambda: ImageGenerator("openai:gpt-image-1").generate_sync("cat"), IMAGE, 0.165),
}
UNCOUNTED = {
    "/batches": lambda: openai.OpenAI().batches.create(
        input_file_id="file", endpoint="/v1/responses", completion_window="24h"
    ),
    "/v1/messages/batches": lambda: anthropic.Anthropic().messages.batches.create(requests=[]),
    "/audio/speech": lambda: openai.OpenAI().audio.speech.create(model="tts-1", voice="alloy", input="Hi."),
    "/rerank": lambda: openai.OpenAI().post("/rerank", cast_to=object, body={}),
}


@pytest.fixture
def block(collector, session_id):
    return lambda: collector.operate(session_id, "block", duration="1h")


@pytest.mark.parametrize("name", COUNTED)
def test_call_is_charged_and_then_refused(install, model, collector, block, warnings, session_id, name):
    call, reply, usd = COUNTED[name]
    install(sdks=not name[0].isupper())
    model.always(reply)
    with runguard.session(session_id):
        call()
        assert collector.session(session_id)["cost_usd"] == pytest.approx(usd)
        block()
        stopped(call)
    assert (len(model.headers), warnings()) == (1, [])


@pytest.mark.parametrize("route", UNCOUNTED)
def test_call_without_usage_is_named_and_refused(install, model, block, warnings, session_id, route):
    install(sdks=True)
    model.always({})
    with runguard.session(session_id):
        UNCOUNTED[route]()
        block()
        stopped(UNCOUNTED[route])
    [warning] = warnings()
    assert (len(model.headers), f"calls to {route} are" in warning) == (1, True)


UNSEEN = {
    **UNCOUNTED,
    "realtime": lambda: openai.OpenAI().realtime.connect(model="gpt-realtime"),
    "async responses over a WebSocket": lambda: openai.AsyncOpenAI().responses.connect(),
}


@pytest.mark.parametrize("name", UNSEEN)
def test_uncounted_call_is_a_blind_spot(model, warnings, name):
    model.always({})
    with Collector() as collector:
        runguard.install(sdks=True, endpoint=collector.gate_url, timeout=PATIENT)
        UNSEEN[name]()
        runguard.uninstall()
        [spot] = collector.admin("/v1/blind-spots")["blind_spots"]
    assert "log names them" in spot["fix"]
    assert len(warnings()) == 1


def test_stopped_session_can_still_do_what_is_free(install, model, block, warnings, session_id):
    install(sdks=True)
    model.always({})
    block()
    with runguard.session(session_id):
        openai.OpenAI().batches.cancel("batch")
        openai.OpenAI().batches.retrieve("batch")
        openai.OpenAI().responses.cancel("resp")
        openai.OpenAI().responses.input_tokens.count(model="gpt-4o", input="Hi.")
        openai.OpenAI().files.create(file=b"text", purpose="batch")
        anthropic.Anthropic().messages.count_tokens(model="claude-sonnet-4-5", messages=HELLO)
    assert (len(model.headers), warnings()) == (6, [])


def test_cheap_embeddings_and_many_equal_images_trip_nothing(install, model, collector, session_id):
    install(sdks=True)
    with runguard.session(session_id):
        model.always(VECTOR | {"usage": {"prompt_tokens": 5}})
        for _ in range(8):
            embed()
        model.always(IMAGE)
        for _ in range(12):
            COUNTED["image"][0]()
        for turn in range(8):
            chatty_agent().run_sync(f"{turn} " + "word " * 40_000)
    assert collector.session(session_id)["trips"] == []


def test_embedding_takes_neither_the_warning_nor_the_last_answer(model):
    class Searching(Chat):
        def take(self, reply):
            with contextlib.suppress(runguard.BreakerOpen, openai.NotFoundError):
                embed()
            return super().take(reply)

    with Collector({"detectors": {"tool_storm": {"action": "warn"}}}) as collector:
        runguard.install(sdks=True, endpoint=collector.gate_url, timeout=PATIENT, last_answer=True)
        model.start_over(runaway)
        with runguard.guard():
            assert loop(Searching()) == ANSWER
        assert sum("RunGuard" in str(request) for request in model.requests) == 2
        runguard.uninstall()


async def stream_directly(model):
    async with direct.model_request_stream(model, PROMPT) as stream:
        async for _ in stream:
            pass
    return stream.get()


def stream_synchronously(model):
    with direct.model_request_stream_sync(model, PROMPT) as stream:
        list(stream)
        return stream.response


DIRECT = {
    "request": lambda model: direct.model_request_sync(model, PROMPT),
    "stream": lambda model: asyncio.run(stream_directly(model)),
    "sync stream": stream_synchronously,
}


@pytest.mark.parametrize("sdks", [False, True])
@pytest.mark.parametrize("provider", ["openai", "another"])
@pytest.mark.parametrize("way", DIRECT)
def test_pydantic_ai_direct(install, model, collector, tracing, session_id, way, provider, sdks):
    def call():
        return DIRECT[way]("openai:gpt-4o" if provider == "openai" else chatty_agent().model)

    install(sdks=sdks)
    with runguard.session(session_id):
        usd = float(call().cost().total_price)
    with runguard.session(session_id, budget_usd=1e-6):
        assert stopped(call)[0].detector == "budget"
    if tracing:
        tracing.provider.force_flush()
    assert collector.session(session_id)["cost_usd"] == pytest.approx(usd)


def test_embedder_that_the_app_traces_counts_once(install, collector, trace_app, session_id):
    install()
    app = trace_app()
    with runguard.session(session_id):
        Embedder(ScriptedEmbeddings("text-embedding-3-small"), instrument=app.settings).embed_query_sync("cat " * 1000)
    posted = collector.admin("/v1/sessions?limit=1000")["sessions"]
    app.provider.force_flush()
    exported = collector.admin("/v1/sessions?limit=1000")["sessions"]
    assert collector.session(session_id)["cost_usd"] > 0
    assert sum(one["cost_usd"] for one in exported) == pytest.approx(sum(one["cost_usd"] for one in posted), abs=1e-8)


def test_pydantic_ais_batches_are_refused(install, model, block, session_id):
    install()
    block()
    with runguard.session(session_id):
        stopped(direct.model_request_batch("openai:gpt-4o", [BatchRequest(custom_id="1", messages=PROMPT)]))
    assert model.headers == []


MARKED = {
    "sdk": lambda: openai.OpenAI().chat.completions.create(model="gpt-4o", messages=HELLO, extra_headers={"Own": "1"}),
    "agent": lambda: Agent("openai:gpt-4o", model_settings={"extra_headers": {"Own": "1"}}).run_sync("Hi."),
    "streaming agent": lambda: (
        Agent("openai:gpt-4o", model_settings={"extra_headers": {"Own": "1"}}).run_stream_sync("Hi.").get_output()
    ),
    "direct": lambda: direct.model_request_sync(
        "openai:gpt-4o", PROMPT, model_settings={"extra_headers": {"Own": "1"}}
    ),
}


@pytest.mark.parametrize("name", MARKED)
def test_call_is_marked_for_the_proxy_only_if_it_is_guarded(install, model, dead_endpoint, name):
    install(sdks=name == "sdk")
    MARKED[name]()
    install(sdks=name == "sdk", endpoint=dead_endpoint)
    MARKED[name]()
    runguard.uninstall()
    MARKED[name]()
    assert [(sent["Own"], sent["X-RunGuard-Guarded"]) for sent in model.headers] == [
        ("1", "1"),
        ("1", None),
        ("1", None),
    ]
