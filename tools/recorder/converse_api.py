"""Bedrock's Converse wire format, for replies of text."""

from typing import Any

from recorder.model import CLAUDE, Answer, Request


def read(body: dict[str, Any]) -> Request:
    return Request(CLAUDE, [(message["role"], str(message["content"])) for message in body["messages"]], {})


def whole(answer: Answer) -> dict[str, Any]:
    usage = answer.usage
    return {
        "output": {"message": {"role": "assistant", "content": [{"text": answer.text}]}},
        "stopReason": "end_turn",
        "usage": {
            "inputTokens": usage.input - usage.cached - usage.written,
            "outputTokens": usage.output,
            "totalTokens": usage.input + usage.output,
            "cacheReadInputTokens": usage.cached,
            "cacheWriteInputTokens": usage.written,
        },
    }
