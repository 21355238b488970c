"""The OpenAI Agents SDK under the OpenTelemetry project's instrumentation."""

from opentelemetry.instrumentation.openai_agents import OpenAIAgentsInstrumentor

from recorder.exporter import install_tracer_provider
from recorder.frameworks.openai_agents import remove_vendor_exporter, run_turns
from recorder.stage import Stage


def instrument() -> None:
    install_tracer_provider()
    remove_vendor_exporter()
    OpenAIAgentsInstrumentor().instrument()


async def converse(stage: Stage) -> None:
    await run_turns(stage, stage.request_span)
