import socket
import uuid

import pytest
import runguard
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import Agent, InstrumentationSettings
from runguard import _client, _log
from support import PATIENT, Proxy

from examples.collector import Collector
from examples.stacks.model import Model, healthy


@pytest.fixture(scope="session")
def collector():
    with Collector() as running:
        yield running


@pytest.fixture(scope="session")
def dead_endpoint():
    """A port that is ours, and where nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(autouse=True)
def fresh_process(monkeypatch, dead_endpoint):
    monkeypatch.setenv("RUNGUARD_ENDPOINT", dead_endpoint)
    monkeypatch.delenv("RUNGUARD_TOKEN", raising=False)
    monkeypatch.setattr(_log, "_warned", set())
    monkeypatch.setattr(_client, "_client", None)
    yield
    runguard.uninstall()
    _client.current_client().gate.close()
    Agent.instrument_all(False)


@pytest.fixture
def install(collector):
    return lambda **options: runguard.install(**{"endpoint": collector.gate_url, "timeout": PATIENT, **options})


@pytest.fixture
def proxy(collector):
    with Proxy(collector.gate_url) as running:
        yield running


@pytest.fixture
def model(monkeypatch):
    """A scripted provider, at which the SDKs are pointed."""
    with Model(healthy) as running:
        for name, value in running.environment.items():
            monkeypatch.setenv(name, value)
        yield running


@pytest.fixture
def session_id():
    return f"test-{uuid.uuid4()}"


class AppTracing:
    """An app's own tracing, which exports to the collector and to memory."""

    def __init__(self, collector, *, sampler=None, resource=None, instrument=True, **settings):
        self.provider = TracerProvider(sampler, Resource({"service.name": f"app-{uuid.uuid4()}", **(resource or {})}))
        self.tracer = self.provider.get_tracer("app")
        self.memory = InMemorySpanExporter()
        self.provider.add_span_processor(SimpleSpanProcessor(self.memory))
        exporter = OTLPSpanExporter(f"{collector.otlp_url}/v1/traces")
        # Nothing is exported until a test flushes, so the gate alone has to do the work.
        self.provider.add_span_processor(
            BatchSpanProcessor(exporter, schedule_delay_millis=3_600_000, max_export_batch_size=2048)
        )
        self.settings = InstrumentationSettings(tracer_provider=self.provider, **settings)
        if instrument:
            Agent.instrument_all(self.settings)

    @property
    def spans(self):
        return self.memory.get_finished_spans()


@pytest.fixture
def trace_app(collector):
    apps = []

    def start(to=collector, **options):
        apps.append(AppTracing(to, **options))
        return apps[-1]

    yield start
    for app in apps:
        app.provider.shutdown()


@pytest.fixture(params=["traced", "untraced"])
def tracing(request, trace_app):
    return trace_app() if request.param == "traced" else None


@pytest.fixture
def warnings(caplog):
    return lambda: [r.getMessage() for r in caplog.records if r.name == "runguard" and r.levelname == "WARNING"]
