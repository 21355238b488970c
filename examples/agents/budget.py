"""Nothing repeats and nothing grows: a long contract is reviewed clause by clause, at 25 cents a time."""

import itertools

from pydantic_ai import Agent

from examples.scripted import scripted_model

CONTRACT = "The supplier shall deliver on time and in full. " * 8400

agent = Agent(scripted_model(lambda _: "That clause is acceptable."), name="reviewer")


async def main(conversation_id: str) -> None:
    for clause in itertools.count(1):
        await agent.run(f"{CONTRACT}\nReview clause {clause}.", conversation_id=conversation_id)
