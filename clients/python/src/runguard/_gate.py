"""Delivers spans and questions to the gate from other threads, and stays out of the way while it is down."""

import asyncio
import secrets
import threading
import time
from concurrent import futures
from contextlib import suppress
from dataclasses import replace

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import INVALID_SPAN_CONTEXT, SpanContext

from runguard._log import logger, warn_once
from runguard._outbox import Outbox, Parcel, without_content
from runguard._plan import CALL_ID, Plan
from runguard._question import Question
from runguard._recent import Recent
from runguard._refusals import Refusals
from runguard._transport import CONNECTIONS, GateError, SpansRejected, Transport, Unauthorized
from runguard._verdict import Verdict

# Spans that no model call has taken along after this many seconds are posted in the background.
_SWEEP_SECONDS = 0.5
_MAX_RETRY_SECONDS = 10.0
_SHOUT_SECONDS = 60.0


class Gate:
    def __init__(self, transport: Transport, *, fail_closed: bool) -> None:
        self._transport = transport
        self._fail_closed = fail_closed
        self.refusals = Refusals()
        self.sessions_with_spans: Recent[bool] = Recent()
        self.reset()

    def reset(self) -> None:
        """Starts afresh, as a forked child must: threads, locks, sockets and waiting spans are its parent's."""
        self._transport.reconnect()
        self._outbox = Outbox()
        self._workers = futures.ThreadPoolExecutor(CONNECTIONS, "runguard")
        self._sweeper_started = threading.Lock()
        self._sweeping = threading.Lock()
        self._being_swept: dict[str, threading.Event] = {}
        self._closing = threading.Event()
        self._outage_reported = threading.Lock()
        self._last_answer = float("-inf")
        self._last_shout = float("-inf")
        self._last_question: Question | None = None
        self._retry_seconds = _SWEEP_SECONDS
        self.is_down = False

    def close(self) -> None:
        self._closing.set()
        self._workers.shutdown()
        self.flush()

    def flush(self) -> None:
        """Posts what is left, and gives up at the first failure."""
        self._sweep(0)

    def add(self, session_id: str, span: ReadableSpan) -> None:
        self.sessions_with_spans.claim(session_id, True)
        self._outbox.add(session_id, span)
        self._start_sweeper()

    def release(self, question: Question, plan: Plan | None) -> None:
        """Ends the hold of a call that will have no span."""
        if plan and question.session_id:
            now, ids = time.time_ns(), SpanContext(secrets.randbits(128), secrets.randbits(64), is_remote=False)
            ended = ReadableSpan(
                "runguard.release", ids, None, question.resource, {CALL_ID: plan.call}, start_time=now, end_time=now
            )
            self._outbox.add(question.session_id, ended)
            self._start_sweeper()

    def deliver(self, question: Question) -> None:
        """Waits until the spans are posted. A pool's worker may end at any moment, and runs no exit handler."""
        if not self.is_down:
            with suppress(GateError):
                self.ask(question)

    async def deliver_async(self, question: Question) -> None:
        if not self.is_down:
            with suppress(GateError):
                await self.ask_async(question)

    def deliver_session(self, session_id: str) -> None:
        """Delivers what a session has left, from code that may or may not be in an event loop."""
        if not self._outbox.holds(session_id) and session_id not in self._being_swept:
            return
        question = self._about_session(session_id)
        try:
            # The loop goes on meanwhile, and `asyncio.run` waits for this executor before it returns.
            asyncio.get_running_loop().run_in_executor(None, self.deliver, question)
        except RuntimeError:
            self.deliver(question)

    def ask(self, question: Question) -> Verdict:
        """Posts the waiting spans and returns the verdict, or raises GateError if the gate is silent for too long."""
        exchange = self.submit(question)
        while futures.wait([exchange], self._transport.timeout).not_done and self._is_only_queued(question):
            pass
        return self._outcome(exchange)

    async def ask_async(self, question: Question) -> Verdict:
        exchange = self.submit(question)
        waiting = asyncio.wrap_future(exchange)
        try:
            await asyncio.wait([waiting], timeout=self._transport.timeout)
            while not exchange.done() and self._is_only_queued(question):
                await asyncio.wait([waiting], timeout=self._transport.timeout)
            return self._outcome(exchange)
        finally:
            # An exchange that has begun goes on. One that has not leaves its spans to the sweeper.
            waiting.cancel()

    def _is_only_queued(self, question: Question) -> bool:
        """The calls of a large fan-out wait for each other's turn at a gate that answers, and must not go unguarded."""
        return question.plan is not None and time.monotonic() - self._last_answer < self._transport.timeout

    def submit(self, question: Question) -> futures.Future[Verdict | GateError]:
        # It is asked again in an outage, when its call is long over.
        self._last_question = replace(question, plan=None) if question.plan else question
        self._start_sweeper()
        try:
            return self._workers.submit(self._exchange, question, self.is_down)
        except RuntimeError:
            # Executors take no work once the main thread has ended, though other threads may still run agents.
            exchange: futures.Future[Verdict | GateError] = futures.Future()
            exchange.set_result(self._exchange(question, self.is_down))
            return exchange

    def _outcome(self, exchange: futures.Future[Verdict | GateError]) -> Verdict:
        if not exchange.done():
            exchange.cancel()
            late = GateError(f"no answer within {self._transport.timeout:g} s")
            if time.monotonic() - self._last_answer >= self._transport.timeout:
                self._failed(late)
            else:
                warn_once("RunGuard: the gate is answering, but too slowly for some calls (%s).", late)
            raise late
        if isinstance(outcome := exchange.result(), GateError):
            raise outcome
        # Only an answer that an agent got in time ends an outage, so a gate that is just too slow is reported once.
        self._retry_seconds = _SWEEP_SECONDS
        if self._outage_reported.locked():
            self._outage_reported = threading.Lock()
            logger.info("RunGuard: the gate at %s is answering again.", self._transport.url)
        return outcome

    def _exchange(self, question: Question, was_down: bool, sweeping: bool = False) -> Verdict | GateError:
        if self.is_down and not was_down:
            return GateError("it failed while this call was waiting")
        parcels = []
        if question.session_id:
            parcels = self._outbox.take(question.session_id, None if question.whole_session else question.span.trace_id)
            # A question that overtook the spans in the sweeper's hands would be answered without them.
            if not sweeping and (swept := self._being_swept.get(question.session_id)):
                swept.wait(self._transport.timeout)
        try:
            return self._deliver(parcels, question)
        except GateError as error:
            self._failed(error)
            return error

    def _deliver(self, parcels: list[Parcel], question: Question) -> Verdict:
        # The gate takes a session's scope from the resource, so the question's own always leads.
        opening = _resource_only(question.resource)
        verdict = None
        for position, parcel in enumerate(parcels):
            try:
                verdict = self._post_parcel(question, opening, parcel)
            except GateError:
                for undelivered in parcels[position:]:
                    self._outbox.put(undelivered)
                raise
            self._outbox.forget(parcel)
        return verdict or self._post(question, [opening])

    def _post_parcel(self, question: Question, opening: bytes, parcel: Parcel) -> Verdict | None:
        for spans in (parcel.spans, map(without_content, parcel.spans)):
            try:
                return self._post(question, [opening, *spans])
            except SpansRejected as error:
                warn_once("RunGuard: the gate rejected some spans (%s); they go again without content.", error)
        warn_once("RunGuard: the gate takes some spans not even without content, so they are not counted.")
        return None

    def _post(self, question: Question, requests: list[bytes]) -> Verdict:
        started = time.monotonic()
        verdict = self._transport.post(question, requests)
        self._last_answer = time.monotonic()
        self.refusals.note(question, verdict, started, self._last_answer)
        if self._last_answer - started < self._transport.timeout:
            self.is_down = False
        return verdict

    def _failed(self, error: GateError) -> None:
        self.is_down = True
        outcome = "refused" if self._fail_closed else "unguarded"
        if isinstance(error, Unauthorized):
            # No outage that will pass, so one line at start-up is not enough.
            if time.monotonic() - self._last_shout >= _SHOUT_SECONDS:
                self._last_shout = time.monotonic()
                logger.error(
                    "RunGuard: the gate at %s does not let this process in (%s). ALL MODEL CALLS ARE %s. "
                    "Set RUNGUARD_TOKEN to the gate's token.",
                    self._transport.url,
                    error,
                    outcome.upper(),
                )
        elif self._outage_reported.acquire(blocking=False):
            logger.warning(
                "RunGuard: the gate at %s is unavailable (%s). Model calls are %s until it answers. To start a "
                "collector with a gate, run `make run` in RunGuard's repository; for another, set RUNGUARD_ENDPOINT.",
                self._transport.url,
                error,
                outcome,
            )

    def _start_sweeper(self) -> None:
        if self._sweeper_started.acquire(blocking=False):
            try:
                threading.Thread(target=self._sweep_until_closed, name="runguard-sweeper", daemon=True).start()
            except RuntimeError:
                logger.debug("RunGuard: no background delivery, because the interpreter is shutting down.")

    def _sweep_until_closed(self) -> None:
        while not self._closing.wait(self._retry_seconds if self.is_down else _SWEEP_SECONDS):
            if self.is_down and self._last_question:
                self._retry_seconds = min(2 * self._retry_seconds, _MAX_RETRY_SECONDS)
                self._exchange(self._last_question, was_down=True)
            if not self.is_down:
                self._sweep(_SWEEP_SECONDS)

    def _sweep(self, waited_seconds: float) -> None:
        # A flush at exit has to wait for the spans that the sweeper has in hand.
        with self._sweeping:
            for session_id in self._outbox.sessions_waiting(waited_seconds):
                if isinstance(self._sweep_session(session_id), GateError):
                    return

    def _sweep_session(self, session_id: str) -> Verdict | GateError:
        self._being_swept[session_id] = threading.Event()
        try:
            return self._exchange(self._about_session(session_id), was_down=True, sweeping=True)
        finally:
            self._being_swept.pop(session_id).set()

    def _about_session(self, session_id: str) -> Question:
        resource = self._last_question.resource if self._last_question else Resource.get_empty()
        return Question(session_id, INVALID_SPAN_CONTEXT, resource, whole_session=True)


def _resource_only(resource: Resource) -> bytes:
    request = encode_spans([ReadableSpan("", SpanContext(1, 1, is_remote=False), resource=resource)])
    request.resource_spans[0].ClearField("scope_spans")
    return request.SerializeToString()
