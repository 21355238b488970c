"""Processes that end without running their exit handlers."""

from support import PATIENT, run_script
from test_budgets import MONTHLY
from test_other_frameworks import HAND_WRITTEN_AGENT

from examples.collector import Collector
from examples.stacks.model import runaway

POOL = """
import asyncio, multiprocessing, openai, warnings

warnings.simplefilter("ignore", DeprecationWarning)
ASK = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Hi."}]}
# Loaded once, and not in every worker.
openai.OpenAI().chat.completions
TOOLS = [{"type": "function", "function": {"name": "search"}}]
runguard.install(sdks=True, timeout=%d, budget_keys={"customer.id": "acme"})

def answers(): openai.OpenAI().chat.completions.create(**ASK)
def asks_for_a_tool(): openai.OpenAI().chat.completions.create(**ASK, tools=TOOLS)
def streams(): list(openai.OpenAI().chat.completions.create(**ASK, stream=True))

async def streams_async():
    async with openai.AsyncOpenAI() as client:
        async for _ in await client.chat.completions.create(**ASK, stream=True):
            pass

@runguard.guard()
def checks():
    runguard.check()
    call_model()

@runguard.guard()
async def checks_async():
    await runguard.acheck()
    call_model()

@runguard.guard()
def generates():
    runguard.check()
    yield call_model()

def job(work):
    result = work()
    asyncio.run(result) if asyncio.iscoroutine(result) else list(result or ())

with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
    pool.map(job, [answers, asks_for_a_tool, streams, streams_async, checks, checks_async, generates], 1)
"""


def test_forked_workers_lose_no_call(model):
    model.start_over(runaway)
    with Collector({"budgets": [MONTHLY | {"limit_usd": 1000}]}) as collector:
        done = run_script(HAND_WRITTEN_AGENT + POOL % PATIENT, RUNGUARD_ENDPOINT=collector.gate_url)
        [budget] = collector.admin("/v1/budgets")["budgets"]
    assert (done.stderr, len(model.requests)) == ("", 4)
    assert round(budget["spent_usd"], 6) == round(model.bill_usd + 3 * 0.25, 6)
