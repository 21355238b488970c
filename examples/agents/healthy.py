"""A support chat. It repeats one lookup for each question and its history grows, and neither is a fault."""

from pydantic_ai import Agent, ModelMessage, ToolCallPart

from examples.scripted import scripted_model, tool_result

QUESTIONS = [
    "Where is order 1042?",
    "Who is carrying it?",
    "Will it be here by Friday?",
    "Do I have to sign for it?",
    "Can it go to my office?",
    "Is it insured?",
    "How heavy is it?",
    "Has anything changed?",
]


def script(messages: list[ModelMessage]) -> str | ToolCallPart:
    if order := tool_result(messages):
        return f"Here is what I see: {order}"
    return ToolCallPart("look_up_order", {"number": 1042})


agent = Agent(scripted_model(script), name="support")


@agent.tool_plain
def look_up_order(number: int) -> str:
    return f"Order {number} left the depot on Tuesday."


async def main(conversation_id: str) -> None:
    history: list[ModelMessage] = []
    for question in QUESTIONS:
        result = await agent.run(question, message_history=history, conversation_id=conversation_id)
        history = result.all_messages()
