"""Serves a scripted model on loopback, as OpenAI's, Anthropic's or Bedrock's API would."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

from recorder import chat_api, converse_api, messages_api, responses_api
from recorder.model import ScriptedModel

# By the end of the path.
_APIS = {"completions": chat_api, "responses": responses_api, "messages": messages_api, "converse": converse_api}
_LATENCY_SECONDS = 0.05  # long enough for parallel runs to overlap


def _server_sent(event: dict[str, Any]) -> str:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


@contextmanager
def serve(model: ScriptedModel) -> Iterator[str]:
    """Yield the API's base URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            api = _APIS[urlsplit(self.path).path.rpartition("/")[2]]
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            answer = model.answer(api.read(body))
            time.sleep(_LATENCY_SECONDS)
            if body.get("stream"):
                self._send("text/event-stream", "".join(map(_server_sent, api.events(answer))))
            else:
                self._send("application/json", json.dumps(api.whole(answer)))

        def _send(self, content_type: str, text: str) -> None:
            self.send_response_only(200)
            self.send_header("Content-Type", content_type)
            self.end_headers()
            self.wfile.write(text.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
