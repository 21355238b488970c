"""OpenAI's Responses."""

from runguard._sdks.api import Api, Background, Json, Reply, call_part, content_parts, plain, result_part


class Responses(Api):
    history_key = "input"

    def instructions(self) -> list[Json]:
        return content_parts(plain(self.body.get("instructions")))

    def earlier_on_server(self) -> str | None:
        earlier = plain(self.body.get("previous_response_id") or self.body.get("conversation"))
        return earlier.get("id") if isinstance(earlier, dict) else earlier

    def add_note(self, note: str) -> None:
        if self.earlier_on_server():
            # The provider would keep an input item for good. Instructions hold for one request.
            self.body["instructions"] = f"{self.body.get('instructions') or ''}\n\n{note}".lstrip()
        else:
            super().add_note(note)

    def read_message(self, message: Json) -> Json:
        kind, id = message.get("type") or "message", message.get("call_id")
        if kind == "message":
            return {"role": message.get("role"), "parts": content_parts(message.get("content"))}
        if kind.endswith("_output"):
            return {"role": "tool", "parts": [result_part(id, message.get("output", ""))]}
        if id:
            keys = ("arguments", "input", "action", "actions", "operation")
            arguments = next((message[key] for key in keys if key in message), None)
            return {"role": "assistant", "parts": [call_part(id, message.get("name", kind), arguments)]}
        # Reasoning, and the tools that the provider runs itself.
        return {"role": "assistant", "parts": []}

    def read_reply(self, reply: Json) -> Reply:
        read, items = super().read_reply(reply), reply.get("output") or ()
        read.parts = [part for item in items for part in self.read_message(item)["parts"]]
        reason = (reply.get("incomplete_details") or {}).get("reason")
        if reply.get("status") == "completed":
            reason = "tool_calls" if read.asks_for_tools else "stop"
        read.finish_reason = "length" if reason == "max_output_tokens" else reason
        read.billing["runguard.web_searches"] = sum(map(_is_web_search, items)) or None
        read.billing["runguard.file_searches"] = sum(item.get("type") == "file_search_call" for item in items) or None
        if reply.get("background"):
            created = reply.get("created_at") or 0
            is_pending = reply.get("status") in ("queued", "in_progress")
            read.background = Background(is_pending, created, reply.get("completed_at") or created)
        return read

    def assemble(self, reply: Json, event: Json) -> None:
        if event.get("type") == "response.output_item.done":
            reply.setdefault("output", []).append(event["item"])
        elif isinstance(whole := event.get("response"), dict):
            reply.update({key: value for key, value in whole.items() if value})


def _is_web_search(item: Json) -> bool:
    """Opening a page, or looking in one, is free."""
    return item.get("type") == "web_search_call" and (item.get("action") or {}).get("type") in (None, "search")
