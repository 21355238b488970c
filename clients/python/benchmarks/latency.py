"""Measures the time that the client adds to a model call, against the built collector on loopback.

The model answers at once, so a step from one model call to the next is all overhead: the framework's or SDK's, one
tool call's and the client's. Runs with and without the guard alternate, so that both meet the same load on the machine.
"""

import gc
import itertools
import os
import platform
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import runguard
from apps import Load, run_openai, run_pydantic_ai
from openai import OpenAI

from examples.collector import Collector
from examples.stacks.model import Model, healthy

SECONDS_A_ROW = 1.0
TARGET_MS = 10

App = Callable[[Load, Callable[[], None]], None]

USUAL = {"prompt_kB": 20, "image_kB": 400, "messages": 200, "tools": 30, "chunks": 500, "calls": 30}
ROWS = {
    "Pydantic AI, traced": ["prompt_kB", "messages"],
    "Pydantic AI, untraced": ["prompt_kB", "image_kB", "messages", "tools"],
    "openai": list(USUAL),
}


class Times(NamedTuple):
    """In milliseconds. The CPU is this process's."""

    wall: float
    cpu: float


def time_steps(app: App, load: Load) -> list[Times]:
    ticks: list[Times] = []
    # A collection of all that the benchmark holds would fall on one side or the other by chance.
    gc.freeze()
    app(load, lambda: ticks.append(Times(time.perf_counter() * 1000, time.process_time() * 1000)))
    return [Times(after.wall - before.wall, after.cpu - before.cpu) for before, after in itertools.pairwise(ticks)]


def compare(collector: Collector, app: App, load: Load) -> tuple[Times, Times]:
    """Returns the median step without the guard, and with it."""
    plain: list[Times] = []
    guarded: list[Times] = []
    end = time.monotonic() + SECONDS_A_ROW
    while time.monotonic() < end:
        plain += time_steps(app, load)
        with runguard.guard() as session_id:
            guarded += time_steps(app, load)
        runguard.uninstall()
        if collector.session(session_id)["model_calls"] != load.calls:
            raise SystemExit("The gate did not see every model call, so the figures would mean nothing.")
    return median(plain), median(guarded)


def median(steps: list[Times]) -> Times:
    return Times(*map(statistics.median, zip(*steps, strict=True)))


def main() -> None:
    print(f"Python {platform.python_version()}, {os.cpu_count()} CPUs, medians in ms\n")
    print(f"{'App':<22}{'Load':>16}{'Without':>9}{'Added':>7}{'CPU added':>11}")
    worst = 0.0
    with Collector({"detectors": {"budget": {"session_usd": 10_000}}}) as collector, Model(healthy) as model:
        apps: dict[str, App] = {
            "Pydantic AI, traced": partial(run_pydantic_ai, True),
            "Pydantic AI, untraced": partial(run_pydantic_ai, False),
            "openai": partial(run_openai, model, OpenAI(base_url=f"{model.url}/v1", api_key="scripted")),
        }
        for name, app in apps.items():
            runguard.configure(endpoint=collector.gate_url, timeout=30, fail_closed=True, sdks=name == "openai")
            for what, scale in itertools.product(ROWS[name], (1, 10)):
                size = USUAL[what] * scale
                plain, guarded = compare(collector, app, Load(**{what: size}))
                added = Times(guarded.wall - plain.wall, guarded.cpu - plain.cpu)
                worst = max(worst, added.wall / scale)
                print(f"{name:<22}{f'{size} {what}':>16}{plain.wall:>9.1f}{added.wall:>7.1f}{added.cpu:>11.1f}")
    if worst > TARGET_MS:
        raise SystemExit(f"The client added more than {TARGET_MS} ms at a usual size, or ten times that at ten times.")


if __name__ == "__main__":
    main()
