"""The apps that are timed. Each makes one run, and calls `tick` at each model call."""

import asyncio
import base64
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from openai import OpenAI
from opentelemetry.sdk.trace import TracerProvider
from pydantic_ai import (
    Agent,
    BinaryContent,
    InstrumentationSettings,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    RequestUsage,
    TextPart,
    Tool,
    ToolCallPart,
    ToolReturnPart,
)
from pydantic_ai.models.function import AgentInfo, FunctionModel

from examples.stacks.model import Model
from examples.stacks.with_openai import PARAMETERS

TRACING = InstrumentationSettings(tracer_provider=TracerProvider())
LOOP = asyncio.new_event_loop()


@dataclass(frozen=True)
class Load:
    calls: int = 5
    prompt_kB: int = 2
    image_kB: int = 0
    messages: int = 0
    """Those that a run starts with."""
    tools: int = 1
    chunks: int = 0
    """Zero is a reply that is no stream."""

    @property
    def prompt(self) -> str:
        return "word " * 200 * self.prompt_kB

    @property
    def image(self) -> bytes:
        return b"png" * 250 * self.image_kB

    @property
    def tool_names(self) -> list[str]:
        return ["search", *(f"tool_{number}" for number in range(1, self.tools))]


def page(query: object) -> str:
    return f'{{"page": "{query}", "text": "返金は三十日以内。"}}\n' * 10


def run_pydantic_ai(traced: bool, load: Load, tick: Callable[[], None]) -> None:
    queries = [f"page {number}" for number in range(1, load.calls)]

    async def reply(_: list[ModelMessage], __: AgentInfo) -> ModelResponse:
        tick()
        part = ToolCallPart("search", {"query": queries.pop()}) if queries else TextPart("Done.")
        return ModelResponse([part], usage=RequestUsage(input_tokens=100, output_tokens=10))

    async def search(query: str) -> str:
        return page(query)

    history: list[ModelMessage] = [ModelRequest.user_text_prompt("Read on.")] if load.messages else []
    for number in range(load.messages // 2):
        call = ToolCallPart("search", {"query": f"old {number}"})
        history += [ModelResponse([call]), ModelRequest([ToolReturnPart("search", page(number), call.tool_call_id)])]
    tools = [Tool.from_schema(search, name, "Finds a page.", PARAMETERS) for name in load.tool_names]
    agent = Agent(FunctionModel(reply, model_name="gpt-4o"), name="reader", tools=tools)
    agent.instrument = traced and TRACING
    images = [BinaryContent(load.image, media_type="image/png")] if load.image_kB else []
    LOOP.run_until_complete(agent.run([load.prompt, *images], message_history=history))


def run_openai(model: Model, client: OpenAI, load: Load, tick: Callable[[], None]) -> None:
    """A hand-written loop that keeps only its newest step. The provider is a server in this process."""
    model.start_over(lambda step, _: f"page {step}" + " another" * load.chunks, limit=load.calls - 1)
    tools: list[Any] = [
        {"type": "function", "function": {"name": name, "parameters": PARAMETERS}} for name in load.tool_names
    ]
    image = {
        "type": "image_url",
        "image_url": {"url": "data:image/png;base64," + base64.b64encode(load.image).decode()},
    }
    content = [{"type": "text", "text": load.prompt}, image] if load.image_kB else load.prompt
    opening: list[Any] = [{"role": "user", "content": content}]
    for number in range(load.messages // 2):
        opening += step_of(f"call_{number:024}", '{"query": "old"}', page(number))
    newest: list[Any] = []
    for step in range(load.calls):
        request: dict[str, Any] = {"model": "gpt-4o", "messages": opening + newest, "tools": tools}
        if load.chunks:
            chunks = client.chat.completions.create(**request, stream=True)
            ids = [call.id for chunk in chunks for call in chunk.choices[0].delta.tool_calls or ()]
        else:
            ids = [call.id for call in client.chat.completions.create(**request).choices[0].message.tool_calls or ()]
        tick()
        newest = step_of(ids[0], f'{{"query": "page {step}"}}', page(step)) if ids else []


def step_of(call_id: str | None, arguments: str, result: str) -> list[Any]:
    call = {"id": call_id, "type": "function", "function": {"name": "search", "arguments": arguments}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": call_id, "content": result}]
