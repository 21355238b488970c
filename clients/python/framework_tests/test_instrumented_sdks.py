"""Hand-written loops whose SDK the app instruments itself."""

import checks
import openai
import pytest
import runguard
from openinference.instrumentation.openai import OpenAIInstrumentor as OpenInference
from opentelemetry import trace
from opentelemetry.instrumentation.genai.anthropic import AnthropicInstrumentor
from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor

from clients.python.tests.sdk_loops import APIS, loop

PAIRS = {
    "chat, OpenInference": ("chat", OpenInference),
    "responses, OpenInference": ("responses", OpenInference),
    "chat, OpenTelemetry": ("chat", OpenAIInstrumentor),
    "responses, OpenTelemetry": ("responses on the server", OpenAIInstrumentor),
    "messages, OpenTelemetry": ("messages", AnthropicInstrumentor),
}


@pytest.fixture(params=PAIRS)
def pair(request):
    return PAIRS[request.param]


@pytest.fixture
def tracing(pair, trace_with):
    return trace_with(pair[1])


@pytest.fixture(params=["sync", "stream", "async", "async stream"])
def way(request):
    return request.param


@pytest.fixture(params=["alone", "under a span"])
def answer(request, pair, way, tracing):
    def answer():
        span = tracing.get_tracer("app").start_span("request") if request.param != "alone" else trace.INVALID_SPAN
        with trace.use_span(span, end_on_exit=True):
            return loop(APIS[pair[0]](), way)

    return answer


@pytest.mark.parametrize("instrumentor", [OpenInference, OpenAIInstrumentor])
def test_side_calls_count_once(instrumentor, trace_with, model, collector, session_id):
    tracing, client = trace_with(instrumentor), openai.OpenAI()
    usage = {"prompt_tokens": 1_000_000, "completion_tokens": 0, "total_tokens": 1_000_000}
    with runguard.session(session_id):
        model.always({"model": "text-embedding-3-small", "data": [{"embedding": [1.0], "index": 0}], "usage": usage})
        client.embeddings.create(model="text-embedding-3-small", input="cat")
        model.always({"id": "cmpl-1", "model": "gpt-3.5-turbo-instruct", "choices": [], "usage": usage})
        client.completions.create(model="gpt-3.5-turbo-instruct", prompt="cat")
    tracing.force_flush()
    assert collector.session(session_id)["cost_usd"] == pytest.approx(0.02 + 1.5)


def test_runaway(answer, model, collector, tracing):
    checks.runaway_is_stopped(answer, model, collector, tracing)


def test_healthy_run(answer, model, collector, tracing, session_id):
    checks.healthy_run_finishes(answer, model, collector, tracing, session_id)
    assert len(tracing.memory.get_finished_spans()) >= 6
