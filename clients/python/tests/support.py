import asyncio
import http.client
import os
import subprocess
import sys
import textwrap
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import runguard
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from pydantic_ai import Agent, ToolCallPart

from examples.collector import ROOT
from examples.scripted import metered, scripted_model, tool_result

# A timeout that a busy test machine does not reach.
PATIENT = 30


def stopped(work, limit=30):
    """Runs a coroutine or function that must end in a refusal. Returns that, and the number of model calls."""
    with metered(limit) as meter, pytest.raises(runguard.BreakerOpen) as caught:
        asyncio.run(work) if asyncio.iscoroutine(work) else work()
    return caught.value, meter.calls


def chatty_agent(**options):
    return Agent(scripted_model(lambda _: "Hello."), **options)


def agent_calling(tool, **options):
    """An agent that calls a tool once, and answers with its result."""
    model = scripted_model(lambda messages: tool_result(messages) or ToolCallPart(tool.__name__, {}))
    return Agent(model, tools=[tool], **options)


def looping_agent(**options):
    def search() -> str:
        return "nothing"

    return Agent(scripted_model(lambda _: ToolCallPart("search", {})), tools=[search], **options)


def run_script(source, **environment):
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(source)],
        cwd=ROOT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done


@dataclass
class Request:
    path: str
    headers: http.client.HTTPMessage
    body: bytes
    client_port: int

    @property
    def spans(self):
        resources = ExportTraceServiceRequest.FromString(self.body).resource_spans
        return [span for resource in resources for scope in resource.scope_spans for span in scope.spans]


class Proxy(ThreadingHTTPServer):
    """Stands before the real gate. `interfere(request)` may wait, or return a status and a body of its own."""

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.upstream = upstream.removeprefix("http://")
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.interfere = lambda request: None
        self.released = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.released.set()
        runguard.uninstall()
        self.shutdown()
        self.server_close()

    def forward(self, request):
        connection = http.client.HTTPConnection(self.upstream)
        try:
            connection.request("POST", request.path, request.body, dict(request.headers))
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def hang(self, request):
        self.released.wait()

    @property
    def spans(self):
        return [span for request in self.requests for span in request.spans]


class _Forwarder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = Request(self.path, self.headers, body, self.client_address[1])
        self.server.requests.append(request)
        status, answer = self.server.interfere(request) or self.server.forward(request)
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass
