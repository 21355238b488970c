"""The process's one configuration, and what is done with a verdict."""

import asyncio
import atexit
import inspect
import math
import os
import ssl
import sys
import threading
import time
from collections.abc import Coroutine, Iterator, Mapping
from contextlib import contextmanager
from typing import Unpack

from runguard._gate import Gate
from runguard._log import logger
from runguard._question import Question
from runguard._rulings import Ruling, Rulings
from runguard._settings import SessionOptions, Settings
from runguard._transport import GateError, Transport
from runguard._verdict import BreakerOpen, Verdict

_DEFAULT_ENDPOINT = "http://localhost:4390"
_LONGEST_WAIT_SECONDS = 30.0


class Options(SessionOptions, total=False):
    endpoint: str | None
    """The gate's URL. Defaults to $RUNGUARD_ENDPOINT, and then to http://localhost:4390."""
    headers: Mapping[str, str] | None
    """Sent with each request. Authorization defaults to the bearer token in $RUNGUARD_TOKEN."""
    ssl_context: ssl.SSLContext | None
    """For a private certificate authority or a client certificate."""
    timeout: float
    """The longest that a model call waits for the gate, in seconds."""
    fail_closed: bool
    """Whether to refuse model calls while the gate gives no answer."""
    include_content: bool
    """Whether the spans that the client records itself show the gate prompts, arguments and results."""
    sdks: bool
    """Whether calls through the `openai` and `anthropic` packages are guarded too, whichever framework makes them."""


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
        sdks: bool = False,
        **settings: object,
    ) -> None:
        if not 0 < timeout < math.inf:
            raise ValueError(f"timeout must be a positive number of seconds, not {timeout!r}")
        endpoint = endpoint or os.environ.get("RUNGUARD_ENDPOINT") or _DEFAULT_ENDPOINT
        self.settings = Settings.parse(settings)
        self.gate = Gate(Transport(endpoint, headers or {}, ssl_context, timeout), fail_closed=fail_closed)
        self.include_content = include_content
        self.sdks = sdks
        self._fail_closed = fail_closed
        self._rulings = Rulings()

    @property
    def marks(self) -> dict[str, str]:
        """The headers that tell RunGuard's proxy to leave a call alone. It may reach a gate that the client cannot."""
        return {} if self.gate.is_down else {"X-RunGuard-Guarded": "1"}

    def check(self, question: Question, settings: Settings) -> Ruling:
        """Raises BreakerOpen unless a model call may go ahead. It waits while only other calls are in the way."""
        with self._releasing(question):
            turn = _Turn()
            while pause := turn.pause_after(self._verdict(question, turn)):
                time.sleep(pause)
            ruling = self._rulings.rule(question, turn.asked, turn.verdict, settings)
            with _logging_errors():
                if ruling.callback and inspect.iscoroutine(pending := ruling.callback()):
                    _run_or_schedule(pending)
            return _obey(ruling)

    async def check_async(self, question: Question, settings: Settings) -> Ruling:
        with self._releasing(question):
            turn = _Turn()
            while pause := turn.pause_after(await self._verdict_async(question, turn)):
                await asyncio.sleep(pause)
            ruling = self._rulings.rule(question, turn.asked, turn.verdict, settings)
            with _logging_errors():
                if ruling.callback and inspect.isawaitable(pending := ruling.callback()):
                    await pending
            return _obey(ruling)

    def _verdict(self, question: Question, turn: "_Turn") -> Verdict:
        turn.asked = time.monotonic()
        try:
            return self._last_known(question) if self._goes_without_gate else self.gate.ask(question)
        except GateError as error:
            return self._without_gate(question, error, turn.verdict)

    async def _verdict_async(self, question: Question, turn: "_Turn") -> Verdict:
        turn.asked = time.monotonic()
        try:
            return self._last_known(question) if self._goes_without_gate else await self.gate.ask_async(question)
        except GateError as error:
            return self._without_gate(question, error, turn.verdict)

    @contextmanager
    def _releasing(self, question: Question) -> Iterator[None]:
        """The gate may have held a call whose caller has been cancelled, or never got the answer."""
        try:
            yield
        except BaseException as error:
            if not isinstance(error, BreakerOpen) or error.detector == "gate_unavailable":
                self.gate.release(question, question.plan)
            raise

    @property
    def _goes_without_gate(self) -> bool:
        return self.gate.is_down and not self._fail_closed

    def _last_known(self, question: Question) -> Verdict:
        return Verdict(self.gate.refusals.standing(question, time.monotonic()))

    def _without_gate(self, question: Question, error: GateError, last: Verdict) -> Verdict:
        if last.pause and not self.gate.is_down:
            # One slow answer must not let a caller past those that wait.
            return last
        if not self._fail_closed:
            return self._last_known(question)
        reason = f"The RunGuard gate is unavailable ({error}), and fail_closed is set."
        return Verdict(BreakerOpen(session_id=question.session_id or "", detector="gate_unavailable", reason=reason))


class _Turn:
    """One call's wait for room in its budgets."""

    def __init__(self) -> None:
        self.asked = time.monotonic()
        self.verdict = Verdict()
        self._deadline = self.asked + _LONGEST_WAIT_SECONDS

    def pause_after(self, verdict: Verdict) -> float | None:
        """Returns None for a final verdict, and raises once the wait has been too long. That is no trip."""
        self.verdict = verdict
        if verdict.pause and verdict.refusal and time.monotonic() + verdict.pause > self._deadline:
            raise verdict.refusal
        return verdict.pause


def _obey(ruling: Ruling) -> Ruling:
    if ruling.refusal:
        raise ruling.refusal
    return ruling


@contextmanager
def _logging_errors() -> Iterator[None]:
    try:
        yield
    except Exception:
        logger.exception("RunGuard: on_trip or on_warning failed.")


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


def replace_client(**options: Unpack[Options]) -> None:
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
