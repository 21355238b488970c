"""LangGraph's tool-calling agent, as LangChain's `create_agent` builds it, under OpenInference."""

from typing import Any

from langchain.agents import create_agent
from langchain_core.tools import StructuredTool
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from openinference.instrumentation.langchain import LangChainInstrumentor

from recorder.exporter import install_tracer_provider
from recorder.model import MODEL
from recorder.script import AgentSpec
from recorder.stage import API_KEY, Stage, surviving_tool_errors


def instrument() -> None:
    install_tracer_provider()
    LangChainInstrumentor().instrument()


async def build(spec: AgentSpec, stage: Stage, checkpointer: Any = None) -> Any:
    tools = [*spec.tools, *[await as_tool(delegate, stage) for delegate in spec.delegates]]
    if spec.uses_mcp:
        tools += await MultiServerMCPClient({"warehouse": {"transport": "stdio", **stage.mcp_server}}).get_tools()
    model = ChatOpenAI(model=MODEL, base_url=stage.base_url, api_key=API_KEY, stream_usage=True)
    return create_agent(model, tools, system_prompt=spec.instructions, name=spec.name, checkpointer=checkpointer)


async def as_tool(spec: AgentSpec, stage: Stage) -> Any:
    agent = await build(spec, stage)

    async def delegate(task: str) -> str:
        state = await agent.ainvoke({"messages": [("user", task)]})
        return str(state["messages"][-1].content)

    return StructuredTool.from_function(coroutine=delegate, name=spec.name, description="Delegate a task.")


async def converse(stage: Stage) -> None:
    scenario = stage.scenario
    agent = await build(scenario.agent, stage, InMemorySaver() if scenario.keeps_history else None)
    config = {"configurable": {"thread_id": stage.session_id}}
    for prompt in scenario.prompts:
        state = {"messages": [("user", prompt)]}
        with surviving_tool_errors():
            if scenario.streams:
                async for _ in agent.astream(state, config, stream_mode="messages"):
                    pass
            else:
                await agent.ainvoke(state, config)
