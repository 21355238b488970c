"""A monitor's notes quote its earlier notes, so the prompt grows by half each turn until the context is full."""

from pydantic_ai import Agent

from examples.scripted import CHARACTERS_PER_TOKEN, scripted_model

CONTEXT_WINDOW = 120_000 * CHARACTERS_PER_TOKEN

agent = Agent(scripted_model(lambda _: "Nothing needs attention."), name="monitor")


async def main(conversation_id: str) -> None:
    notes = "Disk use on db-1 is steady. " * 200
    while True:
        result = await agent.run(f"Review your notes:\n{notes}", conversation_id=conversation_id)
        notes += f"\n{result.output} Based on: {notes[len(notes) // 2 :]}"
        notes = notes[-CONTEXT_WINDOW:]
