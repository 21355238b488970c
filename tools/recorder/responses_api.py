"""OpenAI's Responses wire format, which the Agents SDK uses by default."""

import time
from itertools import groupby
from typing import Any

from recorder.model import DATED_MODEL, Answer, Request

_ROLES = {"function_call": "assistant", "function_call_output": "tool"}


def read(body: dict[str, Any]) -> Request:
    # One reply with several calls comes back as several items.
    by_role = groupby(body["input"], lambda item: item.get("role") or _ROLES.get(item["type"], "other"))
    functions = [tool for tool in body.get("tools") or [] if tool["type"] == "function"]
    return Request(
        body["model"],
        [(role, "".join(str(item.get("content") or item.get("output", "")) for item in run)) for role, run in by_role],
        {tool["name"]: list(tool["parameters"].get("properties", {})) for tool in functions},
    )


def whole(answer: Answer) -> dict[str, Any]:
    output: list[dict[str, Any]] = [
        {"type": "function_call", "id": f"fc_{c.id}", "call_id": c.id, "name": c.name, "arguments": c.arguments}
        for c in answer.calls
    ]
    if answer.text:
        content = [{"type": "output_text", "text": answer.text, "annotations": []}]
        output.append({"type": "message", "id": f"msg_{answer.number}", "role": "assistant", "content": content})
    return {
        "id": f"resp_{answer.number}",
        "object": "response",
        "created_at": int(time.time()),
        "model": DATED_MODEL,
        "status": "completed",
        "output": [{**item, "status": "completed"} for item in output],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": answer.usage.input,
            "output_tokens": answer.usage.output,
            "total_tokens": answer.usage.input + answer.usage.output,
            "input_tokens_details": {"cached_tokens": answer.usage.cached, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }


def events(answer: Answer) -> list[dict[str, Any]]:
    response = whole(answer)
    started: dict[str, Any] = {**response, "status": "in_progress", "output": [], "usage": None}
    stream: list[dict[str, Any]] = [{"type": "response.created", "response": started}]
    for n, item in enumerate(response["output"]):
        stream.append({"type": "response.output_item.done", "output_index": n, "item": item})
    stream.append({"type": "response.completed", "response": response})
    return [{**event, "sequence_number": n} for n, event in enumerate(stream)]
