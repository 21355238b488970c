"""The search finds nothing, so the model makes the very same search again."""

from pydantic_ai import Agent, ModelMessage, ToolCallPart, UsageLimits

from examples.scripted import scripted_model


def script(_: list[ModelMessage]) -> ToolCallPart:
    return ToolCallPart("search_docs", {"query": "refund policy for gift cards"})


agent = Agent(scripted_model(script), name="researcher")


@agent.tool_plain
def search_docs(query: str) -> str:
    return f"No pages match {query!r}."


async def main(conversation_id: str) -> None:
    await agent.run(
        "Can a gift card be refunded?", conversation_id=conversation_id, usage_limits=UsageLimits(request_limit=None)
    )
