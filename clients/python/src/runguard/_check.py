"""Asking the gate from any framework."""

from opentelemetry import trace

from runguard._client import current_client
from runguard._gate import Question
from runguard._limits import Limits
from runguard._log import warn_once
from runguard._scope import current_scope
from runguard._tap import app_resource, tap_into
from runguard._verdict import OnTrip


def check(session_id: str | None = None) -> None:
    """Raises BreakerOpen if the session's breaker is open. Call it before each model call.

    The session is the one named, else that of the enclosing `guard`, `session` or run, else the current trace's.
    From the first check in a `guard` or `session` on, the global tracer provider's spans there go to the gate.
    """
    if asked := _prepare(session_id):
        current_client().check(*asked)


async def acheck(session_id: str | None = None) -> None:
    """`check`, without blocking the event loop."""
    if asked := _prepare(session_id):
        await current_client().check_async(*asked)


def _prepare(session_id: str | None) -> tuple[Question, Limits, OnTrip | None] | None:
    span, limits = trace.get_current_span().get_span_context(), current_client().limits
    scope = current_scope.get()
    if scope is None or session_id not in (None, scope.session_id):
        if not session_id and not span.is_valid:
            warn_once("RunGuard: check() found neither a session nor a current span, so it asked nothing.")
            return None
        return Question(session_id, span, app_resource(), whole_session=True), limits, None
    scope.tap = scope.tap or tap_into(trace.get_tracer("runguard"))
    resource = scope.tap.resource if scope.tap else app_resource()
    return Question(scope.session_id, span, resource, whole_session=True), limits.tightened(scope.limits), scope.on_trip
