"""Runs the built collector on loopback, for the demos and the tests. Needs only the standard library."""

from __future__ import annotations

import json
import socket
import subprocess
import tempfile
import time
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BINARY = ROOT / "bin" / "otelcol-runguard"

Json = dict[str, Any]

# A proxy named in the environment cannot reach this machine's loopback.
_http = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def wait_until(condition: Callable[[], object], what: str, seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:g} s for {what}")
        time.sleep(0.02)


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def attributes(span: Json) -> Json:
    return {item["key"]: next(iter(item["value"].values()), None) for item in span.get("attributes", [])}


def spans_of(request: Json) -> Iterator[Json]:
    for resource in request["resourceSpans"]:
        for scope in resource["scopeSpans"]:
            yield from scope["spans"]


class Collector:
    """A collector with RunGuard between an OTLP receiver and a file.

    `settings` go under `runguard:`. With a `token`, the receiver and the gate take nothing without it.
    With `proxy`, the settings of a `runguard_proxy`, that listens at `proxy_url`.
    """

    def __init__(self, settings: Mapping[str, Any] | None = None, token: str = "", proxy: Json | None = None) -> None:
        ports = otlp, gate, admin, metrics, proxy_port = free_ports(5)
        self._ports = ports if proxy else ports[:-1]
        self.otlp_url, self.gate_url, self.admin_url, self._metrics_url, self.proxy_url = (
            f"http://127.0.0.1:{port}" for port in ports
        )
        self._folder = tempfile.TemporaryDirectory(prefix="runguard-")
        self._config, self._output, self._log = (
            Path(self._folder.name, name) for name in ("config.yaml", "spans.jsonl", "log")
        )
        runguard = {**(settings or {})}
        for listener, port in (("gate", gate), ("admin", admin)):
            runguard[listener] = {**runguard.get(listener, {}), "endpoint": f"127.0.0.1:{port}"}
        scrape = {"pull": {"exporter": {"prometheus": {"host": "127.0.0.1", "port": metrics}}}}
        auth = {"auth": {"authenticator": "bearertokenauth"}} if token else {}
        extensions = {"bearertokenauth": {"token": token}} if token else {}
        runguard["gate"] |= auth
        receivers: Json = {"otlp": {"protocols": {"http": {"endpoint": f"127.0.0.1:{otlp}", **auth}}}}
        if proxy:
            places = {"endpoint": f"127.0.0.1:{proxy_port}", "gate": {"endpoint": self.gate_url, **auth}}
            receivers["runguard_proxy"] = proxy | places
        config = {
            "extensions": extensions,
            "receivers": receivers,
            "processors": {"runguard": runguard},
            "exporters": {"file": {"path": str(self._output), "flush_interval": "20ms"}},
            "service": {
                "extensions": list(extensions),
                "telemetry": {"metrics": {"readers": [scrape]}},
                "pipelines": {"traces": {"receivers": [*receivers], "processors": ["runguard"], "exporters": ["file"]}},
            },
        }
        self._config.write_text(json.dumps(config), encoding="utf-8")

    def __enter__(self) -> Collector:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._folder.cleanup()

    def start(self) -> None:
        if not BINARY.exists():
            raise FileNotFoundError(f"{BINARY} is missing: run make collector")
        with self._log.open("wb") as log:
            self.process = subprocess.Popen([BINARY, "--config", self._config], stdout=log, stderr=log)
        try:
            wait_until(self._is_listening, "the collector to listen")
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        """Stops the collector, which writes out all that it holds."""
        self.process.terminate()
        self.process.wait(30)

    def _is_listening(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"the collector exited:\n{self._log.read_text(encoding='utf-8')}")
        try:
            for port in self._ports:
                socket.create_connection(("127.0.0.1", port)).close()
        except ConnectionError:
            return False
        return True

    def send(self, otlp_json: bytes) -> None:
        _request(f"{self.otlp_url}/v1/traces", otlp_json)

    def admin(self, path: str) -> Json:
        found: Json = json.loads(_request(self.admin_url + path))
        return found

    def session(self, session_id: str) -> Json:
        return self.admin(self._session_path(session_id))

    def operate(self, session_id: str, action: str, **body: object) -> None:
        """Does what an operator can do to a session: reset, block or exempt."""
        _request(f"{self.admin_url}{self._session_path(session_id)}/{action}", json.dumps(body).encode())

    def _session_path(self, session_id: str) -> str:
        return f"/v1/sessions/{urllib.parse.quote(session_id, safe='')}"

    def metrics(self, name: str) -> list[str]:
        """Scrapes the series of one of RunGuard's metrics."""
        lines = _request(f"{self._metrics_url}/metrics").decode().splitlines()
        return [line for line in lines if line.startswith(f"otelcol_processor_runguard_{name}")]

    def exported(self, containing: str = "") -> list[Json]:
        """The spans that have left the pipeline so far, in batches that contain the text."""
        with self._output.open("rb") as lines:
            batches = [json.loads(line) for line in lines if line.endswith(b"\n") and containing.encode() in line]
        return [span for batch in batches for span in spans_of(batch)]

    def trips(self) -> list[Json]:
        """The attributes of each trip span that has left the pipeline so far."""
        return [attributes(span) for span in self.exported("runguard.trip") if span["name"] == "runguard.trip"]


def _request(url: str, body: bytes | None = None) -> bytes:
    with _http.open(urllib.request.Request(url, body, {"Content-Type": "application/json"}), timeout=30) as response:
        content: bytes = response.read()
        return content
