"""A tool raises, the run dies, and the app starts it again. No single run ever looks wrong."""

from contextlib import suppress

from pydantic_ai import Agent, ToolCallPart

from examples.scripted import scripted_model

agent = Agent(scripted_model(lambda _: ToolCallPart("fetch_invoice", {"number": "INV-7310"})), name="accountant")


@agent.tool_plain
def fetch_invoice(number: str) -> str:
    raise ConnectionError("the invoice service answered 503")


async def main(conversation_id: str | None) -> None:
    while True:
        with suppress(ConnectionError):
            await agent.run("Has INV-7310 been paid?", conversation_id=conversation_id)
            return
