"""A model call that is one step of a conversation: what it adds to the last, and what the model is told."""

import functools
import json
from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry.trace import SpanContext, Status, StatusCode

from runguard._own_span import new_span_context, post_span
from runguard._plan import Plan, text_bytes
from runguard._rulings import Ruling
from runguard._sdks import background
from runguard._sdks.api import Api, Json, Reply, digest
from runguard._sdks.call import Call, never_failing
from runguard._sdks.conversations import Conversation, Turn
from runguard._tap import USAGE


class Step(Call):
    is_a_step = True

    def __init__(self, api: Api, about: Json, plan: Plan) -> None:
        self._api, self._input_bytes = api, plan.input_bytes
        super().__init__(about, plan)
        self._instructions, self._newest = api.instructions(), self._conversation.newest()

    def _continued_session(self, named: str | None) -> str | None:
        self._conversation = Conversation(self._api, named)
        self._earlier = self._conversation.earlier
        return self._earlier.session_id if self._earlier else None

    @contextmanager
    def _asking(self) -> Iterator[None]:
        with never_failing():
            self._post_tool_calls()
        try:
            with super()._asking():
                yield
        except BaseException:
            self._conversation.rewind()
            raise

    def _obey(self, ruling: Ruling) -> None:
        if ruling.note:
            self._api.add_note(ruling.note)
        if ruling.last_before:
            self._api.take_tools_away()

    def _post_tool_calls(self) -> None:
        """Shows the gate the results in this request before it is sent, which stops a loop one call sooner.

        In an app's trace they are left to its own tool spans, or else to this call's messages.
        """
        earlier = self._earlier
        if not (earlier and earlier.turn and self._shows_content) or self._around:
            return
        parts = [part for message in self._newest for part in message["parts"]]
        calls = {part["id"]: part for part in parts if part["type"] == "tool_call"}
        for number, result in enumerate(part for part in parts if part["type"] == "tool_call_response"):
            if not (call := calls.get(result["id"])):
                continue
            attributes = {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": str(call["name"]),
                "gen_ai.tool.call.id": call["id"] or "",
                "gen_ai.tool.call.arguments": json.dumps(call["arguments"], ensure_ascii=False),
                "gen_ai.tool.call.result": str(result["response"]),
            }
            # A request that is made again gives the same spans, which then count once.
            span = SpanContext(earlier.turn.span.trace_id, int(digest([earlier.ended, number])[:16], 16), False)
            status = Status(StatusCode.ERROR, str(result["response"])) if result.get("is_error") else None
            name = f"execute_tool {call['name']}"
            post_span(name, span, earlier.turn.span, self._scope, self._resource, attributes, earlier.ended, status)

    def record(self, reply: Reply, error: BaseException | None = None) -> None:
        parent, turn = self._parent(), None
        if parent is None:
            turn = (self._earlier and self._earlier.turn) or Turn(new_span_context(None), self._started)
            parent = turn.span
        self._record_under(parent, turn, reply, error)

    def _record_under(
        self, parent: SpanContext, turn: Turn | None, reply: Reply, error: BaseException | None = None
    ) -> None:
        span = new_span_context(parent)
        self._post(span, parent, reply, error, {**self._sizes(reply), **self._content(reply)})
        if error and not reply.parts:
            self._conversation.rewind()
            return
        if reply.background and reply.id:
            if reply.background.is_pending:
                # The result's span goes inside this one, and so takes the place of its estimate.
                background.expect(reply.id, self, functools.partial(self._record_result, span, turn))
                self._conversation.remember(self._scope.session_id, turn, reply)
                return
            background.note_charged(reply.id)
        if turn and not reply.asks_for_tools:
            attributes = {"gen_ai.operation.name": "invoke_agent"}
            post_span("invoke_agent", turn.span, None, self._scope, self._resource, attributes, turn.started)
            turn = None
        self._conversation.remember(self._scope.session_id, turn, reply)

    def _record_result(self, request: SpanContext, turn: Turn | None, reply: Reply) -> None:
        reply.billing["runguard.refetched"] = True
        self._record_under(request, turn, reply)

    def _sizes(self, reply: Reply) -> Json:
        """What the collector estimates a call from, if the provider never said all that it used."""
        if reply.billing.get(USAGE) and reply.finish_reason:
            return {}
        return {"runguard.input_bytes": self._input_bytes, "runguard.output_bytes": text_bytes(reply.parts)}

    def _content(self, reply: Reply) -> Json:
        if not self._shows_content:
            return {}
        opening = [] if reply.asks_for_tools else self._conversation.opening()
        content = {"gen_ai.input.messages": json.dumps([*opening, *self._newest], ensure_ascii=False)}
        if self._instructions:
            content["gen_ai.system_instructions"] = json.dumps(self._instructions)
        if reply.parts or reply.finish_reason:
            answer = {"role": "assistant", "parts": reply.parts, "finish_reason": reply.finish_reason}
            content["gen_ai.output.messages"] = json.dumps([answer], ensure_ascii=False)
        return content
