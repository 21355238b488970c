"""Finds the call that a request follows on from. A request names no session, but its history shows the way."""

import functools
import hashlib
import json
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass

from opentelemetry.trace import SpanContext

from runguard._recent import Recent
from runguard._sdks.api import Api, Json, Reply, digest, result_part

# Shorter ids, such as "call_0", are not unique.
_UNIQUE_ID = re.compile(r"[\w-]{16,}")
_MAX_REMEMBERED_ARGUMENTS = 1024


@dataclass(frozen=True)
class Turn:
    """The calls from a prompt to the first reply that asks for no tool. It stands in for an agent run's span."""

    span: SpanContext
    started: int


@dataclass(frozen=True)
class Earlier:
    """What is kept of a call for the next one."""

    session_id: str
    turn: Turn | None
    tool_calls: list[Json]
    ended: int


_earlier: Recent[Earlier] = Recent()


class Conversation:
    """One request's place in its conversation. `named` is its session, if the app has given one."""

    def __init__(self, api: Api, named: str | None) -> None:
        self._api, self._named = api, named
        self._read = functools.cache(api.message)
        self._news_start = self._run_start(len(api.history), of_replies=False)
        self._reply_start = self._run_start(self._news_start, of_replies=True)
        self._last_reply = self._parts(self._reply_start, self._news_start)
        # Taking the entry keeps two conversations that opened with the same words from becoming one.
        self.earlier: Earlier | None = None
        for mark in self._marks():
            if earlier := _earlier.pop((named, mark)):
                self.earlier, self._mark = earlier, mark
                break

    def remember(self, session_id: str, turn: Turn | None, reply: Reply) -> None:
        calls = [_shortened(part) for part in reply.parts if part["type"] == "tool_call"]
        if self._named and not calls:
            return
        marks = [reply.id]
        if (on_server := self._api.earlier_on_server()) and self._api.body.get("conversation"):
            marks = [on_server]
        elif calls and _UNIQUE_ID.fullmatch(str(calls[-1]["id"])):
            marks.append(calls[-1]["id"])
        elif not on_server:
            marks.append(self._hash(self._older_hash.copy(), self._reply_start, len(self._api.history)).hexdigest())
        for mark in filter(None, marks):
            _earlier.put((self._named, mark), Earlier(session_id, turn, calls, time.time_ns()))

    def rewind(self) -> None:
        """For a request that got no reply, and may be made again."""
        if self.earlier:
            _earlier.put((self._named, self._mark), self.earlier)

    def newest(self) -> list[Json]:
        """The last reply and what has come since, which is all that the collector reads."""
        reply = self._last_reply
        news = [self._read(at) for at in range(self._news_start, len(self._api.history))]
        if calls := self._unquoted_calls():
            reply = calls
            if not any(part["type"] == "tool_call_response" for message in news for part in message["parts"]):
                # Some frameworks show the model its calls and their results as prose.
                prose = "\n".join(str(part["content"]) for message in news for part in message["parts"])
                prose = functools.reduce(lambda text, call: text.replace(call["id"], ""), calls, prose)
                news = [{"role": "tool", "parts": [result_part(call["id"], prose) for call in calls]}]
        return [{"role": "assistant", "parts": reply}, *news] if reply or self._news_start else news

    def opening(self) -> list[Json]:
        """The older messages up to the user's first. A new document there makes a reply in words new."""
        end = next((at + 1 for at in range(self._reply_start) if self._read(at)["role"] == "user"), self._reply_start)
        return [self._read(at) for at in range(end)]

    def _unquoted_calls(self) -> list[Json]:
        """The last reply's tool calls, if this request answers them without holding them as calls."""
        if not self.earlier or any(part["type"] == "tool_call" for part in self._last_reply):
            return []
        text = self._last_replys_text()
        return [call for call in self.earlier.tool_calls if call["id"] and (not self._news_start or call["id"] in text)]

    def _marks(self) -> Iterator[str]:
        if on_server := self._api.earlier_on_server():
            yield on_server
        if not self._news_start:
            return
        if ids := [str(part["id"]) for part in self._last_reply if part["type"] == "tool_call"]:
            yield from reversed(ids)
        else:
            yield from _UNIQUE_ID.findall(self._last_replys_text())
        yield self._older_hash.hexdigest()

    def _last_replys_text(self) -> str:
        return "\n".join(part["content"] for part in self._last_reply if part["type"] == "text")

    @functools.cached_property
    def _older_hash(self) -> hashlib.blake2b:
        return self._hash(hashlib.blake2b(digest_size=16), 0, self._reply_start)

    def _hash(self, hash: hashlib.blake2b, start: int, end: int) -> hashlib.blake2b:
        for message in map(self._read, range(start, end)):
            # System prompts are left out, since many hold the time.
            if message["role"] not in ("system", "developer"):
                for part in message["parts"]:
                    text = part["content"] if part["type"] == "text" else json.dumps(part)
                    hash.update(f"{message['role']}\0{text}\0".encode(errors="replace"))
        return hash

    def _run_start(self, end: int, *, of_replies: bool) -> int:
        while end and (self._read(end - 1)["role"] == "assistant") is of_replies:
            end -= 1
        return end

    def _parts(self, start: int, end: int) -> list[Json]:
        return [part for at in range(start, end) for part in self._read(at)["parts"]]


def _shortened(call: Json) -> Json:
    if len(json.dumps(call["arguments"])) <= _MAX_REMEMBERED_ARGUMENTS:
        return call
    return {**call, "arguments": {"digest": digest(call["arguments"])}}
