"""What is read from a model API's requests and replies. Messages take the form of the GenAI conventions."""

import hashlib
import io
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from runguard._tap import USAGE

Json = dict[str, Any]

# An agent that must end through such a tool, as smolagents' must, keeps it for its last call.
_ANSWERING_TOOL = "final_answer"
# CrewAI adds this to a repeated call's result, which would make the very repeat look like news.
_FRAMEWORKS_NUDGE = re.compile(r"\n\nYou have called '[^\n]+' with the same arguments \d+ times in a row[^\n]*\Z")


@dataclass(frozen=True)
class Background:
    """A reply that the provider works on after the request has returned. Times are Unix seconds."""

    is_pending: bool
    created: float
    last_worked: float


@dataclass
class Reply:
    id: str | None = None
    model: str | None = None
    parts: list[Json] = field(default_factory=list)
    finish_reason: str | None = None
    billing: Json = field(default_factory=dict)
    """Span attributes for what decides the price."""
    background: Background | None = None

    @property
    def asks_for_tools(self) -> bool:
        return any(part["type"] == "tool_call" for part in self.parts)


class ReplyFormat:
    """Reads what the replies of every API have in common. The collector knows what a usage object means."""

    _KEYS = ("id", "model", "usage", "service_tier")

    def as_json(self, reply: object) -> Json:
        """Leaves out the rest of an SDK's object, which may be megabytes of vectors or images."""
        return {key: plain(getattr(reply, key, None)) for key in self._KEYS}

    def read_reply(self, reply: Json) -> Reply:
        usage = reply.get("usage")
        billing = {
            USAGE: json.dumps(usage) if usage else None,
            "openai.response.service_tier": reply.get("service_tier"),
        }
        return Reply(reply.get("id"), reply.get("model"), billing=billing)

    def assemble(self, reply: Json, event: Json) -> None:
        """Adds a stream's event to the reply, which grows into what an unstreamed call would have returned."""
        reply.update({key: event[key] for key in self._KEYS if event.get(key)})


class Api(ReplyFormat, ABC):
    """One request in one wire format. It works on a copy of the body, so the caller's objects are left alone."""

    history_key = "messages"

    def __init__(self, body: Json) -> None:
        self.body = body
        history = body.get(self.history_key) or []
        self.history: list[Any] = [user(history)] if isinstance(history, str) else list(history)
        if not isinstance(history, str) and self.history:
            body[self.history_key] = self.history

    def message(self, position: int) -> Json:
        message = self.history[position]
        if type(message) is dict and all(type(value) is str for value in message.values()):
            return self.read_message(message)
        # The SDKs accept iterators, which can be read only once.
        self.history[position] = _with_lists(message)
        return self.read_message(plain(self.history[position]))

    def add_note(self, note: str) -> None:
        self.body[self.history_key] = [*self.history, user(note)]

    def take_tools_away(self) -> None:
        tools = [plain(tool) for tool in map(_with_lists, self.body.pop("tools", None) or ())]
        for key in ("tool_choice", "parallel_tool_calls", "functions", "function_call"):
            self.body.pop(key, None)
        if kept := [tool for tool in tools if tool.get("function", tool).get("name") == _ANSWERING_TOOL]:
            self.body.update(tools=kept, tool_choice="required")

    def instructions(self) -> list[Json]:
        """Those that are given apart from the messages."""
        return []

    def earlier_on_server(self) -> str | None:
        """The id of the reply or conversation that holds the rest of the history, if the provider keeps it."""
        return None

    @abstractmethod
    def read_message(self, message: Json) -> Json: ...

    def as_json(self, reply: object) -> Json:
        return plain(reply) if hasattr(reply, "model_dump") else {}


def extend(holder: Json, key: str, text: str) -> None:
    """Python adds to a string in place only if nothing else refers to it, and else copies it for each chunk."""
    whole = holder.pop(key)
    whole += text
    holder[key] = whole


def user(content: str) -> Json:
    return {"role": "user", "content": content}


def text_part(text: object) -> Json:
    return {"type": "text", "content": text}


def call_part(id: object, name: object, arguments: object) -> Json:
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    return {"type": "tool_call", "id": id, "name": name, "arguments": arguments}


def result_part(id: object, content: object) -> Json:
    """A list of blocks is given as its text, which is where the collector looks for an error."""
    if isinstance(content, list):
        content = "\n".join(str(part["content"]) for part in content_parts(content))
    if isinstance(content, str):
        content = _FRAMEWORKS_NUDGE.sub("", content)
    return {"type": "tool_call_response", "id": id, "response": content}


def content_parts(content: object) -> list[Json]:
    if isinstance(content, list):
        return [content_part(block) for block in content]
    return [content_part(content)] if content else []


def content_part(block: object) -> Json:
    if isinstance(block, str):
        return text_part(block)
    if isinstance(block, dict) and isinstance(block.get("text"), str):
        return text_part(block["text"])
    # Of an image or a file, the collector needs to know only whether it has changed.
    return {"type": "blob", "content": digest(block)}


def digest(value: object) -> str:
    return hashlib.blake2b(json.dumps(value).encode(), digest_size=16).hexdigest()


def plain(value: object) -> Any:
    """The JSON that the SDK would make of a value, without nulls and the markers that move with the prompt cache."""
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items() if item is not None and key != "cache_control"}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if dump := getattr(value, "model_dump", None):
        return dump(mode="json", exclude_unset=True, exclude_none=True, warnings=False)
    return str(value) if value else None


def _with_lists(value: object) -> Any:
    if isinstance(value, Mapping):
        return {key: _with_lists(item) for key, item in value.items()}
    if isinstance(value, list | tuple | Iterator) and not isinstance(value, io.IOBase):
        return [_with_lists(item) for item in value]
    return value
