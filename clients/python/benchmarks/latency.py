"""Measures the time that the client adds to a model call, against the built collector on loopback.

The model answers at once, so a step from one model call to the next is all overhead: Pydantic AI's, one tool call's
and the client's. Runs with and without the guard alternate, so that both meet the same load on the machine.
"""

import asyncio
import itertools
import os
import platform
import statistics
import time

import runguard
from opentelemetry.sdk.trace import TracerProvider
from pydantic_ai import Agent, InstrumentationSettings, ModelMessage, ToolCallPart

from examples.collector import Collector
from examples.scripted import replies_so_far, scripted_model

RUNS = 40
STEPS = 10
TARGET_MS = 10
TRACING = InstrumentationSettings(tracer_provider=TracerProvider())


async def time_steps(prompt: str, traced: bool) -> list[float]:
    """Returns the milliseconds before each model call of one run. The run's start and end count towards the first."""
    called: list[float] = []

    def script(messages: list[ModelMessage]) -> str | ToolCallPart:
        called.append(time.perf_counter())
        page = replies_so_far(messages) + 1
        return ToolCallPart("read_page", {"number": page}) if page < STEPS else "Done."

    async def read_page(number: int) -> str:
        return f"Page {number}. " * 50

    agent = Agent(scripted_model(script), name="reader", tools=[read_page])
    agent.instrument = traced and TRACING
    started = time.perf_counter()
    await agent.run(prompt)
    ending = time.perf_counter() - called[-1]
    return [(after - before) * 1000 for before, after in itertools.pairwise([started - ending, *called])]


async def compare(collector: Collector, prompt: str, traced: bool) -> tuple[list[float], list[float]]:
    plain: list[float] = []
    guarded: list[float] = []
    for run in range(RUNS + 1):
        plain += await time_steps(prompt, traced)
        with runguard.guard() as session_id:
            guarded += await time_steps(prompt, traced)
        if collector.session(session_id)["model_calls"] != STEPS:
            raise SystemExit("The gate did not see every model call, so the figures would mean nothing.")
        if run == 0:
            plain.clear()
            guarded.clear()
    return plain, guarded


def main() -> None:
    print(f"Python {platform.python_version()}, {os.cpu_count()} CPUs, {RUNS * STEPS} model calls a row, in ms\n")
    print(f"{'App':<10}{'Prompt':>8}{'Median without':>16}{'with':>7}{'added':>7}{'p95 added':>11}")
    worst = 0.0
    with Collector() as collector:
        runguard.configure(endpoint=collector.gate_url, timeout=30, fail_closed=True)
        for traced, kilobytes in itertools.product((True, False), (2, 200)):
            plain, guarded = asyncio.run(compare(collector, "word " * 200 * kilobytes, traced))
            without, with_guard = statistics.median(plain), statistics.median(guarded)
            tail = statistics.quantiles(guarded, n=20)[-1] - statistics.quantiles(plain, n=20)[-1]
            worst = max(worst, with_guard - without)
            app = "traced" if traced else "untraced"
            print(
                f"{app:<10}{kilobytes:>5} kB{without:>16.1f}{with_guard:>7.1f}{with_guard - without:>7.1f}{tail:>11.1f}"
            )
    if worst > TARGET_MS:
        raise SystemExit(f"The client added more than {TARGET_MS} ms at the median.")


if __name__ == "__main__":
    main()
