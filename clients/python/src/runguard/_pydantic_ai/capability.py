"""The Pydantic AI capability."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

from pydantic import ValidationError
from pydantic_ai import __version__
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, Instrumentation, WrapperCapability

from runguard._log import warn_once
from runguard._pydantic_ai.every_run import add_to_runs
from runguard._pydantic_ai.recorder import Recorder
from runguard._pydantic_ai.ruled_model import RuledModel
from runguard._pydantic_ai.watch import Watch
from runguard._rulings import Ruling
from runguard._scope import current_scope
from runguard._sdks.call import Call
from runguard._settings import SessionOptions, Settings
from runguard._verdict import REFUSAL_CODE, BreakerOpen

if TYPE_CHECKING:
    from pydantic_ai import AgentRunResult, ModelResponse, ModelRetry, RunContext
    from pydantic_ai.capabilities import WrapModelRequestHandler, WrapRunHandler, WrapToolExecuteHandler
    from pydantic_ai.models import Model, ModelRequestContext

_ASKS_FOR_WRAPPER_MODEL = hasattr(AbstractCapability, "get_wrapper_model")
# In release 1, `run_stream_sync` never ends its run, nor the span of its last call.
_LEAVES_STREAMS_OPEN = __version__.startswith("1.")


class RunGuard(AbstractCapability[Any]):
    """Guards one agent, and the agents that it calls: `Agent(..., capabilities=[runguard.RunGuard()])`.

    `runguard.configure` says where the gate is.
    """

    def __init__(self, **options: Unpack[SessionOptions]) -> None:
        add_to_runs(RunGuard)
        self._settings = Settings.parse(options)
        self._ruling = Ruling()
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
        if getattr(ctx, "realtime", False):  # Older releases have no realtime sessions.
            Call({}).say_uncounted("realtime sessions", is_refusable=False)
            return await handler()
        scope = current_scope.get()
        if scope and scope.run and not scope.run.started and scope.run.id == ctx.run_id:
            # Another RunGuard is watching this very run.
            scope.settings = scope.settings.narrowed(self._settings)
            return await handler()

        watch = self._watch = Watch(ctx, self._settings)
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
        # before_model_request would be too late: it may run inside the model call's span.
        if not (watch := self._watch):
            return await handler(request_context)
        self._ruling = await watch.check(request_context)
        try:
            return await self._request(watch, ctx, request_context, handler)
        finally:
            watch.end_call()

    async def _request(
        self, watch: Watch, ctx: RunContext[Any], request_context: ModelRequestContext, handler: WrapModelRequestHandler
    ) -> ModelResponse:
        ruling = self._ruling
        if not _ASKS_FOR_WRAPPER_MODEL and (model := self.get_wrapper_model(request_context.model)):
            request_context = replace(request_context, model=model)
        if recorder := watch.recorder:
            hook = recorder.instrumentation.wrap_model_request
            response = await recorder.around(hook, handler, ctx, request_context=request_context)
        else:
            response = await handler(request_context)
            if watch.scope.tap and not watch.run.model_span:
                warn_once("RunGuard: sampling drops model calls from runs that it keeps, so their cost is not counted.")
        outputs = {tool.name for tool in request_context.model_request_parameters.output_tools}
        if ruling.last_before and any(call.tool_name not in outputs for call in response.tool_calls):
            raise ruling.last_before
        return response

    if _LEAVES_STREAMS_OPEN:

        async def before_node_run(self, ctx: RunContext[Any], *, node: Any) -> Any:
            if self._watch:
                await self._watch.charge_open_call()
            return node

    def get_wrapper_model(self, model: Model) -> Model | None:
        return RuledModel(model, self._ruling, self._watch.run) if self._watch else None

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, args: Any, handler: WrapToolExecuteHandler, **call: Any
    ) -> Any:
        try:
            if recorder := self._recorder:
                hook = recorder.instrumentation.wrap_tool_execute
                return await recorder.around(hook, handler, ctx, args=args, **call)
            return await handler(args)
        except BreakerOpen as refusal:
            # A sub-agent was refused. This run's own check comes next, and decides whether it may still answer.
            if self._watch and self._watch.answers_last and refusal.session_id == self._watch.scope.session_id:
                return f"Error: this call was stopped. [{REFUSAL_CODE}]"
            raise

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
