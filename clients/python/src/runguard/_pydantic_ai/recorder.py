"""Records a run that the app does not trace, for the gate alone.

Pydantic AI's own instrumentation makes the model and tool spans. They live in an OpenTelemetry context of their own,
so the app's spans keep their parents, sampling and baggage.
"""

from __future__ import annotations

import functools
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from opentelemetry import baggage, context, trace
from opentelemetry.metrics import NoOpMeterProvider
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan, SpanLimits, TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from pydantic_ai import InstrumentationSettings, RunContext
from pydantic_ai.capabilities import Instrumentation

from runguard._scope import Run, Scope
from runguard._tap import Tap

_Result = TypeVar("_Result")

# The innermost recorded span around the running code, and the run that it belongs to.
_enclosing: ContextVar[tuple[Run, context.Context] | None] = ContextVar("runguard_recording", default=None)


class _TapWithoutErrorTexts(Tap):
    """Older releases record an exception's message even when content is off."""

    def on_end(self, span: ReadableSpan) -> None:
        events = [
            Event(event.name, {"exception.type": event.attributes["exception.type"]}, event.timestamp)
            for event in span.events
            if event.attributes and "exception.type" in event.attributes
        ]
        super().on_end(
            ReadableSpan(
                span.name,
                span.context,
                span.parent,
                span.resource,
                span.attributes,
                events,
                kind=span.kind,
                status=trace.Status(span.status.status_code),
                start_time=span.start_time,
                end_time=span.end_time,
                instrumentation_scope=span.instrumentation_scope,
            )
        )


@functools.lru_cache(maxsize=16)
def _private_tracing(resource: Resource, include_content: bool) -> tuple[Tap, InstrumentationSettings]:
    # Arguments that were cut short could make different calls look the same.
    whole = SpanLimits(max_span_attributes=SpanLimits.UNSET, max_span_attribute_length=SpanLimits.UNSET)
    provider = TracerProvider(ALWAYS_ON, resource, shutdown_on_exit=False, span_limits=whole)
    tap = (Tap if include_content else _TapWithoutErrorTexts)(resource)
    provider.add_span_processor(tap)
    settings = InstrumentationSettings(
        tracer_provider=provider, meter_provider=NoOpMeterProvider(), include_content=include_content
    )
    # Keeps each post small.
    settings.include_message_history = False
    return tap, settings


class Recorder:
    def __init__(self, instrumentation: Instrumentation, run: Run, span: trace.Span, inside: context.Context) -> None:
        self.instrumentation = instrumentation
        self._run = run
        self._span = span
        self._inside = inside

    @classmethod
    async def start(cls, ctx: RunContext[Any], scope: Scope, run: Run, resource: Resource, agent: str) -> Recorder:
        scope.tap, settings = _private_tracing(resource, run.include_content)
        parent = _callers_context(scope)
        attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": agent}
        span = settings.tracer.start_span(f"invoke_agent {agent}", parent, attributes=attributes)
        inside = baggage.set_baggage("gen_ai.agent.name", agent, trace.set_span_in_context(span, parent))
        return cls(await Instrumentation(settings=settings).for_run(ctx), run, span, inside)

    def end(self, error: BaseException | None) -> None:
        if isinstance(error, Exception):
            self._span.set_status(trace.StatusCode.ERROR)
            self._span.record_exception(error)
        self._span.end()

    @contextmanager
    def recording(self) -> Iterator[None]:
        with _attached(self._inside):
            yield

    async def around(
        self,
        hook: Callable[..., Awaitable[_Result]],
        handler: Callable[[Any], Awaitable[_Result]],
        ctx: RunContext[Any],
        **arguments: object,
    ) -> _Result:
        """Runs one of the instrumentation's wrapping hooks in the private context, and its handler in the app's."""
        apps = context.get_current()

        async def resume(argument: object) -> _Result:
            token = _enclosing.set((self._run, context.get_current()))
            try:
                with _attached(apps):
                    return await handler(argument)
            finally:
                _enclosing.reset(token)

        with self.recording():
            return await hook(ctx, handler=resume, **arguments)


def _callers_context(scope: Scope) -> context.Context:
    """Where a recorded run hangs: under the span that called it, if the gate will get to see that one."""
    caller = scope.parent.run if scope.parent else None
    if caller is None:
        return context.Context()
    if (enclosing := _enclosing.get()) and enclosing[0] is caller:
        return enclosing[1]
    return trace.set_span_in_context(trace.NonRecordingSpan(caller.span), context.Context())


@contextmanager
def _attached(to: context.Context) -> Iterator[None]:
    token = context.attach(to)
    try:
        yield
    finally:
        context.detach(token)
