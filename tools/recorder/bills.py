"""Short runs for programs whose usage is easy to misread."""

from recorder.script import AgentSpec, Scenario, Usage, call, in_order, say

_ASSISTANT = AgentSpec("assistant")


def partly_cached() -> Scenario:
    """Less is cached than not, so the counts do not show whether the input includes the cache."""
    usages = [Usage(50_000, 200, written=20_000), Usage(51_000, 200, cached=20_000)]
    replies = [say(text, usage) for text, usage in zip(("In March.", "By sea."), usages, strict=True)]
    return in_order(_ASSISTANT, ["When was it sent?", "And how?"], replies)


def one_question() -> Scenario:
    """Only the first reaches the model, behind a gateway that has a cache."""
    return in_order(_ASSISTANT, ["When was it sent?"] * 5, [say("In March.", Usage(100_000, 10_000))])


def commands() -> Scenario:
    replies = [call("exec_command", Usage(100_000, 2000, cached=n * 45_000), cmd=f"echo {n}") for n in range(2)]
    return in_order(_ASSISTANT, ["Count to two."], [*replies, say("Done.", Usage(110_000, 500, cached=100_000))])
