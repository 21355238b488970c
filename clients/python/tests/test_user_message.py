"""What a refused end user is told to do really helps."""

import asyncio
import re
import time

import pytest
import runguard
from pydantic_ai import Agent
from support import PATIENT, looping_agent, stopped

from examples.collector import Collector


def test_a_new_question_is_answered_after_the_wait_that_the_message_names(session_id):
    with Collector({"breaker": {"cooldown": "2s"}}) as collector:
        runguard.install(endpoint=collector.gate_url, timeout=PATIENT)
        refusal, _ = stopped(looping_agent().run("Go.", conversation_id=session_id))
        wait = re.search(r"Please wait (\d) seconds?, then ask in a different way\.$", refusal.user_message)
        time.sleep(int(wait[1]))
        assert asyncio.run(Agent("test").run("Something else.", conversation_id=session_id)).output


@pytest.mark.parametrize(
    ("detector", "seconds", "ending"),
    [
        ("no_progress", 0.2, "progress. Please wait 1 second, then ask in a different way."),
        ("tool_storm", 241, "progress. Please wait 5 minutes, then ask in a different way."),
        ("manual", 7201, "operator. Please wait 3 hours, then try again."),
        ("manual", None, "operator."),
        ("budget", None, "usage limit. Please start a new one."),
    ],
)
def test_the_message_fits_the_cause(detector, seconds, ending):
    refusal = runguard.BreakerOpen(session_id="a", detector=detector, reason="", cooldown_remaining_seconds=seconds)
    assert refusal.user_message.endswith(ending)
