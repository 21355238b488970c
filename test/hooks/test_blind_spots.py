"""What RunGuard says of the real Claude Code, with the shipped settings."""

from recorder import coding
from test_claude_code import play

from examples.collector import Collector


def test_it_is_stopped_and_lacks_nothing_that_would_raise_an_alert():
    with Collector() as collector:
        assert not play(collector, coding.edits_between_tests()).stopped
        assert play(collector, coding.short_storm()).stopped
        found = collector.admin("/v1/blind-spots")
    assert [(spot["missing"], spot["fixable"]) for spot in found["blind_spots"]] == [("messages", False)]
    (service,) = found["services"]
    assert (service["protection"], service["unjudged_usd"]) == ("stopped", 0)
    assert service["cost_usd"] > 0
