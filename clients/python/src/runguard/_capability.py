"""The Pydantic AI capability."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any, Unpack

from opentelemetry import trace
from pydantic import ValidationError
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, Instrumentation, WrapperCapability

from runguard._install import wrap_agent_iter
from runguard._limits import LimitOptions, Limits
from runguard._log import warn_once
from runguard._recorder import Recorder
from runguard._scope import current_scope
from runguard._verdict import OnTrip
from runguard._watch import Watch

if TYPE_CHECKING:
    from pydantic_ai import AgentRunResult, ModelResponse, ModelRetry, RunContext
    from pydantic_ai.capabilities import WrapModelRequestHandler, WrapRunHandler, WrapToolExecuteHandler
    from pydantic_ai.models import ModelRequestContext


class RunGuard(AbstractCapability[Any]):
    """Guards one agent, and the agents that it calls: `Agent(..., capabilities=[runguard.RunGuard()])`.

    `runguard.configure` says where the gate is.
    """

    def __init__(self, *, on_trip: OnTrip | None = None, **limits: Unpack[LimitOptions]) -> None:
        wrap_agent_iter()
        self._limits = Limits.parse(limits)
        self._on_trip = on_trip
        self._watch: Watch | None = None

    # The base class compares only its own fields, which would make guards with different limits equal.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def get_ordering(self) -> CapabilityOrdering:
        # Outside the instrumentation, the run's own span gets stamped, and a refused call leaves no model span.
        # Instrumentation that comes from a capability function is inside a wrapper.
        return CapabilityOrdering(position="outermost", wraps=[Instrumentation, WrapperCapability])

    async def for_run(self, ctx: RunContext[Any]) -> RunGuard:
        return copy.copy(self)

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        if ctx.realtime:
            return await handler()
        scope = current_scope.get()
        if scope and scope.run and not scope.run.started and scope.run.id == ctx.run_id:
            # Another RunGuard is watching this very run.
            scope.limits = scope.limits.tightened(self._limits)
            scope.on_trip = self._on_trip or scope.on_trip
            return await handler()

        watch = self._watch = Watch(ctx, self._limits, self._on_trip)
        token = current_scope.set(watch.scope)
        error = None
        try:
            return await handler()
        except BaseException as raised:
            error = raised
            raise
        finally:
            current_scope.reset(token)
            await watch.end(error)

    async def before_run(self, ctx: RunContext[Any]) -> None:
        if self._watch:
            await self._watch.start(ctx)

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: WrapModelRequestHandler
    ) -> ModelResponse:
        # before_model_request would be too late: it runs inside the model call's span.
        if self._watch:
            await self._watch.check()
        if recorder := self._recorder:
            hook = recorder.instrumentation.wrap_model_request
            return await recorder.around(hook, handler, ctx, request_context=request_context)
        return await handler(request_context)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        if self._watch and not self._recorder and not trace.get_current_span().is_recording():
            warn_once("RunGuard: sampling drops model calls from runs that it keeps, so their cost is not counted.")
        return request_context

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, args: Any, handler: WrapToolExecuteHandler, **call: Any
    ) -> Any:
        if recorder := self._recorder:
            return await recorder.around(recorder.instrumentation.wrap_tool_execute, handler, ctx, args=args, **call)
        return await handler(args)

    async def on_tool_validate_error(
        self, ctx: RunContext[Any], *, error: ValidationError | ModelRetry, **call: Any
    ) -> Any:
        if recorder := self._recorder:
            with recorder.recording():
                await recorder.instrumentation.on_tool_validate_error(ctx, error=error, **call)
        raise error

    async def on_output_validate_error(
        self, ctx: RunContext[Any], *, error: ValidationError | ModelRetry, **_: Any
    ) -> Any:
        # Error hooks run from the inside out, so no other capability has repaired this output.
        if self._watch and isinstance(error, ValidationError):
            self._watch.report(error)
        raise error

    @property
    def _recorder(self) -> Recorder | None:
        return self._watch.recorder if self._watch else None
