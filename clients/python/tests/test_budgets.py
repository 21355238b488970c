"""Budgets that several sessions share."""

import asyncio
import pickle
import uuid
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import openai
import pytest
import runguard
from runguard import _gate
from support import PATIENT, chatty_agent, stopped

from examples.collector import Collector
from examples.scripted import metered
from examples.stacks import with_openai

# With the reply, a call costs a little over $0.10.
PROMPT = "word" * 40_000
# It is about noon there, so no period ends during a test.
NOON_ZONE = f"Etc/GMT{datetime.now(UTC).hour - 12:+d}"
MONTHLY = {"name": "monthly", "by": ["customer.id"], "period": "month", "limit_usd": 1, "timezone": NOON_ZONE}


@pytest.fixture(scope="module")
def collector():
    with Collector({"budgets": [MONTHLY]}) as running:
        yield running


def balance(collector, customer):
    [found] = [row for row in collector.admin("/v1/budgets?name=monthly")["budgets"] if row["key"] == customer]
    return found["spent_usd"]


async def chat(customer, turns):
    with runguard.session(uuid.uuid4(), budget_keys={"customer.id": customer}):
        for turn in range(turns):
            await chatty_agent().run(f"{turn} {PROMPT}")


def spend_all(customer):
    return stopped(chat(customer, 20))


def test_sessions_of_one_customer_stop_at_their_limit_and_another_carries_on(install, collector, tracing):
    async def together():
        return await asyncio.gather(*(chat(acme, 8) for _ in range(3)), chat(other, 8), return_exceptions=True)

    acme, other = f"acme-{uuid.uuid4()}", f"other-{uuid.uuid4()}"
    install()
    with metered(100) as meter:
        *refusals, carried_on = asyncio.run(together())
    assert carried_on is None
    assert [(refusal.detector, refusal.pattern) for refusal in refusals] == [("budget", "would_exceed")] * 3
    assert len({refusal.session_id for refusal in refusals}) == 3
    # A tenth call would pass the limit.
    assert meter.calls - 8 == 9
    if tracing:
        tracing.provider.force_flush()
    assert balance(collector, acme) == pytest.approx(0.1 * (meter.calls - 8), rel=0.01)
    assert balance(collector, other) == pytest.approx(0.8, rel=0.01)


@pytest.mark.parametrize("name", ["acme", "A & B, Ltd; 100% +1 =会社"])
def test_new_session_is_refused_before_its_first_call(install, name):
    customer = f"{name}-{uuid.uuid4()}"
    install(last_answer=True)
    assert spend_all(customer)[1] == 9
    with runguard.guard(budget_keys={"customer.id": customer}):
        assert stopped(chatty_agent().run(PROMPT))[1] == 0


def test_spent_budget_holds_for_new_sessions_while_the_gate_is_down(install, proxy):
    customer = f"a/b 100% {uuid.uuid4()}"
    install(endpoint=proxy.url)
    spend_all(customer)
    proxy.interfere = lambda request: (503, b"")
    refusal, made = spend_all(customer)
    assert (refusal.pattern, made) == ("would_exceed", 0)
    asyncio.run(chat("another", 1))
    chatty_agent().run_sync("Hi.")


def test_refusal_says_which_budget_and_when_it_renews(install):
    customer = f"acme-{uuid.uuid4()}"
    install()
    refusal, _ = spend_all(customer)
    next_month = datetime.now(ZoneInfo(NOON_ZONE)).replace(day=28) + timedelta(days=4)
    renewal = next_month.replace(day=1, hour=0, minute=0, second=0, microsecond=0).astimezone(UTC)
    budget = refusal.budget
    assert (budget.name, budget.key, budget.limit_usd) == ("monthly", customer, 1)
    assert budget.spent_usd == pytest.approx(0.9, rel=0.01)
    assert budget.renews_at == renewal
    assert f"budget 'monthly' renews at {renewal.date()}" in str(refusal)
    assert refusal.user_message == f"The usage limit has been reached. It renews on {renewal:%Y-%m-%d at %H:%M} UTC."
    assert pickle.loads(pickle.dumps(refusal)).budget == budget


def test_keys_of_the_process_and_of_enclosing_sessions_add_up(trace_app):
    team = MONTHLY | {"name": "team", "by": ["team", "customer.id"], "limit_usd": 0.25, "services": ["shop"]}
    with Collector({"budgets": [team]}) as collector:
        app = trace_app(collector, resource={"service.name": "shop"})
        runguard.install(endpoint=collector.gate_url, timeout=PATIENT, budget_keys={"team": "sales"})
        assert spend_all(7)[1] == 2
        assert spend_all(7)[1] == 0
        assert spend_all(8)[0].budget.key == "sales/8"
        runguard.uninstall()
        assert app.provider.force_flush()


def test_calls_through_an_sdk_are_charged_and_refused(install, collector, model):
    customer = f"acme-{uuid.uuid4()}"
    install(sdks=True)
    with runguard.guard(budget_keys={"customer.id": customer}):
        with_openai.answer()
    runguard.uninstall()
    assert balance(collector, customer) == pytest.approx(model.bill_usd)
    spend_all(customer)
    with runguard.guard(budget_keys={"customer.id": customer}):
        create = openai.OpenAI().chat.completions.create
        refusal, _ = stopped(lambda: create(model="gpt-4o", messages=[{"role": "user", "content": 4 * PROMPT}]))
    assert refusal.budget.key == customer
    assert len(model.requests) == 6


def test_one_call_sessions_are_charged_without_waiting_for_the_sweeper(install, collector, model, monkeypatch):
    monkeypatch.setattr(_gate, "_SWEEP_SECONDS", 3600)
    customer = f"acme-{uuid.uuid4()}"
    install(sdks=True, budget_keys={"customer.id": customer})
    openai.OpenAI().chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": "Hi."}])
    assert balance(collector, customer) == pytest.approx(model.bill_usd)
