"""A streamed response runs after its handler has returned, and must still be its customer's."""

import uuid

import openai
import pytest
import runguard
from fastapi import BackgroundTasks, FastAPI, Request
from fastapi.responses import StreamingResponse
from fastapi.testclient import TestClient
from support import PATIENT, chatty_agent
from test_budgets import MONTHLY, PROMPT, balance

from examples.collector import Collector


@pytest.fixture(scope="module")
def collector():
    with Collector({"budgets": [MONTHLY]}) as running:
        yield running


@pytest.fixture
def customer():
    return f"acme-{uuid.uuid4()}"


async def body(**options):
    for part in range(2):
        yield (await chatty_agent().run(f"{part} {PROMPT}", **options)).output


def sync_body():
    for part in range(2):
        yield chatty_agent().run_sync(f"{part} {PROMPT}").output


@pytest.mark.parametrize("stream", [body, sync_body])
def test_response_made_inside_a_session_stays_in_it(install, collector, customer, session_id, stream):
    app = FastAPI()

    @app.get("/")
    def chat():
        with runguard.session(session_id, budget_keys={"customer.id": customer}):
            return StreamingResponse(stream())

    install()
    assert TestClient(app).get("/").text == "Hello.Hello."
    assert collector.session(session_id)["cost_usd"] == balance(collector, customer) == pytest.approx(0.2, rel=0.01)


@pytest.mark.parametrize("names_session", [False, True])
def test_middleware_covers_all_of_a_request(collector, model, customer, session_id, names_session):
    async def customer_of(scope):
        name = Request(scope).headers.get("customer")
        return name and {"customer.id": name}

    def summarise():
        openai.OpenAI().chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": PROMPT}])

    app = FastAPI()

    @app.middleware("http")
    async def in_another_task(request, call_next):
        return await call_next(request)

    @app.get("/")
    def chat(tasks: BackgroundTasks):
        tasks.add_task(summarise)
        return StreamingResponse(body(conversation_id=None if names_session else session_id))

    session_of = (lambda _: session_id) if names_session else None
    app.add_middleware(runguard.ASGIMiddleware, budget_keys=customer_of, session_id=session_of)
    runguard.configure(endpoint=collector.gate_url, timeout=PATIENT, sdks=True)
    with TestClient(app) as browser:
        browser.get("/", headers={"customer": customer})
        assert collector.session(session_id)["model_calls"] == 2 + names_session
        browser.get("/")
    assert balance(collector, customer) == pytest.approx(0.3, rel=0.01)
