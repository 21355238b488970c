"""Google's Agent Development Kit with its own instrumentation."""

import os
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.integrations.openai import OpenAILlm
from google.adk.runners import InMemoryRunner
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.mcp_tool import McpToolset, StdioConnectionParams
from google.genai.types import Content, Part
from mcp import StdioServerParameters

from recorder.exporter import install_tracer_provider
from recorder.model import MODEL
from recorder.script import AgentSpec
from recorder.stage import API_KEY, Stage, surviving_tool_errors

USER = "user-1"


def instrument() -> None:
    install_tracer_provider()
    # Without this, ADK logs a warning and calls the tool with the invalid arguments.
    os.environ["ADK_ENABLE_FUNCTION_TOOL_ARG_VALIDATION"] = "1"


def build(spec: AgentSpec, stage: Stage) -> Any:
    tools = [*spec.tools, *(AgentTool(build(delegate, stage)) for delegate in spec.delegates)]
    if spec.uses_mcp:
        connection = StdioConnectionParams(server_params=StdioServerParameters(**stage.mcp_server), timeout=60)
        tools.append(McpToolset(connection_params=connection))
    model = OpenAILlm(model=MODEL, base_url=stage.base_url, api_key=API_KEY)
    return LlmAgent(name=spec.name, model=model, instruction=spec.instructions, tools=tools)


def capture_content(on: bool) -> None:
    os.environ["ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS"] = "true" if on else "false"
    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "SPAN_ONLY" if on else "NO_CONTENT"


async def converse(stage: Stage) -> None:
    scenario = stage.scenario
    capture_content(scenario.captures_content)
    config = RunConfig(streaming_mode=StreamingMode.SSE if scenario.streams else StreamingMode.NONE)
    async with InMemoryRunner(build(scenario.agent, stage), app_name="app") as runner:
        session = {"app_name": runner.app_name, "user_id": USER, "session_id": stage.session_id}
        await runner.session_service.create_session(**session)
        for prompt in scenario.prompts:
            message = Content(role="user", parts=[Part(text=prompt)])
            with surviving_tool_errors():
                async for _ in runner.run_async(
                    user_id=USER, session_id=stage.session_id, new_message=message, run_config=config
                ):
                    pass
            if not scenario.keeps_history:
                await runner.session_service.delete_session(**session)
                await runner.session_service.create_session(**session)
