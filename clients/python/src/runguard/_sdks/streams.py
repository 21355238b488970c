"""Reads a streamed reply's bytes as they pass, whether the app takes them as the SDK's events, as lines or raw."""

import base64
import importlib
import json
import re
import sys
import weakref
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from typing import Any, Protocol

from runguard._sdks.api import Json
from runguard._sdks.call import never_failing

_EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")
_DATA = re.compile(rb"(?:^|[\r\n])data: ?([^\r\n]*)")
# Many callers stop reading at the last event, and make their next call with the stream still open.
_LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete", "response.failed", "[DONE]")


class Listener(Protocol):
    hides_usage: bool

    def see(self, event: Json) -> None: ...
    def end(self) -> None: ...
    def deliver(self) -> None: ...
    async def deliver_async(self) -> None: ...


class _ServerSentEvents:
    def __init__(self) -> None:
        self.rest = bytearray()

    def split(self, chunk: bytes) -> Iterator[tuple[bytes, bytes]]:
        """Each whole event's bytes, and its data."""
        searched = max(len(self.rest) - 3, 0)
        self.rest += chunk
        while end := _EVENT_END.search(self.rest, searched):
            event, searched = bytes(self.rest[: end.end()]), 0
            del self.rest[: end.end()]
            yield event, b"\n".join(_DATA.findall(event))


class _BedrockEvents:
    rest = b""

    def __init__(self) -> None:
        self._frames = importlib.import_module("botocore.eventstream").EventStreamBuffer()

    def split(self, chunk: bytes) -> Iterator[tuple[bytes, bytes]]:
        self._frames.add_data(chunk)
        for frame in self._frames:
            yield b"", base64.b64decode(json.loads(frame.payload or "{}").get("bytes", ""))


class _Reader:
    def __init__(self, listener: Listener, content_type: str) -> None:
        self._listener = listener
        self._events = _BedrockEvents() if "amazon.eventstream" in content_type else _ServerSentEvents()

    def passing(self, chunk: bytes) -> bytes:
        """What the caller gets of a chunk."""
        with never_failing():
            shown = [event for event, data in self._events.split(chunk) if self._shows(data)]
            return b"".join(shown) if self._listener.hides_usage else chunk
        return chunk

    def finish(self) -> bytes:
        """Ends the call. Returns what was held back of an event that never got its blank line."""
        rest = bytes(self._events.rest)
        is_shown = self._shows(b"\n".join(_DATA.findall(rest)))
        self._listener.end()
        return rest if is_shown and self._listener.hides_usage else b""

    def _shows(self, data: bytes) -> bool:
        try:
            event = {"type": "[DONE]"} if data.startswith(b"[DONE]") else json.loads(data.decode())
        except (ValueError, RecursionError):
            return True
        if not isinstance(event, dict):
            return True
        self._listener.see(event)
        if event.get("type") in _LAST_EVENTS:
            self._listener.end()
        return not (event.get("usage") and not event.get("choices"))


def watch(response: Any, listener: Listener) -> None:
    """Every way to read an httpx response goes through `iter_bytes` or `aiter_bytes`."""
    reader = _Reader(listener, response.headers.get("content-type", ""))
    iter_bytes, close = response.iter_bytes, response.close
    aiter_bytes, aclose = response.aiter_bytes, response.aclose
    # httpx closes the response inside the read that finds its end, when `reader` may still have an event to finish.
    is_reading = False

    def watched(chunk_size: int | None = None) -> Iterator[bytes]:
        nonlocal is_reading
        try:
            is_reading = True
            for chunk in iter_bytes():
                is_reading = False
                shown = reader.passing(chunk)
                listener.deliver()
                yield from _pieces(shown, chunk_size)
                is_reading = True
        finally:
            # A stream that breaks off is not marked as failed, since what it had produced is billed.
            is_reading, rest = False, reader.finish()
            if _may_wait():
                listener.deliver()
        yield from _pieces(rest, chunk_size)

    async def watched_async(chunk_size: int | None = None) -> AsyncIterator[bytes]:
        nonlocal is_reading
        try:
            is_reading = True
            async with aclosing(aiter_bytes()) as chunks:
                async for chunk in chunks:
                    is_reading = False
                    shown = reader.passing(chunk)
                    await listener.deliver_async()
                    for piece in _pieces(shown, chunk_size):
                        yield piece
                    is_reading = True
        finally:
            is_reading, rest = False, reader.finish()
            if _may_wait():
                await listener.deliver_async()
        for piece in _pieces(rest, chunk_size):
            yield piece

    def close_watched() -> None:
        close()
        if not is_reading:
            listener.end()
            if _may_wait():
                listener.deliver()

    async def aclose_watched() -> None:
        await aclose()
        if not is_reading:
            listener.end()
            if _may_wait():
                await listener.deliver_async()

    response.iter_bytes, response.close = watched, close_watched
    response.aiter_bytes, response.aclose = watched_async, aclose_watched
    # A stream that is dropped unread was billed all the same.
    weakref.finalize(response, listener.end)


def _may_wait() -> bool:
    """Not under a cancellation, nor when the garbage collector closes a generator, maybe inside a lock."""
    return isinstance(sys.exception(), Exception | None)


def _pieces(data: bytes, size: int | None) -> Iterator[bytes]:
    size = size or len(data) or 1
    return (data[at : at + size] for at in range(0, len(data), size))
