"""Two agents each think that the question is the other's."""

from pydantic_ai import Agent, ToolCallPart

from examples.scripted import scripted_model

QUESTION = "Why was I charged for a parcel that never came?"

billing = Agent(scripted_model(lambda _: ToolCallPart("ask_shipping", {"question": QUESTION})), name="billing")
shipping = Agent(scripted_model(lambda _: ToolCallPart("ask_billing", {"question": QUESTION})), name="shipping")


@billing.tool_plain
async def ask_shipping(question: str) -> str:
    return (await shipping.run(question)).output


@shipping.tool_plain
async def ask_billing(question: str) -> str:
    return (await billing.run(question)).output


async def main(conversation_id: str) -> None:
    await billing.run(QUESTION, conversation_id=conversation_id)
