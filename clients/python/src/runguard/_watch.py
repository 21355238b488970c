"""One Pydantic AI run as the gate sees it."""

from contextlib import suppress
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from pydantic import ValidationError
from pydantic_ai import RunContext

from runguard._client import current_client
from runguard._gate import Question
from runguard._limits import Limits
from runguard._log import warn_once
from runguard._recorder import Recorder
from runguard._scope import Run, Scope, current_scope
from runguard._tap import app_resource, stamps, tap_into, unwrap
from runguard._transport import GateError
from runguard._validation import validation_span
from runguard._verdict import OnTrip


class Watch:
    """Follows one run, from before its span starts until after it ends."""

    def __init__(self, ctx: RunContext[Any], limits: Limits, on_trip: OnTrip | None) -> None:
        enclosing = current_scope.get()
        self._caller = enclosing.run if enclosing else None
        self._agent = (ctx.agent.name if ctx.agent else None) or "agent"
        self._run = Run(ctx.run_id, self._caller.depth + 1 if self._caller else 1, self._may_show_content(ctx))
        self.scope = Scope.nested(None if enclosing else ctx.conversation_id, limits, on_trip)
        self.scope.run = self._run
        self.scope.tap = tap = tap_into(ctx.tracer)
        self._resource = tap.resource if tap else _callers_resource(enclosing)
        self.recorder: Recorder | None = None

    def _may_show_content(self, ctx: RunContext[Any]) -> bool:
        withheld_by_app = not isinstance(ctx.tracer, trace.NoOpTracer) and not ctx.trace_include_content
        allowed_above = self._caller.include_content if self._caller else current_client().include_content
        return allowed_above and not withheld_by_app

    async def start(self, ctx: RunContext[Any]) -> None:
        """Called inside the app's span for this run, if there is one."""
        if not self._run.span.is_valid:
            await self._stand_in_for_tracing(ctx)
        self._run.started = True

    async def _stand_in_for_tracing(self, ctx: RunContext[Any]) -> None:
        span = trace.get_current_span()
        if self.scope.tap:
            warn_once(
                "RunGuard: sampling hides some runs' spans. It records their model and tool calls itself, "
                "but cannot count what other instrumentations would have reported inside them."
            )
        elif span.is_recording() and not isinstance(unwrap(ctx.tracer), trace.NoOpTracer):
            # A second recording would be counted on top of the one that the app exports.
            warn_once("RunGuard: spans from a %s are counted only once the app exports them.", type(ctx.tracer))
            span.set_attributes(stamps(self.scope))
            self._run.span = span.get_span_context()
            return
        self.recorder = await Recorder.start(ctx, self.scope, self._run, self._resource, self._agent)
        if not self._run.span.is_valid:
            warn_once("RunGuard: OTEL_SDK_DISABLED keeps it from recording spans, so no runaway can be detected.")

    async def check(self) -> None:
        client = current_client()
        await client.check_async(self._question(), client.limits.tightened(self.scope.limits), self.scope.on_trip)

    def report(self, error: ValidationError) -> None:
        if self._run.span.is_valid and self.scope.tap and self.scope.tap.is_posting:
            span = validation_span(error, self.scope, self._run.span, self._resource, self._agent)
            current_client().gate.add(self.scope.session_id, span)

    async def end(self, error: BaseException | None) -> None:
        """Posts the last spans, so that the session's next run is judged with them."""
        self._run.ended = True
        if self.recorder:
            self.recorder.end(error)
        gate, caller = current_client().gate, self._caller
        if gate.is_down or (caller and not caller.ended and caller.span.trace_id == self._run.span.trace_id):
            return
        if error is None or isinstance(error, Exception):
            with suppress(GateError):
                await gate.ask_async(self._question())
        else:
            # A cancelled run is not kept waiting.
            gate.submit(self._question())

    def _question(self) -> Question:
        return Question(self.scope.session_id, self._run.span, self._resource)


def _callers_resource(enclosing: Scope | None) -> Resource:
    return enclosing.tap.resource if enclosing and enclosing.tap else app_resource()
