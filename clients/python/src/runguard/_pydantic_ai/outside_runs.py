"""Guards Pydantic AI's calls that belong to no agent: `direct`, embeddings, images, transcriptions and batches."""

import functools
import importlib
import importlib.util
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import Any

from pydantic_ai import ModelMessage, ModelResponse, ModelSettings, direct
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.instrumented import InstrumentedModel
from pydantic_ai.models.wrapper import WrapperModel

from runguard._client import current_client
from runguard._plan import Plan, text_bytes
from runguard._pydantic_ai.plans import plan_call, plan_request
from runguard._pydantic_ai.results import read_result
from runguard._pydantic_ai.ruled_model import marked
from runguard._scope import Layer, OuterCall, calling, inside_call, is_guarded
from runguard._sdks.call import Call, never_failing
from runguard._sdks.hooks import hook_loaded_sdks

# By package: the function that instruments a model, the class that wraps one, its method, and the span's operation.
_OTHER_MODELS = {
    "embeddings": ("instrument_embedding_model", "WrapperEmbeddingModel", "embed", "embeddings"),
    "images": ("instrument_image_generation_model", "WrapperImageGenerationModel", "generate", "generate_content"),
    "transcription": ("instrument_transcription_model", "WrapperTranscriptionModel", "transcribe", "generate_content"),
}


def guard_calls_outside_runs() -> None:
    # Apps import the public functions by name, so only what those call can be replaced. Older releases lack some.
    internals = vars(direct)
    internals["_prepare_model"] = _preparing(internals["_prepare_model"], _guarded)
    if "_run_batches" in internals:
        internals["_run_batches"] = _guarding_batches(internals["_run_batches"])
    for package, (instrument, wrapper, method, operation) in _OTHER_MODELS.items():
        if importlib.util.find_spec(f"pydantic_ai.{package}"):
            internals = vars(importlib.import_module(f"pydantic_ai.{package}"))
            guarded_method = _guarding(getattr(internals[wrapper], method), operation)
            guarded_class = type("GuardedModel", (internals[wrapper],), {method: guarded_method})
            internals[instrument] = _preparing(internals[instrument], guarded_class)


def _applies() -> bool:
    return is_guarded() and not inside_call.get()


class _DirectCall:
    """Leaves the recording to an SDK's hook if one sees the call, since that can also follow a conversation."""

    def __init__(self, operation: str, plan: Plan | None) -> None:
        self._call = Call({"gen_ai.operation.name": operation}, plan)
        self._outer = OuterCall(Layer.DIRECT, plan=plan)
        self.result: Callable[[], Any] | None = None

    @asynccontextmanager
    async def guarding(self) -> AsyncGenerator[None]:
        await self._call.ask_async()
        try:
            yield
        finally:
            is_own = self.result and not self._outer.is_recorded_beneath
            with never_failing():
                if is_own and self.result:
                    self._call.record(read_result(self.result()))
            if is_own or not self.result:
                self._call.release()
        if is_own:
            await current_client().gate.deliver_async(self._call.question)

    @contextmanager
    def sending(self) -> Iterator[None]:
        hook_loaded_sdks()
        with calling(self._outer), self._call.sending():
            yield


class _GuardedModel(WrapperModel):
    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        call = _DirectCall("chat", plan_request(self, messages, model_settings, model_request_parameters))
        async with call.guarding():
            with call.sending():
                settings = marked(self.wrapped, model_settings)
                response = await self.wrapped.request(messages, settings, model_request_parameters)
            call.result = lambda: response
        return response

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        *args: Any,
        **kwargs: Any,
    ) -> AsyncGenerator[StreamedResponse]:
        call = _DirectCall("chat", plan_request(self, messages, model_settings, model_request_parameters))
        async with call.guarding(), AsyncExitStack() as stack:
            with call.sending():
                settings = marked(self.wrapped, model_settings)
                opening = self.wrapped.request_stream(messages, settings, model_request_parameters, *args, **kwargs)
                stream = await stack.enter_async_context(opening)
            call.result = stream.get
            yield stream


def _preparing(prepare: Callable[..., Any], guard: Callable[[Any], Any]) -> Callable[..., Any]:
    """The guard goes beneath the app's instrumentation, so that its span lies inside the app's and counts once."""

    @functools.wraps(prepare)
    def prepare_guarded(model: Any, *args: Any, **kwargs: Any) -> Any:
        return prepare(guard(model) if _applies() else model, *args, **kwargs)

    return prepare_guarded


def _guarded(model: Any) -> Model:
    if isinstance(model, InstrumentedModel):
        return InstrumentedModel(_GuardedModel(model.wrapped), model.instrumentation_settings)
    return _GuardedModel(model)


def _guarding(method: Callable[..., Any], operation: str) -> Callable[..., Any]:
    @functools.wraps(method)
    async def guarded(model: Any, *args: Any, **kwargs: Any) -> Any:
        call = _DirectCall(operation, plan_call(model, lambda: text_bytes(args)))
        async with call.guarding():
            with call.sending():
                result = await method(model, *args, **kwargs)
            call.result = lambda: result
        return result

    return guarded


def _guarding_batches(run: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(run)
    async def guarded(*args: Any, **kwargs: Any) -> Any:
        if _applies():
            call = Call({})
            call.say_uncounted("batches")
            await call.ask_async()
        return await run(*args, **kwargs)

    return guarded
