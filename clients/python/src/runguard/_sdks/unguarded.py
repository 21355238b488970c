"""Names the model libraries and connections that `sdks=True` does not cover, as the app takes them into use."""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

from runguard._client import current_client
from runguard._log import warn_once
from runguard._scope import inside_call, is_guarded
from runguard._sdks.call import Call, never_failing

_LIBRARIES = (
    "azure.ai.inference",
    "cerebras.cloud.sdk",
    "claude_agent_sdk",
    "cohere",
    "google.genai",
    "google.generativeai",
    "groq",
    "mistralai",
    "ollama",
    "together",
    "vertexai",
    "xai_sdk",
)
# Most apps load these for other services, so only a call to Bedrock counts.
_AWS_CLIENTS = {"botocore.client": "BaseClient", "aiobotocore.client": "AioBaseClient"}
_BEDROCK = ("bedrock-runtime", "bedrock-agent-runtime")
# The modules in `openai.resources` whose classes can `connect` by WebSocket.
_WEBSOCKETS = (
    "beta.realtime.realtime",
    "beta.responses.responses",
    "live.live",
    "realtime.realtime",
    "realtime.translations.translations",
    "responses.responses",
)


@functools.cache
def watch_imports() -> None:
    """A hook runs at once for a library that is already loaded."""
    import wrapt

    for library in _LIBRARIES:
        wrapt.register_post_import_hook(lambda module: _say(f"calls made with {module.__name__}"), library)
    wrapt.register_post_import_hook(lambda _: _say("litellm's calls, except to OpenAI and Azure,"), "litellm")
    for module, client in _AWS_CLIENTS.items():
        watch = functools.partial(wrapt.wrap_function_wrapper, name=f"{client}._make_api_call", wrapper=_watch_aws)
        wrapt.register_post_import_hook(watch, module)
    for module in _WEBSOCKETS:
        wrapt.register_post_import_hook(_watch_websockets, f"openai.resources.{module}")


def _watch_websockets(module: ModuleType) -> None:
    import wrapt

    for resource in vars(module).values():
        if isinstance(resource, type) and resource.__module__ == module.__name__ and "connect" in vars(resource):
            wrapt.wrap_function_wrapper(resource, "connect", _watch_connect)


def _watch_connect(connect: Callable[..., Any], _: Any, args: Any, kwargs: Any) -> Any:
    with never_failing():
        if current_client().sdks and is_guarded():
            Call({}).say_uncounted("calls over a WebSocket, such as realtime sessions,", is_refusable=False)
    return connect(*args, **kwargs)


def _watch_aws(call: Callable[..., Any], client: Any, args: Any, kwargs: Any) -> Any:
    if client.meta.service_model.service_name in _BEDROCK and not inside_call.get():
        _say("calls to Bedrock with boto3")
    return call(*args, **kwargs)


def _say(calls: str) -> None:
    if current_client().sdks:
        warn_once(
            f"RunGuard: {calls} are neither counted nor stopped, unless Pydantic AI makes them. "
            "sdks=True covers only the openai and anthropic packages. Trace the others, and call runguard.check()."
        )
