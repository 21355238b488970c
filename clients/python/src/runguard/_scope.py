"""Which session the running code belongs to. Tasks inherit it; threads and sibling tasks do not."""

from __future__ import annotations

import enum
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Protocol

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Span
from opentelemetry.trace import INVALID_SPAN_CONTEXT, SpanContext

from runguard._plan import Plan
from runguard._settings import Settings


class SpanSource(Protocol):
    """A tracer provider whose spans go to the gate."""

    resource: Resource


@dataclass(eq=False)
class Run:
    """What is known of one agent run."""

    id: str | None
    depth: int
    include_content: bool
    span: SpanContext = INVALID_SPAN_CONTEXT
    started: bool = False
    ended: bool = False
    model_span: Span | None = None
    """That of the model call under way, if the gate will get it."""
    streamed: Callable[[], object] | None = None
    """Gives what has come of that call's reply, if it is streamed."""
    plan: Plan | None = None
    """That of the model call under way, until a span has taken on its id."""


@dataclass(eq=False)
class Scope:
    """The inside of a guard, a session block or an agent run."""

    parent: Scope | None = field(repr=False)
    session_id: str
    settings: Settings
    run: Run | None = None
    """The innermost run around this scope, or the one that it stands for."""
    tap: SpanSource | None = None
    """Where the spans that belong to this scope come from."""

    @classmethod
    def outermost(cls, session_id: str, settings: Settings | None = None) -> Scope:
        return cls(None, session_id, (request_settings.get() or Settings()).narrowed(settings or Settings()))

    @classmethod
    def nested(cls, session_id: str | None, settings: Settings) -> Scope:
        parent = current_scope.get()
        if parent is None:
            return cls.outermost(session_id or str(uuid.uuid4()), settings)
        settings = parent.settings.narrowed(settings)
        # The collector gives all that is under a run to that run's session, so no other id can apply there.
        if not session_id or (parent.run and not parent.run.ended):
            return cls(parent, parent.session_id, settings, parent.run, parent.tap)
        return cls(parent, session_id, settings, None, None if parent.run else parent.tap)


current_scope: ContextVar[Scope | None] = ContextVar("runguard_scope", default=None)

request_settings: ContextVar[Settings | None] = ContextVar("runguard_request_settings", default=None)
"""Set by the ASGI middleware, for every session that starts in the request."""

guards_everything = threading.Event()
"""Set by `install`: code outside every scope is guarded too."""


def is_guarded() -> bool:
    return guards_everything.is_set() or bool(current_scope.get() or request_settings.get())


class Layer(enum.Enum):
    """Who has let a model call through, which says what is left for an SDK's hook beneath to do."""

    SDK = enum.auto()
    """Nothing."""
    AGENT = enum.auto()
    """To mark the call, and report what Pydantic AI's span leaves out."""
    DIRECT = enum.auto()
    """All that it would do under `sdks=True`."""


@dataclass(eq=False)
class OuterCall:
    layer: Layer
    report_usage: Callable[[str | None], None] | None = None
    """Takes the provider's usage object, as JSON."""
    is_recorded_beneath: bool = False
    plan: Plan | None = None
    """What the gate already holds for the call."""


inside_call: ContextVar[OuterCall | None] = ContextVar("runguard_inside_call", default=None)


@contextmanager
def calling(call: OuterCall) -> Iterator[None]:
    token = inside_call.set(call)
    try:
        yield
    finally:
        inside_call.reset(token)
