"""A scripted reply in the wire formats of OpenAI, Anthropic, Gemini and Bedrock."""

import json
import struct
import time
import uuid
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass
class Reply:
    """Either a text or one tool call."""

    model: str
    text: str = ""
    tool: str = ""
    arguments: Json = field(default_factory=dict)
    input_tokens: int = 0
    """Includes the cached ones."""
    cached_tokens: int = 0
    output_tokens: int = 0
    id: str = field(default_factory=lambda: uuid.uuid4().hex)


def chat(reply: Reply) -> Json:
    message: Json = {"role": "assistant", "content": reply.text or None}
    if reply.tool:
        function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        message["tool_calls"] = [{"id": f"call_{reply.id}", "type": "function", "function": function}]
    return {
        "id": f"chatcmpl-{reply.id}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": reply.model,
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if reply.tool else "stop"}],
        "usage": {
            "prompt_tokens": reply.input_tokens,
            "completion_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
            "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
        },
    }


def chat_events(reply: Reply, request: Json) -> Iterator[Json]:
    whole = chat(reply)
    [choice], usage = whole.pop("choices"), whole.pop("usage")
    whole["object"] = "chat.completion.chunk"
    deltas: list[Json] = [{"role": "assistant"}, *({"content": piece} for piece in _pieces(reply.text))]
    for call in choice["message"].get("tool_calls", []):
        deltas.append({"tool_calls": [{**call, "index": 0, "function": {"name": reply.tool, "arguments": ""}}]})
        pieces = _pieces(call["function"]["arguments"])
        deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": piece}}]} for piece in pieces]
    for delta in deltas:
        yield {**whole, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield {**whole, "choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if (request.get("stream_options") or {}).get("include_usage"):
        yield {**whole, "choices": [], "usage": usage}


def responses(reply: Reply) -> Json:
    item: Json = {"type": "message", "id": f"msg_{reply.id}", "role": "assistant"}
    item["content"] = [{"type": "output_text", "text": reply.text, "annotations": []}]
    if reply.tool:
        item = {"type": "function_call", "id": f"fc_{reply.id}", "call_id": f"call_{reply.id}", "name": reply.tool}
        item["arguments"] = json.dumps(reply.arguments)
    return {
        "id": f"resp_{reply.id}",
        "object": "response",
        "created_at": int(time.time()),
        "model": reply.model,
        "status": "completed",
        "output": [{**item, "status": "completed"}],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": reply.input_tokens,
            "output_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
            "input_tokens_details": {"cached_tokens": reply.cached_tokens, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }


def responses_events(reply: Reply, _: Json) -> Iterator[Json]:
    whole = responses(reply)
    [item] = whole["output"]
    at = {"output_index": 0, "item_id": item["id"]}
    events: list[Json] = [
        {"type": "response.created", "response": {**whole, "status": "in_progress", "output": [], "usage": None}},
        {"type": "response.output_item.added", **at, "item": item | {"arguments" if reply.tool else "content": ""}},
    ]
    if reply.tool:
        pieces = _pieces(item["arguments"])
        events += [{"type": "response.function_call_arguments.delta", **at, "delta": piece} for piece in pieces]
    else:
        events[-1]["item"]["content"] = []
        part = {**at, "content_index": 0}
        events.append({"type": "response.content_part.added", **part, "part": {**item["content"][0], "text": ""}})
        delta = {"type": "response.output_text.delta", **part, "logprobs": []}
        events += [{**delta, "delta": piece} for piece in _pieces(reply.text)]
    events.append({"type": "response.output_item.done", **at, "item": item})
    events.append({"type": "response.completed", "response": whole})
    return ({**event, "sequence_number": number} for number, event in enumerate(events))


def messages(reply: Reply) -> Json:
    block: Json = {"type": "text", "text": reply.text}
    if reply.tool:
        block = {"type": "tool_use", "id": f"toolu_{reply.id}", "name": reply.tool, "input": reply.arguments}
    return {
        "id": f"msg_{reply.id}",
        "type": "message",
        "role": "assistant",
        "model": reply.model,
        "content": [block],
        "stop_reason": "tool_use" if reply.tool else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": reply.input_tokens - reply.cached_tokens,
            "cache_read_input_tokens": reply.cached_tokens,
            "cache_creation_input_tokens": 0,
            "output_tokens": reply.output_tokens,
        },
    }


def messages_events(reply: Reply, _: Json) -> Iterator[Json]:
    whole = messages(reply)
    [block] = whole["content"]
    started: Json = {**whole, "content": [], "stop_reason": None, "usage": {**whole["usage"], "output_tokens": 1}}
    yield {"type": "message_start", "message": started}
    if reply.tool:
        empty: Json = {"input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": part} for part in _pieces(json.dumps(reply.arguments))]
    else:
        empty, deltas = {"text": ""}, [{"type": "text_delta", "text": piece} for piece in _pieces(reply.text)]
    yield {"type": "content_block_start", "index": 0, "content_block": block | empty}
    for delta in deltas:
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": reply.output_tokens}}
    yield {"type": "message_stop"}


def gemini(reply: Reply) -> Json:
    part = {"functionCall": {"name": reply.tool, "args": reply.arguments}} if reply.tool else {"text": reply.text}
    return {
        "responseId": reply.id,
        "modelVersion": reply.model,
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": reply.input_tokens,
            "cachedContentTokenCount": reply.cached_tokens,
            "candidatesTokenCount": reply.output_tokens - reply.output_tokens // 2,
            "thoughtsTokenCount": reply.output_tokens // 2,
            "totalTokenCount": reply.input_tokens + reply.output_tokens,
        },
    }


def converse_frames(reply: Reply) -> Iterator[bytes]:
    at = {"contentBlockIndex": 0}
    yield _frame("messageStart", {"role": "assistant"})
    if reply.tool:
        call = {"toolUseId": f"tooluse_{reply.id}", "name": reply.tool}
        yield _frame("contentBlockStart", {**at, "start": {"toolUse": call}})
        for piece in _pieces(json.dumps(reply.arguments)):
            yield _frame("contentBlockDelta", {**at, "delta": {"toolUse": {"input": piece}}})
    for piece in _pieces(reply.text):
        yield _frame("contentBlockDelta", {**at, "delta": {"text": piece}})
    yield _frame("contentBlockStop", at)
    yield _frame("messageStop", {"stopReason": "tool_use" if reply.tool else "end_turn"})
    usage = {
        "inputTokens": reply.input_tokens - reply.cached_tokens,
        "cacheReadInputTokens": reply.cached_tokens,
        "outputTokens": reply.output_tokens,
        "totalTokens": reply.input_tokens + reply.output_tokens,
    }
    yield _frame("metadata", {"usage": usage, "metrics": {"latencyMs": 1}})


def _frame(kind: str, event: Json) -> bytes:
    texts = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        struct.pack(f">B{len(name)}sBH", len(name), name.encode(), 7, len(text)) + text.encode()
        for name, text in texts.items()
    )
    payload = json.dumps(event).encode()
    frame = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame += struct.pack(">I", zlib.crc32(frame)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


def _pieces(text: str) -> list[str]:
    return [text[at : at + 12] for at in range(0, len(text), 12)]
