"""Changes one request on its way out, beneath the history and the instrumentation, so that neither keeps the change."""

from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from typing import Any

from pydantic_ai import ModelMessage, ModelRequest, ModelResponse, ModelSettings, RunContext, UserPromptPart
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import merge_model_settings

from runguard._client import current_client
from runguard._rulings import Ruling
from runguard._scope import Layer, OuterCall, Run, calling
from runguard._sdks.hooks import hook_loaded_sdks
from runguard._tap import USAGE


class RuledModel(WrapperModel):
    """Shows the model a ruling's note, and for a last call leaves it only the tools that give its answer.

    It also has the hooks in the SDK beneath mark the call as guarded, and keeps them from guarding it again.
    """

    def __init__(self, wrapped: Model, ruling: Ruling, run: Run) -> None:
        super().__init__(wrapped)
        self._ruling = ruling
        self._run = run
        # Pydantic AI's own figure leaves out some of what Anthropic bills, such as an advisor.
        self._outer = OuterCall(Layer.AGENT, self._report_usage if wrapped.system == "anthropic" else None)
        hook_loaded_sdks()

    def _report_usage(self, usage: str | None) -> None:
        span = self._run.model_span
        if usage and span and span.is_recording():
            # Of a reply that took several requests, only Pydantic AI has the sum.
            span.set_attribute(USAGE, "" if USAGE in (span.attributes or {}) else usage)

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        with calling(self._outer):
            return await self.wrapped.request(*self._ruled(messages, model_settings, model_request_parameters))

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        ruled = self._ruled(messages, model_settings, model_request_parameters)
        async with AsyncExitStack() as stack:
            with calling(self._outer):
                stream = await stack.enter_async_context(self.wrapped.request_stream(*ruled, run_context))
            self._run.streamed = stream.get
            yield stream

    def _ruled(
        self, messages: list[ModelMessage], settings: ModelSettings | None, parameters: ModelRequestParameters
    ) -> tuple[list[ModelMessage], ModelSettings | None, ModelRequestParameters]:
        if (note := self._ruling.note) and isinstance(newest := messages[-1], ModelRequest):
            messages = [*messages[:-1], replace(newest, parts=[*newest.parts, UserPromptPart(note)])]
        if self._ruling.last_before:
            parameters = replace(parameters, function_tools=[], native_tools=[])
            settings = settings and {**settings, "tool_choice": None}
        return messages, marked(self.wrapped, settings), parameters


def marked(model: Model, settings: ModelSettings | None) -> ModelSettings | None:
    """Google's SDK has no hook to mark a call. Several other models warn of a header that they cannot send."""
    if not model.system.startswith("google"):
        return settings
    merged = merge_model_settings(model.settings, settings) or {}
    return {**(settings or {}), "extra_headers": {**merged.get("extra_headers", {}), **current_client().marks}}
