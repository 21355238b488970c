"""Each retry repairs the field that was wrong, and breaks another."""

from pydantic import BaseModel
from pydantic_ai import Agent, ModelMessage, ToolCallPart, UsageLimits

from examples.scripted import replies_so_far, scripted_model


class Metrics(BaseModel):
    latency_p99: float
    error_rate: float


class Report(BaseModel):
    severity: int
    metrics: Metrics


ATTEMPTS: list[dict[str, object]] = [
    {"severity": "high", "metrics": {"latency_p99": 840, "error_rate": 0.07}},
    {"severity": 2, "metrics": {"latency_p99": "840 ms", "error_rate": 0.07}},
    {"severity": 2, "metrics": {"latency_p99": 840, "error_rate": "7%"}},
]


def script(messages: list[ModelMessage]) -> ToolCallPart:
    return ToolCallPart("final_result", ATTEMPTS[replies_so_far(messages) % len(ATTEMPTS)])


agent = Agent(scripted_model(script), name="incident_reporter", output_type=Report, retries=1000)


async def main(conversation_id: str) -> None:
    await agent.run(
        "Write up last night's incident.", conversation_id=conversation_id, usage_limits=UsageLimits(request_limit=None)
    )
