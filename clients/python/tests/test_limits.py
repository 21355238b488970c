import asyncio

import pytest
import runguard
from support import chatty_agent, stopped

from examples.agents import EXAMPLES


@pytest.mark.parametrize(
    ("example", "limit", "calls"),
    [
        ("budget", {"budget_usd": 0.6}, 2),
        ("validation_cascade", {"max_validation_divergence": 1}, 2),
        ("tool_storm", {"max_tool_repeats": 2}, 3),
        ("recursion", {"max_nesting_depth": 1}, 2),
    ],
)
@pytest.mark.parametrize("where", ["install", "guard"])
def test_limit_tightens_the_collectors(install, warnings, session_id, where, example, limit, calls):
    install(**limit if where == "install" else {})
    with runguard.guard(**limit if where == "guard" else {}):
        refusal, made = stopped(EXAMPLES[example](session_id))
    assert (refusal.detector, made, warnings()) == (example, calls, [])


def test_cost_drift_ratio_catches_a_smaller_rise(install):
    async def climb_after_five_turns():
        for turn, words in enumerate([4000] * 5 + [6600, 7700, 9000, 9000]):
            await chatty_agent().run(f"{turn} " + "word " * words)

    install()
    with runguard.guard(cost_drift_ratio=1.6):
        assert stopped(climb_after_five_turns())[0].detector == "cost_drift"
    with runguard.guard():
        asyncio.run(climb_after_five_turns())


def test_tightest_limit_wins(install, session_id):
    install(max_tool_repeats=1)
    with runguard.guard(max_tool_repeats=2):
        assert stopped(EXAMPLES["tool_storm"](session_id))[1] == 2


def test_looser_limit_has_no_effect_and_one_warning(install, warnings, session_id):
    install(max_tool_repeats=5, max_validation_divergence=2, max_nesting_depth=3, budget_usd=5, cost_drift_ratio=2.5)
    assert stopped(EXAMPLES["tool_storm"](session_id))[1] == 4
    assert warnings() == ["RunGuard: max_tool_repeats=5 has no effect, because the collector's limit of 3 is tighter."]


@pytest.mark.parametrize(("example", "calls"), [("validation_cascade", 3), ("tool_storm", 4)])
def test_count_at_which_the_collector_trips_gets_no_warning(install, warnings, session_id, example, calls):
    install(max_validation_divergence=3, max_tool_repeats=4)
    assert (stopped(EXAMPLES[example](session_id))[1], warnings()) == (calls, [])


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("budget_usd", 0, ValueError),
        ("budget_usd", float("nan"), ValueError),
        ("budget_usd", float("inf"), ValueError),
        ("budget_usd", "5", TypeError),
        ("max_tool_repeats", 0, ValueError),
        ("max_tool_repeats", 2.5, TypeError),
        ("max_nesting_depth", True, TypeError),
        ("cost_drift_ratio", 1, ValueError),
        ("budget", 5, TypeError),
        ("budget_keys", "acme", TypeError),
        ("budget_keys", {"customer.id": None}, TypeError),
        ("budget_keys", {"customer.id": " "}, ValueError),
        ("budget_keys", {"customer id": "acme"}, ValueError),
        ("budget_keys", {"customer.id": "x" * 300}, ValueError),
    ],
)
def test_senseless_limit_is_named(name, value, error):
    for function in (runguard.install, runguard.guard, runguard.RunGuard):
        with pytest.raises(error, match=name):
            function(**{name: value})


@pytest.mark.parametrize(
    "option",
    [{"endpoint": "localhost:4390"}, {"endpoint": "http://user:secret@localhost"}, {"timeout": 0}],
    ids=str,
)
def test_senseless_connection_option_is_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        runguard.configure(**option)
