"""The scripted language model: it picks each reply and keeps the true count of calls and tokens."""

import json
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from recorder.script import Call, Delegate, Scenario, Usage

MODEL = "gpt-4o"
DATED_MODEL = "gpt-4o-2024-08-06"


@dataclass(frozen=True)
class Request:
    messages: Sequence[tuple[str, str]]  # role and content
    parameters: Mapping[str, Sequence[str]]  # of each tool on offer


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str


@dataclass(frozen=True)
class Answer:
    number: int
    text: str
    calls: Sequence[ToolCall]
    usage: Usage


class ScriptedModel:
    def __init__(self, scenario: Scenario) -> None:
        self._replies = scenario.replies
        self._lock = threading.Lock()
        self.usages: list[Usage] = []
        self.unplayed = {(prompt, n) for prompt, replies in self._replies.items() for n in range(len(replies))}

    def answer(self, request: Request) -> Answer:
        prompt, position = self._place_in_script(request)
        reply = self._replies[prompt][position]
        with self._lock:
            number = len(self.usages) + 1
            calls = [_tool_call(f"call_{number}_{n}", call, request) for n, call in enumerate(reply.calls)]
            usage = reply.usage or Usage(
                input=sum(len(content) for _, content in request.messages) // 4,
                output=len(reply.text + "".join(call.name + call.arguments for call in calls)) // 4,
            )
            self.usages.append(usage)
            self.unplayed.discard((prompt, position))
        return Answer(number, reply.text, calls, usage)

    def _place_in_script(self, request: Request) -> tuple[str, int]:
        """Find the latest scripted prompt and count the replies since. Parallel runs thus need no shared cursor."""
        replies = 0
        for role, content in reversed(request.messages):
            replies += role == "assistant"
            for prompt in self._replies:
                if role == "user" and prompt in content:
                    return prompt, replies
        raise LookupError(f"no scripted prompt in {request.messages}")


def _tool_call(call_id: str, call: Call | Delegate, request: Request) -> ToolCall:
    if isinstance(call, Delegate):
        call = Call(call.agent, {request.parameters[call.agent][0]: call.task})
    if call.tool not in request.parameters:
        raise LookupError(f"the script calls {call.tool}, but the framework offers {list(request.parameters)}")
    return ToolCall(call_id, call.tool, json.dumps(call.arguments))
