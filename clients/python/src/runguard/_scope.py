"""Which session the running code belongs to. Tasks inherit it; threads and sibling tasks do not."""

from __future__ import annotations

import uuid
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from opentelemetry.trace import INVALID_SPAN_CONTEXT, SpanContext

from runguard._limits import Limits
from runguard._verdict import OnTrip

if TYPE_CHECKING:
    from runguard._tap import Tap


@dataclass(eq=False)
class Run:
    """What is known of one agent run."""

    id: str | None
    depth: int
    include_content: bool
    span: SpanContext = INVALID_SPAN_CONTEXT
    started: bool = False
    ended: bool = False


@dataclass(eq=False)
class Scope:
    """The inside of a guard, a session block or an agent run."""

    parent: Scope | None = field(repr=False)
    session_id: str
    limits: Limits
    on_trip: OnTrip | None
    run: Run | None
    """The innermost run around this scope, or the one that it stands for."""
    tap: Tap | None
    """The processor whose spans belong to this scope."""

    @classmethod
    def nested(cls, session_id: str | None, limits: Limits, on_trip: OnTrip | None = None) -> Scope:
        parent = current_scope.get()
        if parent is None:
            return cls(None, session_id or str(uuid.uuid4()), limits, on_trip, None, None)
        # The collector gives all that is under a run to that run's session, so no other id can apply there.
        if parent.run or not session_id:
            session_id = parent.session_id
        limits = parent.limits.tightened(limits)
        return cls(parent, session_id, limits, on_trip or parent.on_trip, parent.run, parent.tap)


current_scope: ContextVar[Scope | None] = ContextVar("runguard_scope", default=None)
