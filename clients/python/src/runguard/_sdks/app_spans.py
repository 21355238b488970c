"""Follows the app's own tracing, so that a call which it records too counts once, and in the same session.

The collector counts a call once when one of its spans is inside the other, so the client hangs its span under the
app's. Several instrumentations never make their spans current, and each may have a provider of its own. So this
watches spans start, in the OpenTelemetry SDK's tracer.
"""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import Span, Tracer

from runguard._client import current_client
from runguard._recent import Recent
from runguard._scope import Scope, current_scope, is_guarded
from runguard._sdks import langchain
from runguard._tap import SESSION_ID, tap_into, unwrap

# Other providers are left alone: a library may keep one for telemetry that goes to its makers.
_INSTRUMENTATIONS = ("openinference.", "opentelemetry.instrumentation.", "opentelemetry.util.genai", "com.anthropic.")
# Of the spans that are not current, only such an instrumentation's can be around a model call.
_GEN_AI = ("openinference", "langchain", "genai")
_SESSION_KEYS = ("session.id", "gen_ai.conversation.id")
_MAX_OPEN = 32

# The spans that started in this context and had not ended when the last one did, oldest first.
_started: ContextVar[tuple[Span, ...]] = ContextVar("runguard_started", default=())
_started_in_copies: ContextVar[list[Span] | None] = ContextVar("runguard_started_in_copies", default=None)
# During a model call: its scope, and the spans that have started inside it.
_inside_call: ContextVar[tuple[Scope, list[Span]] | None] = ContextVar("runguard_inside_call", default=None)
# The traces with a guarded call, and the session that was made up for each. It is "" if the app names its sessions.
_traces: Recent[str] = Recent()


def follow() -> None:
    start_span = Tracer.start_span

    @functools.wraps(start_span)
    def start_followed_span(self: Tracer, name: str, context: Context | None = None, *args: Any, **kwargs: Any) -> Any:
        if not current_client().sdks:
            return start_span(self, name, context, *args, **kwargs)
        span = start_span(self, name, _hidden_parent(self) if context is None else context, *args, **kwargs)
        if isinstance(span, Span) and _is_the_apps(self):
            _note(self, span)
        return span

    Tracer.start_span = start_followed_span  # type: ignore[method-assign]
    langchain.wrap_model_starts(_carrying_back)


def innermost() -> Span | None:
    """The app's innermost open span, unless that belongs to another session than the running code."""
    span, scope = next(_open_spans(), None), current_scope.get()
    return None if span and scope and (span.attributes or {}).get(SESSION_ID) not in (None, scope.session_id) else span


def named_session(*starting: Span) -> str | None:
    """The session id that the app gives the running code, by LangGraph's thread or on its spans."""
    ids = [(span.attributes or {}).get(key) for key in _SESSION_KEYS for span in reversed([*starting, *_open_spans()])]
    return next((str(id) for id in (*ids, langchain.thread_id()) if id), None)


def session_of(span: Span | None) -> str | None:
    """The session that was made up for an earlier call in the span's trace."""
    return (_traces.get(span.context.trace_id) or None) if span else None


def join(span: Span, made_up_session: str | None) -> None:
    """From now on, the spans that start in this one's trace go to the gate too."""
    _traces.put(span.context.trace_id, made_up_session or session_of(span) or "")


@contextmanager
def watching_call(scope: Scope, started_inside: list[Span]) -> Iterator[None]:
    token = _inside_call.set((scope, started_inside))
    try:
        yield
    finally:
        _inside_call.reset(token)


def is_model_call(span: Span) -> bool:
    return bool({"gen_ai.operation.name", "openinference.span.kind"} & (span.attributes or {}).keys())


def is_reply(span: Span | None) -> bool:
    """Whether the collector takes the span for a call that gets a reply, and not for a tool, agent or embedding."""
    attributes = (span and span.attributes) or {}
    kind = attributes.get("gen_ai.operation.name") or attributes.get("openinference.span.kind")
    return kind in ("chat", "text_completion", "generate_content", "LLM")


def _scope_name(tracer: Tracer) -> str:
    return tracer.instrumentation_info.name


def _hidden_parent(tracer: Tracer) -> Context | None:
    """LangChain's spans are never current, so an SDK's span for the same call would land beside it and count again."""
    if _scope_name(tracer).startswith(_INSTRUMENTATIONS) and "langchain" not in _scope_name(tracer):
        span = innermost()
        if span and span.instrumentation_scope and "langchain" in span.instrumentation_scope.name:
            return trace.set_span_in_context(span)
    return None


@contextmanager
def _carrying_back() -> Iterator[None]:
    """Makes the spans that start in copies of this context known here."""
    spans: list[Span] = []
    token = _started_in_copies.set(spans)
    try:
        yield
    finally:
        _started_in_copies.reset(token)
        _add_started(*spans)


def _add_started(*spans: Span) -> None:
    _started.set((*(span for span in _started.get()[-_MAX_OPEN:] if span.is_recording()), *spans))


def _is_the_apps(tracer: Tracer) -> bool:
    if _scope_name(tracer).startswith(_INSTRUMENTATIONS):
        return True
    return tracer.span_processor is _global_processors(trace.get_tracer_provider())


@functools.lru_cache(maxsize=1)
def _global_processors(provider: trace.TracerProvider) -> object:
    return getattr(unwrap(provider.get_tracer("runguard")), "span_processor", None)


def _note(tracer: Tracer, span: Span) -> None:
    scope = current_scope.get()
    if call := _inside_call.get():
        scope, started_inside = call
        started_inside.append(span)
    elif is_guarded():
        if any(word in _scope_name(tracer) for word in _GEN_AI):
            _add_started(span)
            if (in_copies := _started_in_copies.get()) is not None:
                in_copies.append(span)
        made_up = _traces.get(span.context.trace_id)
        if not scope and made_up is not None and (session_id := named_session(span) or made_up):
            scope = Scope.outermost(session_id)
    # What a Pydantic AI run's spans say is that run's to decide.
    is_taken = SESSION_ID in (span.attributes or {}) or (scope and scope.run and not scope.run.started)
    if scope and not is_taken and (tap := tap_into(tracer)):
        tap.stamp(span, scope)


def _open_spans() -> Iterator[Span]:
    """Innermost first."""
    current = trace.get_current_span()
    spans = {id(span): span for span in (current, *_started.get()) if isinstance(span, Span) and span.is_recording()}
    return iter(sorted(spans.values(), key=lambda span: span.start_time or 0, reverse=True))
