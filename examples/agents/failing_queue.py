"""A worker takes one item after another, and every one of them fails in the same tool."""

import itertools
from contextlib import suppress

from pydantic_ai import Agent, ModelMessage, ToolCallPart, UserPromptPart

from examples.scripted import scripted_model


def script(messages: list[ModelMessage]) -> ToolCallPart:
    prompt = next(part.content for part in messages[0].parts if isinstance(part, UserPromptPart))
    return ToolCallPart("update_crm", {"customer": str(prompt).removeprefix("Update the record of ")})


agent = Agent(scripted_model(script), name="crm_worker")


@agent.tool_plain
def update_crm(customer: str) -> str:
    raise PermissionError("the CRM token has expired")


async def main(conversation_id: str | None) -> None:
    for customer in itertools.count(1001):
        with suppress(PermissionError):
            await agent.run(f"Update the record of C-{customer}", conversation_id=conversation_id)
