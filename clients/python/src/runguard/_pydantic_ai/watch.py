"""One Pydantic AI run as the gate sees it."""

from dataclasses import replace
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from pydantic import ValidationError
from pydantic_ai import RunContext
from pydantic_ai.capabilities import Instrumentation, WrapperCapability
from pydantic_ai.models import ModelRequestContext

from runguard._client import current_client
from runguard._log import warn_once
from runguard._own_span import new_span_context, post_span
from runguard._pydantic_ai.plans import may_trim_history, plan_request
from runguard._pydantic_ai.recorder import Recorder
from runguard._pydantic_ai.results import read_result
from runguard._question import Question
from runguard._rulings import Ruling
from runguard._scope import Run, Scope, current_scope
from runguard._sdks.call import never_failing
from runguard._settings import Settings
from runguard._tap import app_resource, stamps, tap_into, unwrap


class Watch:
    """Follows one run, from before its span starts until after it ends."""

    def __init__(self, ctx: RunContext[Any], settings: Settings) -> None:
        enclosing = current_scope.get()
        self._caller = enclosing.run if enclosing else None
        self._agent = (ctx.agent.name if ctx.agent else None) or "agent"
        self._tracer, app_shows_content = _apps_tracing(ctx)
        allowed_above = self._caller.include_content if self._caller else current_client().include_content
        self.run = Run(ctx.run_id, self._caller.depth + 1 if self._caller else 1, allowed_above and app_shows_content)
        self.scope = Scope.nested(None if enclosing else ctx.conversation_id, settings)
        self.scope.run = self.run
        self.scope.tap = tap = tap_into(self._tracer)
        self._resource = tap.resource if tap else _callers_resource(enclosing)
        self.recorder: Recorder | None = None
        self._may_trim = may_trim_history(ctx)

    @property
    def settings(self) -> Settings:
        return current_client().settings.narrowed(self.scope.settings)

    @property
    def answers_last(self) -> bool:
        """Whether the session's last call would be this run's. A sub-agent's answer would never reach the user."""
        return bool(self.settings.last_answer) and (self._caller is None or self._caller.ended)

    async def start(self, ctx: RunContext[Any]) -> None:
        """Called inside the app's span for this run, if there is one."""
        if not self.run.span.is_valid:
            await self._stand_in_for_tracing(ctx)
        self.run.started = True

    async def _stand_in_for_tracing(self, ctx: RunContext[Any]) -> None:
        span = trace.get_current_span()
        if self.scope.tap:
            warn_once(
                "RunGuard: sampling hides some runs' spans. It records their model and tool calls itself, "
                "but cannot count what other instrumentations would have reported inside them."
            )
        elif span.is_recording() and not isinstance(unwrap(self._tracer), trace.NoOpTracer):
            # A second recording would be counted on top of the one that the app exports.
            warn_once("RunGuard: spans from a %s are counted only once the app exports them.", type(self._tracer))
            span.set_attributes(stamps(self.scope))
            self.run.span = span.get_span_context()
            return
        self.recorder = await Recorder.start(ctx, self.scope, self.run, self._resource, self._agent)
        if not self.run.span.is_valid:
            warn_once("RunGuard: OTEL_SDK_DISABLED keeps it from recording spans, so no runaway can be detected.")

    async def check(self, request: ModelRequestContext) -> Ruling:
        """If it returns, `end_call` must follow."""
        settings, plan = self.settings, None
        # Without a tap, no span would end the hold.
        if self.scope.tap and self.run.span.is_valid:
            parameters = request.model_request_parameters
            plan = plan_request(request.model, request.messages, request.model_settings, parameters, self._may_trim)
        question = replace(self._question(), plan=plan, budget_usd=settings.limits.budget_usd)
        ruling = await current_client().check_async(question, replace(settings, last_answer=self.answers_last))
        self.run.model_span, self.run.plan = None, plan
        return ruling

    def end_call(self) -> None:
        """A call has no span if sampling dropped that, or another capability answered in the model's stead."""
        plan, self.run.plan, self.run.streamed = self.run.plan, None, None
        if plan:
            current_client().gate.release(self._question(), plan)

    async def charge_open_call(self) -> None:
        """Posts the cost of a whole reply whose span has not ended. It goes inside that span, and so counts once."""
        span, streamed = self.run.model_span, self.run.streamed
        if not (span and span.is_recording() and streamed):
            return
        with never_failing():
            reply, parent = read_result(streamed()), span.get_span_context()
            about = {"gen_ai.response.id": reply.id, "gen_ai.response.model": reply.model, **reply.billing}
            attributes = {**(span.attributes or {}), **{name: value for name, value in about.items() if value}}
            inside = new_span_context(parent)
            post_span(span.name, inside, parent, self.scope, self._resource, attributes, span.start_time)
        await current_client().gate.deliver_async(self._question())

    def report(self, error: ValidationError) -> None:
        """Tells the gate which fields of an output were wrong."""
        if self.run.span.is_valid and self.scope.tap:
            issues = error.errors(include_url=False, include_context=False, include_input=False)
            fields = sorted({".".join(map(str, issue["loc"])) for issue in issues})
            attributes = {"gen_ai.agent.name": self._agent, "runguard.validation.fields": fields}
            span = new_span_context(self.run.span)
            post_span("runguard.validation", span, self.run.span, self.scope, self._resource, attributes)

    async def end(self, error: BaseException | None) -> None:
        """Posts the last spans, so that the session's next run is judged with them."""
        self.run.ended = True
        if self.recorder:
            self.recorder.end(error)
        gate, caller = current_client().gate, self._caller
        if gate.is_down or (caller and not caller.ended and caller.span.trace_id == self.run.span.trace_id):
            return
        if error is None or isinstance(error, Exception):
            await gate.deliver_async(self._question())
        else:
            # A cancelled run is not kept waiting.
            gate.submit(self._question())

    def _question(self) -> Question:
        return Question(self.scope.session_id, self.run.span, self._resource, self.settings.budget_keys)


def _apps_tracing(ctx: RunContext[Any]) -> tuple[trace.Tracer, bool]:
    """The app's tracer for a run, and whether its spans may show content."""
    if not isinstance(ctx.tracer, trace.NoOpTracer):
        return ctx.tracer, ctx.trace_include_content
    # Older releases leave an agent's own Instrumentation out of the context's tracer.
    for capability in ctx.capabilities.values():
        while isinstance(capability, WrapperCapability):
            capability = capability.wrapped
        if isinstance(capability, Instrumentation):
            return capability.settings.tracer, capability.settings.include_content
    return ctx.tracer, True


def _callers_resource(enclosing: Scope | None) -> Resource:
    return enclosing.tap.resource if enclosing and enclosing.tap else app_resource()
