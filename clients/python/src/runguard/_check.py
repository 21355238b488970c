"""Asking the gate from any framework."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from opentelemetry import trace

from runguard._client import current_client
from runguard._log import warn_once
from runguard._question import Question
from runguard._recent import Recent
from runguard._scope import current_scope, request_settings
from runguard._settings import Settings
from runguard._tap import app_resource, tap_into
from runguard._verdict import LoopWarning

_CHECKS_BEFORE_A_SPAN = 2
_checks_without_spans: Recent[int] = Recent()


def check(session_id: str | None = None) -> LoopWarning | None:
    """Raises BreakerOpen if the session's breaker is open. Call it before each model call.

    The session is the one named, else that of the enclosing `guard`, `session` or run, else the current trace's.
    From the first check in a `guard` or `session` on, the global tracer provider's spans there go to the gate.
    Each warning is returned once, for the caller to show to its model.
    """
    with _asking(session_id) as asked:
        return current_client().check(*asked).warning if asked else None


async def acheck(session_id: str | None = None) -> LoopWarning | None:
    """`check`, without blocking the event loop."""
    with _asking(session_id) as asked:
        return (await current_client().check_async(*asked)).warning if asked else None


@contextmanager
def _asking(session_id: str | None) -> Iterator[tuple[Question, Settings] | None]:
    span, scope = trace.get_current_span().get_span_context(), current_scope.get()
    tap, settings = tap_into(trace.get_tracer("runguard")), current_client().settings
    if scope is None or session_id not in (None, scope.session_id):
        if not session_id and not span.is_valid:
            warn_once("RunGuard: check() found neither a session nor a current span, so it asked nothing.")
            yield None
            return
        settings = settings.narrowed(request_settings.get() or Settings())
        may_be_exported, resource = tap is not None or span.is_valid, app_resource()
    else:
        scope.tap = scope.tap or tap
        may_be_exported, resource = False, scope.tap.resource if scope.tap else app_resource()
        session_id, settings = scope.session_id, settings.narrowed(scope.settings)
        # The current trace may hold other sessions too.
        span = scope.run.span if scope.run else trace.INVALID_SPAN_CONTEXT
    question = Question(session_id, span, resource, settings.budget_keys, whole_session=True)
    is_blind = not may_be_exported and not current_client().gate.sessions_with_spans.get(session_id)
    earlier = _checks_without_spans.get(session_id) or 0
    if is_blind and earlier >= _CHECKS_BEFORE_A_SPAN:
        warn_once(
            "RunGuard: check() finds no spans of session %r, so it can see neither its spend nor a runaway. Trace its "
            "model calls with the global OpenTelemetry tracer provider. For openai and anthropic, sdks=True will do.",
            session_id,
        )
    # Only the caller could take the tools away.
    yield question, replace(settings, last_answer=False)
    if is_blind:
        # Checks that are under way together count as one, since none of their calls can have been made yet.
        _checks_without_spans.put(session_id, earlier + 1)
