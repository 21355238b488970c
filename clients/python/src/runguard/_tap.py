"""Listens to a tracer provider: stamps the spans of guarded code, and hands them to the gate when they end."""

import functools
import threading
from weakref import WeakKeyDictionary

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor, Tracer

from runguard._client import current_client
from runguard._plan import CALL_ID
from runguard._scope import Scope, current_scope

SESSION_ID = "runguard.session.id"
GATED = "runguard.gated"
USAGE = "runguard.usage"


class Tap(SpanProcessor):
    def __init__(self, resource: Resource) -> None:
        self.resource = resource

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        scope = current_scope.get()
        if scope is None or scope.tap is not self:
            return
        operation = (span.attributes or {}).get("gen_ai.operation.name")
        if (run := scope.run) and operation == "invoke_agent" and not run.started and not run.span.is_valid:
            run.span = span.get_span_context() or run.span
        if run and operation == "chat":
            run.model_span = span
            if run.plan:
                span.set_attribute(CALL_ID, run.plan.call)
                run.plan = None
        self.stamp(span, scope)

    def stamp(self, span: trace.Span, scope: Scope) -> None:
        span.set_attributes({**stamps(scope), GATED: True})
        current_client().gate.sessions_with_spans.claim(scope.session_id, True)

    def on_end(self, span: ReadableSpan) -> None:
        attributes = span.attributes or {}
        if attributes.get(GATED) and isinstance(session_id := attributes.get(SESSION_ID), str):
            current_client().gate.add(session_id, span)

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        # The base class answers None, which makes the provider report failure and skip later processors.
        return True


def stamps(scope: Scope) -> dict[str, str | float]:
    depth = {"runguard.depth": scope.run.depth} if scope.run else {}
    settings = current_client().settings.narrowed(scope.settings)
    return {**settings.budget_keys, SESSION_ID: scope.session_id, **depth, **settings.limits.attributes()}


def unwrap(tracer: object) -> object:
    """The tracer behind OpenTelemetry's and Logfire's proxies."""
    while not isinstance(tracer, Tracer):
        inner = tracer._tracer if isinstance(tracer, trace.ProxyTracer) else getattr(tracer, "tracer", None)
        if not isinstance(inner, trace.Tracer):
            break
        tracer = inner
    return tracer


_taps: WeakKeyDictionary[SpanProcessor, Tap] = WeakKeyDictionary()
_tapping = threading.Lock()


def tap_into(tracer: object) -> Tap | None:
    """Returns the tap on the tracer's provider, or None if that is not the OpenTelemetry SDK."""
    if not isinstance(tracer := unwrap(tracer), Tracer):
        return None
    # A tracer does not know its provider, but shares the provider's list of processors.
    processors = tracer.span_processor
    if processors not in _taps:
        with _tapping:
            if processors not in _taps:
                tap = Tap(tracer.resource)
                processors.add_span_processor(tap)
                _taps[processors] = tap
    return _taps[processors]


def app_resource() -> Resource:
    resource = getattr(trace.get_tracer_provider(), "resource", None)
    return resource if isinstance(resource, Resource) else _resource_from_environment()


@functools.cache
def _resource_from_environment() -> Resource:
    return Resource.create()
