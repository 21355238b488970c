"""The process's one configuration, and what is done with a verdict."""

import asyncio
import atexit
import inspect
import math
import os
import ssl
import sys
import threading
from collections import OrderedDict
from collections.abc import Coroutine, Iterator, Mapping
from contextlib import contextmanager
from typing import Unpack

from runguard._gate import Gate, Question
from runguard._limits import LimitOptions, Limits
from runguard._log import logger
from runguard._transport import GateError, Transport
from runguard._verdict import BreakerOpen, OnTrip, Verdict

_DEFAULT_ENDPOINT = "http://localhost:4390"
_MAX_REMEMBERED_TRIPS = 10_000


class Options(LimitOptions, total=False):
    endpoint: str | None
    """The gate's URL. Defaults to $RUNGUARD_ENDPOINT, and then to http://localhost:4390."""
    headers: Mapping[str, str] | None
    """Sent with each request, for authentication."""
    ssl_context: ssl.SSLContext | None
    """For a private certificate authority or a client certificate."""
    timeout: float
    """The longest that a model call waits for the gate, in seconds."""
    fail_closed: bool
    """Whether to refuse model calls while the gate gives no answer."""
    include_content: bool
    """Whether the spans that the client records itself show the gate prompts, arguments and results."""
    on_trip: OnTrip | None
    """Called with the exception at a trip's first refusal. It may be a coroutine function."""


class Client:
    def __init__(
        self,
        *,
        endpoint: str | None = None,
        headers: Mapping[str, str] | None = None,
        ssl_context: ssl.SSLContext | None = None,
        timeout: float = 0.5,
        fail_closed: bool = False,
        include_content: bool = True,
        on_trip: OnTrip | None = None,
        **limits: object,
    ) -> None:
        if not 0 < timeout < math.inf:
            raise ValueError(f"timeout must be a positive number of seconds, not {timeout!r}")
        endpoint = endpoint or os.environ.get("RUNGUARD_ENDPOINT") or _DEFAULT_ENDPOINT
        self.limits = Limits.parse(limits)
        self.gate = Gate(Transport(endpoint, headers or {}, ssl_context, timeout))
        self.include_content = include_content
        self._fail_closed = fail_closed
        self._on_trip = on_trip
        self._announced: OrderedDict[str | int, object] = OrderedDict()

    def check(self, question: Question, limits: Limits, on_trip: OnTrip | None) -> None:
        """Raises BreakerOpen unless a model call may go ahead."""
        if self.gate.is_down and not self._fail_closed:
            return
        try:
            verdict = self.gate.ask(question)
        except GateError as error:
            verdict = self._without_gate(question, error)
        if refusal := self._new_trip(question, verdict):
            with _logging_errors():
                if inspect.iscoroutine(pending := self._call(on_trip, refusal)):
                    _run_or_schedule(pending)
        _obey(verdict, limits)

    async def check_async(self, question: Question, limits: Limits, on_trip: OnTrip | None) -> None:
        if self.gate.is_down and not self._fail_closed:
            return
        try:
            verdict = await self.gate.ask_async(question)
        except GateError as error:
            verdict = self._without_gate(question, error)
        if refusal := self._new_trip(question, verdict):
            with _logging_errors():
                if inspect.isawaitable(pending := self._call(on_trip, refusal)):
                    await pending
        _obey(verdict, limits)

    def _without_gate(self, question: Question, error: GateError) -> Verdict:
        if not self._fail_closed:
            return Verdict()
        reason = f"The RunGuard gate is unavailable ({error}), and fail_closed is set."
        return Verdict(BreakerOpen(session_id=question.session_id or "", detector="gate_unavailable", reason=reason))

    def _new_trip(self, question: Question, verdict: Verdict) -> BreakerOpen | None:
        """Returns the refusal if it is the session's first since the gate last allowed it."""
        session = question.session_id or question.span.trace_id
        if verdict.refusal is None:
            self._announced.pop(session, None)
            return None
        # setdefault is atomic, so only one of several threads finds its own mark.
        mark = object()
        if self._announced.setdefault(session, mark) is not mark:
            return None
        if len(self._announced) > _MAX_REMEMBERED_TRIPS:
            self._announced.popitem(last=False)
        if not verdict.enforced:
            logger.warning("RunGuard is only observing, and would have refused: %s", verdict.refusal)
            return None
        return verdict.refusal

    def _call(self, on_trip: OnTrip | None, refusal: BreakerOpen) -> object:
        callback = on_trip or self._on_trip
        return callback(refusal) if callback else None


def _obey(verdict: Verdict, limits: Limits) -> None:
    limits.warn_if_looser(verdict.limits)
    if verdict.refusal and verdict.enforced:
        raise verdict.refusal


@contextmanager
def _logging_errors() -> Iterator[None]:
    try:
        yield
    except Exception:
        logger.exception("RunGuard: on_trip failed.")


_callbacks: set[asyncio.Task[object]] = set()


def _run_or_schedule(callback: Coroutine[object, None, object]) -> None:
    try:
        task = asyncio.get_running_loop().create_task(callback)
    except RuntimeError:
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            runner.run(callback)
    else:
        # The loop holds a task only weakly.
        _callbacks.add(task)
        task.add_done_callback(_callbacks.discard)


_client: Client | None = None
_first_use = threading.Lock()


def configure(**options: Unpack[Options]) -> None:
    """Sets the gate's address and the process's limits, without guarding anything yet.

    `install` does this too. Each call replaces the whole configuration.
    """
    global _client
    previous, _client = _client, Client(**options)
    if previous:
        previous.gate.close()


def current_client() -> Client:
    global _client
    if _client is None:
        with _first_use:
            _client = _client or Client()
    return _client


@atexit.register
def flush() -> None:
    if _client:
        _client.gate.flush()


def _after_fork() -> None:
    if _client:
        _client.gate.reset()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
