"""Anthropic's Messages."""

from runguard._sdks.api import (
    Api,
    Json,
    Reply,
    call_part,
    content_part,
    content_parts,
    extend,
    plain,
    result_part,
    user,
)


class Messages(Api):
    def instructions(self) -> list[Json]:
        return content_parts(plain(self.body.get("system")))

    def earlier_on_server(self) -> str | None:
        earlier: str | None = (plain(self.body.get("thread")) or {}).get("previous_message_id")
        return earlier

    def add_note(self, note: str) -> None:
        # A reply that the caller has begun for the model must stay last.
        at = len(self.history) - (bool(self.history) and self.message(-1)["role"] == "assistant")
        self.body["messages"] = [*self.history[:at], user(note), *self.history[at:]]

    def take_tools_away(self) -> None:
        # The definitions stay, since the history's blocks and the prompt cache refer to them.
        if self.body.get("tools") or self.earlier_on_server():
            self.body["tool_choice"] = {"type": "none"}

    def read_message(self, message: Json) -> Json:
        content = message.get("content") or []
        blocks = content if isinstance(content, list) else [{"type": "text", "text": content}]
        shown = [block for block in blocks if "thinking" not in block.get("type", "")]
        return {"role": message.get("role"), "parts": [_part(block) for block in shown]}

    def read_reply(self, reply: Json) -> Reply:
        read = super().read_reply(reply)
        read.parts, read.finish_reason = self.read_message(reply)["parts"], reply.get("stop_reason")
        return read

    def assemble(self, reply: Json, event: Json) -> None:
        match event:
            case {"type": "message_start", "message": dict(message)}:
                # The collector lays each of a stream's usage objects over those before.
                reply.update(message, content=[], usage=[message["usage"]] if message.get("usage") else [])
            case {"type": "content_block_start", "content_block": dict(block)}:
                reply["content"].append(block)
            case {"type": "content_block_delta", "index": int(index), "delta": {"text": str(text)}}:
                extend(reply["content"][index], "text", text)
            case {"type": "content_block_delta", "index": int(index), "delta": {"partial_json": str(text)}} if text:
                block = reply["content"][index]
                if not isinstance(block.get("input"), str):
                    block["input"] = ""
                extend(block, "input", text)
            case {"type": "message_delta"}:
                reply.update(event.get("delta") or {})
                if usage := event.get("usage"):
                    reply.setdefault("usage", []).append(usage)


def _part(block: Json) -> Json:
    if block.get("type") == "tool_use":
        return call_part(block.get("id"), block.get("name"), block.get("input"))
    if block.get("type") == "tool_result":
        result = result_part(block.get("tool_use_id"), block.get("content", ""))
        return {**result, "is_error": True} if block.get("is_error") else result
    return content_part(block)
