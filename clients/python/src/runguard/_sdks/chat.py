"""OpenAI's Chat Completions, which many other providers and local servers speak too."""

from runguard._sdks.api import Api, Json, Reply, call_part, content_parts, extend, result_part


class Chat(Api):
    def read_message(self, message: Json) -> Json:
        role, content = message.get("role"), message.get("content")
        if role in ("tool", "function"):
            return {"role": "tool", "parts": [result_part(message.get("tool_call_id"), content or "")]}
        parts = content_parts(content or message.get("refusal"))
        for call in message.get("tool_calls") or ():
            tool = call.get("function") or call.get("custom") or {}
            parts.append(call_part(call.get("id"), tool.get("name"), tool.get("arguments", tool.get("input"))))
        if tool := message.get("function_call"):
            parts.append(call_part(None, tool.get("name"), tool.get("arguments")))
        return {"role": role, "parts": parts}

    def read_reply(self, reply: Json) -> Reply:
        choice = (reply.get("choices") or [{}])[0]
        read = super().read_reply(reply)
        read.parts = self.read_message(choice.get("message") or {})["parts"]
        read.finish_reason = choice.get("finish_reason")
        return read

    def assemble(self, reply: Json, event: Json) -> None:
        super().assemble(reply, event)
        [whole] = reply.setdefault("choices", [{"message": {"content": "", "tool_calls": []}}])
        for choice in event.get("choices") or ():
            if choice.get("index"):
                continue
            delta, calls = choice.get("delta") or {}, whole["message"]["tool_calls"]
            whole["finish_reason"] = choice.get("finish_reason") or whole.get("finish_reason")
            if isinstance(text := delta.get("content") or delta.get("refusal"), str):
                extend(whole["message"], "content", text)
            for piece in delta.get("tool_calls") or ():
                call = next((call for call in reversed(calls) if call["index"] == piece.get("index")), None)
                if call is None or (piece.get("id") or call["id"]) != call["id"]:
                    call = {"index": piece.get("index"), "id": piece.get("id"), "function": {"arguments": ""}}
                    calls.append(call)
                function = piece.get("function") or {}
                call["function"]["name"] = function.get("name") or call["function"].get("name")
                extend(call["function"], "arguments", function.get("arguments") or "")

    def ask_for_usage(self) -> bool:
        """A stream reports its tokens only when asked. Returns whether the caller has left that open."""
        options = self.body.get("stream_options") or {}
        if not self.body.get("stream") or "include_usage" in options:
            return False
        self.body["stream_options"] = {**options, "include_usage": True}
        return True
