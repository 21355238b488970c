"""Strands Agents with its own instrumentation."""

from typing import Any

from mcp import StdioServerParameters, stdio_client
from strands import Agent, tool
from strands.models.openai import OpenAIModel
from strands.tools.mcp import MCPClient

from recorder.exporter import install_tracer_provider
from recorder.model import MODEL
from recorder.script import AgentSpec
from recorder.stage import API_KEY, Stage


def instrument() -> None:
    install_tracer_provider()


def build(spec: AgentSpec, stage: Stage, trace_attributes: dict[str, str] | None = None) -> Any:
    tools = [*map(tool, spec.tools), *(as_tool(delegate, stage) for delegate in spec.delegates)]
    if spec.uses_mcp:
        tools.append(MCPClient(lambda: stdio_client(StdioServerParameters(**stage.mcp_server))))
    return Agent(
        name=spec.name,
        model=OpenAIModel(client_args={"base_url": stage.base_url, "api_key": API_KEY}, model_id=MODEL),
        system_prompt=spec.instructions,
        tools=tools,
        trace_attributes=trace_attributes,
        callback_handler=None,
    )


def as_tool(spec: AgentSpec, stage: Stage) -> Any:
    async def delegate(task: str) -> str:
        # An agent object takes one invocation at a time, so each task gets its own.
        return str(await build(spec, stage).invoke_async(task))

    return tool(name=spec.name, description="Delegate a task.")(delegate)


async def converse(stage: Stage) -> None:
    scenario = stage.scenario
    # The agent object holds the history, so keeping it means reusing the object.
    for prompts in [scenario.prompts] if scenario.keeps_history else [[prompt] for prompt in scenario.prompts]:
        agent = build(scenario.agent, stage, {"session.id": stage.session_id})
        for prompt in prompts:
            if scenario.streams:
                async for _ in agent.stream_async(prompt):
                    pass
            else:
                await agent.invoke_async(prompt)
        agent.cleanup()
