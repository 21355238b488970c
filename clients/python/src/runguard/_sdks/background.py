"""Responses that OpenAI works on in the background. Their cost shows only when they are retrieved."""

import time
from collections.abc import Callable

from opentelemetry.trace import SpanContext

from runguard._log import warn_once
from runguard._recent import Recent
from runguard._sdks.api import Reply, digest
from runguard._sdks.call import Call

# The collector's default idle_timeout. After that it could not tell that another process had charged the response.
_REMEMBERED_SECONDS = 3600

# Each holds on to its request.
_pending: Recent[tuple[Call, Callable[[Reply], None]]] = Recent(1000)
_charged: Recent[bool] = Recent()


def expect(id: str, call: Call, finish: Callable[[Reply], None]) -> None:
    _pending.put(id, (call, finish))


def note_charged(id: str) -> None:
    _charged.put(id, True)


def charge(reply: Reply, retrieving: Call | None) -> Call | None:
    """Charges a result once: to the session that asked for it, or failing that to the one that retrieves it.

    Returns the call that it was charged as.
    """
    job = reply.background
    if not job or job.is_pending or not reply.id or _charged.get(reply.id):
        return None
    if pending := _pending.pop(reply.id):
        call, finish = pending
        finish(reply)
        return call
    if not retrieving:
        return None
    if time.time() - job.last_worked > _REMEMBERED_SECONDS:
        warn_once(
            "RunGuard: a background response that another process began, and that is an hour old, is not counted."
        )
        return None
    note_charged(reply.id)
    # Every process makes the same span of it, which then counts once.
    ids = digest(reply.id)
    retrieving.record_retrieved(reply, SpanContext(int(ids, 16), int(ids[:16], 16), False), int(job.created * 1e9))
    return retrieving
