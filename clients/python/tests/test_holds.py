"""A limit holds under parallel calls, and refuses none that fits."""

import asyncio
import json
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import openai
import pytest
import runguard
from pydantic_ai import Agent, ModelHTTPError, ModelRequest, ModelResponse, TextPart, direct
from pydantic_ai.capabilities import AbstractCapability, ProcessHistory
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from runguard import _client
from runguard._plan import text_bytes
from test_budgets import MONTHLY

from examples.collector import Collector, wait_until

httpx = pytest.importorskip(openai.DefaultAsyncHttpxClient.__mro__[1].__module__.partition(".")[0])

# A word of the prompt is one token, and costs $0.0005.
LIMITED = {
    "budgets": [MONTHLY | {"limit_usd": 20, "warn_model": True}],
    "detectors": {"budget": {"session_usd": 1000}},
    "pricing": {"models": {"gpt-4o": {"input": 500, "output": 100}}},
}


@pytest.fixture(scope="module")
def collector():
    with Collector(LIMITED) as running:
        yield running


class Shop:
    """One customer's calls to a scripted provider, each in a session of its own."""

    def __init__(self, way):
        self.way, self.keys = way, {"customer.id": str(uuid.uuid4())}
        self.status, self.seconds, self.requests = 200, 0, []
        self.client = openai.AsyncOpenAI(
            api_key="none",
            base_url="http://127.0.0.1:9/v1",
            max_retries=0,
            http_client=httpx.AsyncClient(transport=httpx.MockTransport(self.answer)),
        )
        self.model = OpenAIChatModel("gpt-4o", provider=OpenAIProvider(openai_client=self.client))
        self.agent = Agent(self.model)

    async def answer(self, request):
        body = json.loads(request.content)
        self.requests.append(body)
        await asyncio.sleep(self.seconds)
        if self.status != 200:
            return httpx.Response(self.status, json={"error": {"message": "Try later."}})
        words = sum(len(message["content"].split()) for message in body["messages"])
        said = {"role": "assistant", "content": "Yes."}
        reply = {"id": str(uuid.uuid4()), "created": 1, "model": "gpt-4o", "object": "chat.completion"}
        if body.get("stream"):
            return httpx.Response(200, content=self.stall(reply | {"choices": [{"index": 0, "delta": said}]}))
        usage = {"prompt_tokens": words, "completion_tokens": 1, "total_tokens": words + 1}
        choices = [{"index": 0, "finish_reason": "stop", "message": said}]
        return httpx.Response(200, json=reply | {"usage": usage, "choices": choices})

    async def stall(self, chunk):
        yield f"data: {json.dumps(chunk)}\n\n".encode()
        await asyncio.Event().wait()

    async def call(self, usd, max_tokens=1, stream=False, session=None):
        prompt, settings = "the " * int(usd * 2000), {"max_tokens": max_tokens}
        with runguard.session(session or uuid.uuid4(), budget_keys=self.keys):
            if self.way == "sdk":
                request = {"model": "gpt-4o", "messages": [{"role": "user", "content": prompt}], **settings}
                reply = await self.client.chat.completions.create(stream=stream, **request)
                if stream:
                    [chunk async for chunk in reply]
            elif self.way == "direct":
                await direct.model_request(self.model, [ModelRequest.user_text_prompt(prompt)], model_settings=settings)
            elif stream:
                async with self.agent.run_stream(prompt, model_settings=settings) as run:
                    await run.get_output()
            else:
                await self.agent.run(prompt, model_settings=settings)

    async def outcome(self, usd, **more):
        try:
            await self.call(usd, **more)
        except runguard.BreakerOpen as refusal:
            return refusal.pattern
        except (openai.APIStatusError, ModelHTTPError) as error:
            return error.status_code
        return "made"

    def spend(self, usd, calls=1, at_once=1, **more):
        async def in_turn():
            return [await self.outcome(usd, **more) for _ in range(calls // at_once)]

        async def together():
            return await asyncio.gather(*(in_turn() for _ in range(at_once)))

        return Counter(outcome for outcomes in asyncio.run(together()) for outcome in outcomes)

    async def under_way(self, usd, **more):
        """Starts a call that the provider never finishes."""
        self.seconds, seen = 0 if more.get("stream") else 3600, len(self.requests)
        task = asyncio.create_task(self.call(usd, **more))
        while len(self.requests) == seen and not task.done():
            await asyncio.sleep(0.01)
        self.seconds = 0
        return task


@pytest.fixture(params=["agent", "traced agent", "sdk"])
def shop(request, install, trace_app):
    if request.param == "traced agent":
        trace_app()
    install(sdks=request.param == "sdk")
    return Shop(request.param)


def test_limit_holds_under_parallel_calls(shop):
    shop.seconds = 1
    assert shop.spend(0.5, calls=200, at_once=200) == {"made": 39, "would_exceed": 161}


def test_call_that_cannot_fit_is_refused(shop):
    assert shop.spend(1, calls=19) == {"made": 19}
    with pytest.raises(runguard.BreakerOpen, match=r"would not fit: it is estimated at \$1[45]\.\d\d, and \$0\.9\d is"):
        asyncio.run(shop.call(15))
    assert shop.spend(0.1) == {"made": 1}


def test_no_call_that_fits_is_refused(shop):
    shop.seconds = 0.5
    assert shop.spend(0.01, calls=50, at_once=50, max_tokens=100_000) == {"made": 50}


def test_limit_is_not_used_up_by_failed_calls(shop):
    shop.status = 429
    assert shop.spend(0.5, calls=100, at_once=10) == {429: 100}
    shop.status = 200
    assert shop.spend(0.5, calls=38) == {"made": 38}


def test_cancelled_stream_frees_its_hold(shop):
    async def cancel():
        task = await shop.under_way(8, stream=True)
        await asyncio.sleep(0.1)
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
        # The stream is charged, and the two would not fit if it were still held as well.
        return await shop.outcome(8)

    assert asyncio.run(cancel()) == "made"


def test_direct_call_is_held_once(install):
    install()
    shop = Shop("direct")
    shop.seconds = 0.2
    assert shop.spend(12, calls=3, at_once=3) == {"made": 1, "would_exceed": 2}


def test_threads_wait_too(install, model):
    def call(_):
        with suppress(runguard.BreakerOpen), runguard.session(session_id, budget_usd=2):
            client.chat.completions.create(
                model="gpt-4o", max_tokens=40, messages=[{"role": "user", "content": prompt}]
            )

    install(sdks=True)
    client, session_id, prompt = openai.OpenAI(), uuid.uuid4(), "the " * 1000
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(call, range(20)))
    assert len(model.requests) == 3


def test_wait_is_bounded_and_leaves_the_loop_free(install, monkeypatch):
    async def wait():
        task = await shop.under_way(12)
        waiting, ticks = asyncio.create_task(shop.call(12)), 0
        while not waiting.done():
            await asyncio.sleep(0)
            ticks += 1
        task.cancel()
        return waiting.exception(), ticks

    monkeypatch.setattr(_client, "_LONGEST_WAIT_SECONDS", 0.5)
    install(sdks=True, on_trip=pytest.fail)
    shop = Shop("sdk")
    error, ticks = asyncio.run(wait())
    assert (error.pattern, error.cooldown_remaining_seconds, ticks > 100) == ("busy", 1, True)
    assert "try again" in error.user_message


def test_restart_forgets_holds():
    async def restart():
        task = await shop.under_way(12)
        collector.stop()
        collector.start()
        outcome = await shop.outcome(12)
        task.cancel()
        return outcome

    with Collector(LIMITED) as collector:
        runguard.install(endpoint=collector.gate_url, timeout=30, sdks=True, fail_closed=True)
        shop = Shop("sdk")
        assert asyncio.run(restart()) == "made"
        runguard.uninstall()


@pytest.mark.parametrize(("fail_closed", "outcome"), [(False, 429), (True, None)])
def test_outage_leaves_no_hold(install, proxy, fail_closed, outcome):
    def lose_the_answer(request):
        proxy.forward(request)
        return 503, b""

    install(endpoint=proxy.url, sdks=True, fail_closed=fail_closed)
    shop = Shop("sdk")
    shop.status, proxy.interfere = 429, lose_the_answer
    assert shop.spend(12) == {outcome: 1}
    shop.status, proxy.interfere = 200, lambda request: None
    wait_until(lambda: not _client.current_client().gate.is_down, "the outage to end")
    assert shop.spend(12) == {"made": 1}


def test_call_that_another_capability_answers_leaves_no_hold(install):
    class Cache(AbstractCapability):
        async def wrap_model_request(self, ctx, *, request_context, handler):
            return ModelResponse([TextPart("Yes.")])

    install()
    shop = Shop("agent")
    shop.agent = Agent(shop.model, capabilities=[Cache()])
    assert shop.spend(12, calls=2) == {"made": 2}


def test_history_that_will_be_trimmed_is_not_refused_for_its_size(install):
    install()
    shop = Shop("agent")
    trim = ProcessHistory(lambda _: [ModelRequest.user_text_prompt("Go on.")])
    shop.agent = Agent(shop.model, capabilities=[trim])
    assert shop.spend(30, calls=2) == {"made": 2}


def test_model_is_told_once_that_its_money_is_nearly_gone(shop, session_id):
    for usd in (16, 0.1, 0.1):
        shop.spend(usd, session=session_id)
    assert ["nearly gone" in request["messages"][-1]["content"] for request in shop.requests] == [False, True, False]


def test_only_text_counts():
    encoded = "QUJD" * 1000
    image = {"type": "image", "source": {"data": encoded}, "image_url": f"data:image/png;base64,{encoded}"}
    assert text_bytes([{"content": [image, {"text": encoded}, b"raw", "会社"]}]) == len("image") + 4000 + 6
