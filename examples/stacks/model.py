"""A model provider on loopback that follows a script and keeps the bill. Needs only the standard library."""

from __future__ import annotations

import json
import sys
import threading
from collections.abc import Callable, Iterable
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote, urlsplit

from examples.stacks import wire
from examples.stacks.wire import Json, Reply

ANSWER = "Gift cards can be refunded within 30 days."
HEALTHY_QUERIES = ["refund policy", "gift card terms", "store credit", "returns by post", "proof of purchase"]

# Dollars for a million fresh input, cached input and output tokens.
PRICES = {"gpt-4o": (2.5, 1.25, 10.0), "claude-sonnet-4-5": (3.0, 0.3, 15.0), "gemini-3.1-pro": (2.0, 0.2, 12.0)}

# How each program's tool is given a query, in the order of choice.
TOOLS: dict[str, Callable[[str], Json]] = {
    "search": lambda query: {"query": query},
    "Bash": lambda query: {"command": f"echo No pages match {query}"},
    "exec_command": lambda query: {"cmd": f"echo No pages match {query}"},
    "grep_search": lambda query: {"pattern": query},
}

Script = Callable[[int, Json], str | None]
"""Given how many steps came before, and the request: the query to search for, or None to answer."""


def runaway(_step: int, _request: Json) -> str:
    return "refund policy for gift cards"


def healthy(step: int, _request: Json) -> str | None:
    return HEALTHY_QUERIES[step] if step < len(HEALTHY_QUERIES) else None


class Model(ThreadingHTTPServer):
    """Calls the tool `search(query)`, or else a coding agent's own. After `limit` steps it answers regardless."""

    def __init__(self, script: Script, limit: int = 40) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.environment = {
            "MODEL_URL": self.url,
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "scripted",
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "scripted",
        }
        """Points the providers' SDKs here."""
        self._lock = threading.Lock()
        self.start_over(script, limit)

    def start_over(self, script: Script, limit: int = 40) -> None:
        self.requests: list[Json] = []
        self.headers: list[Message] = []
        self.fixed: tuple[Json, list[Json]] | None = None
        self._offered: set[str] = set()
        self.steps = 0
        """The requests that offered a tool. A program's side calls, as for a title, are billed but are no steps."""
        self.bill_usd = 0.0
        self._script, self._limit = script, limit

    def always(self, reply: Json, events: Iterable[Json] = ()) -> None:
        """From now on, any route gives this reply, or these events for a stream. Neither is billed."""
        self.fixed = reply, list(events)

    def __enter__(self) -> Model:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        # A client may hang up once it has read a stream's last event.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def reply(self, request: Json) -> Reply:
        with self._lock:
            self.requests.append(request)
            reply = self._decide(request)
            reply.input_tokens = len(json.dumps(request)) // 4
            reply.cached_tokens = reply.input_tokens // 2 if len(self.requests) > 1 else 0
            reply.output_tokens = 40
            fresh, cached, output = next(price for name, price in PRICES.items() if name in reply.model)
            read = (reply.input_tokens - reply.cached_tokens) * fresh + reply.cached_tokens * cached
            self.bill_usd += (read + reply.output_tokens * output) / 1e6
        return reply

    def _decide(self, request: Json) -> Reply:
        model, tools = request["model"], _tool_names(request)
        if (request.get("thread") or {}).get("type") == "continue":
            tools = set(self._offered)
        self._offered = set(tools)
        if request.get("tool_choice") in ("none", {"type": "none"}):
            tools.clear()
        query, tool = None, next((name for name in TOOLS if name in tools), "")
        if tool:
            query = self._script(self.steps, request) if self.steps < self._limit else None
            self.steps += 1
        if query:
            return Reply(model, tool=tool, arguments=TOOLS[tool](query))
        if "final_answer" in tools:
            return Reply(model, tool="final_answer", arguments={"answer": ANSWER})
        return Reply(model, ANSWER)


def _tool_names(request: Json) -> set[str]:
    groups = request.get("tools") or request.get("toolConfig", {}).get("tools") or []
    tools = [tool for group in groups for tool in group.get("functionDeclarations", [group])]
    return {(tool.get("function") or tool.get("toolSpec") or tool).get("name") for tool in tools}


_FORMATS = {
    "completions": (wire.chat, wire.chat_events),
    "responses": (wire.responses, wire.responses_events),
    "messages": (wire.messages, wire.messages_events),
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Model

    def do_POST(self) -> None:
        self.server.headers.append(self.headers)
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.answer(json.loads(body) if body.startswith(b"{") else {"stream": "stream=true" in self.path})

    do_GET = do_POST

    def answer(self, request: Json) -> None:
        if self.server.fixed:
            self._give(request, *self.server.fixed)
            return
        *_, before, route = map(unquote, urlsplit(self.path).path.split("/"))
        if route == "converse-stream":
            frames = wire.converse_frames(self.server.reply(request | {"model": before}))
            self.send(200, "application/vnd.amazon.eventstream", *frames)
            return
        if route.lower().endswith("generatecontent"):
            self._answer_as_gemini(request, *route.split(":"))
            return
        if route not in _FORMATS:
            self.send(404, "application/json", json.dumps({"error": {"message": "no such route"}}))
            return
        (whole, events), reply = _FORMATS[route], self.server.reply(request)
        if route == "completions" and request.get("stream"):
            lines = [f"data: {json.dumps(event)}\n\n" for event in events(reply, request)]
            self.send(200, "text/event-stream", *lines, "data: [DONE]\n\n")
        else:
            self._give(request, whole(reply), events(reply, request))

    def _answer_as_gemini(self, request: Json, model: str, verb: str) -> None:
        text = json.dumps(wire.gemini(self.server.reply(request | {"model": model})))
        if verb == "streamGenerateContent":
            self.send(200, "text/event-stream", f"data: {text}\r\n\r\n")
        else:
            self.send(200, "application/json", text)

    def _give(self, request: Json, whole: Json, events: Iterable[Json]) -> None:
        if request.get("stream"):
            lines = [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]
            self.send(200, "text/event-stream", *lines)
        else:
            self.send(200, "application/json", json.dumps(whole))

    def send(self, status: int, content_type: str, *chunks: str | bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        encoded = [chunk.encode() if isinstance(chunk, str) else chunk for chunk in (*chunks, "")]
        self.wfile.write(b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in encoded))

    def log_message(self, *_: object) -> None:
        pass
