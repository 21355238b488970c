"""Describes Pydantic AI's calls to the gate before they are made."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from pydantic_ai import ModelMessage, ModelSettings, RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models import ModelRequestParameters

from runguard._plan import Plan, text_bytes
from runguard._sdks.call import never_failing

_HISTORY_HOOKS = ("process_history", "before_model_request")


def plan_request(
    model: Any,
    messages: list[ModelMessage],
    settings: ModelSettings | None,
    parameters: ModelRequestParameters,
    may_shrink: bool = False,
) -> Plan | None:
    def size() -> int:
        parts = [part for message in messages for part in message.parts]
        said = [getattr(part, "content", None) or getattr(part, "args", None) for part in parts]
        tools = [
            (tool.name, tool.description, tool.parameters_json_schema)
            for tool in (*parameters.function_tools, *parameters.output_tools)
        ]
        # Each request in the history repeats the instructions, which are sent once.
        return text_bytes([said, tools, [getattr(newest, "instructions", None) for newest in messages[-1:]]])

    return plan_call(model, size, {**(model.settings or {}), **(settings or {})}.get("max_tokens"), may_shrink)


def plan_call(model: Any, size: Callable[[], int], max_tokens: Any = None, may_shrink: bool = False) -> Plan | None:
    with never_failing():
        url = urlsplit(getattr(model, "base_url", None) or "")
        return Plan(model.system, model.model_name, url.hostname, url.port, size(), max_tokens, may_shrink)
    return None


def may_trim_history(ctx: RunContext[Any]) -> bool:
    """These hooks run after the gate is asked. Those of the capabilities that every agent has take nothing away."""
    return any(
        getattr(kind, hook, None) is not getattr(AbstractCapability, hook, None)
        for kind in map(type, ctx.capabilities.values())
        if not kind.__module__.startswith("pydantic_ai.capabilities._")
        for hook in _HISTORY_HOOKS
    )
