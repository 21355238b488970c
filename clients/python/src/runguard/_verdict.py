"""What the gate answers, and the exception that a refusal becomes."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any

REFUSAL_CODE = "runguard_breaker_open"

_USER_MESSAGES = {
    "budget": "This conversation has reached its usage limit. Please start a new one.",
    "spend_surge": "The assistant is not taking new conversations right now.",
    "manual": "This conversation has been paused by the service's operator.",
    "gate_unavailable": "The assistant is unavailable right now. Please try again later.",
}
_USER_MESSAGE_FOR_LOOPS = "The assistant was stopped because it was not making progress."


@dataclass(frozen=True)
class Budget:
    """A budget for an hour, a day, a week or a month, which is spent or has no room for a call."""

    name: str
    key: str
    limit_usd: float
    spent_usd: float
    renews_at: datetime


@dataclass(frozen=True)
class LoopWarning:
    """The collector's word that a session will be stopped unless it changes course, or has little money left."""

    id: str
    session_id: str
    detector: str
    pattern: str
    message: str
    """Written for the model."""


class BreakerOpen(RuntimeError):
    """RunGuard refused a model call. Its text is for operators, and `user_message` for end users."""

    # The collector knows a refusal by this name in a span's exception.
    __module__ = "runguard"

    def __init__(
        self,
        *,
        session_id: str,
        detector: str,
        reason: str,
        pattern: str | None = None,
        cost_usd: float | None = None,
        cooldown_remaining_seconds: float | None = None,
        budget: Budget | None = None,
    ) -> None:
        spent = f", budget {budget.name!r} renews at {budget.renews_at.isoformat()}" if budget else ""
        # The code keeps a refusal recognisable when a tool catches it and returns its text.
        super().__init__(f"{reason} [{REFUSAL_CODE}: {detector}, session {session_id!r}{spent}]")
        self.session_id = session_id
        self.detector = detector
        """The detector's name, `manual` for an operator's block, or `gate_unavailable` under `fail_closed`."""
        self.reason = reason
        self.pattern = pattern
        self.cost_usd = cost_usd
        """What the session has spent."""
        self.cooldown_remaining_seconds = cooldown_remaining_seconds
        """None if waiting will not help, as with a session's spent budget."""
        self.budget = budget
        """The shared budget that is spent, if that is the cause."""

    @property
    def user_message(self) -> str:
        """For the app's end user. It says what will help and when, and names no tool, session or sum."""
        if self.pattern == "busy":
            return "The assistant is busy right now. Please try again in a moment."
        if self.budget:
            return f"The usage limit has been reached. It renews on {self.budget.renews_at:%Y-%m-%d at %H:%M %Z}."
        what = _USER_MESSAGES.get(self.detector, _USER_MESSAGE_FOR_LOOPS)
        if not self.cooldown_remaining_seconds:
            return what
        then = "try again" if self.detector in _USER_MESSAGES else "ask in a different way"
        return f"{what} Please wait {_in_words(self.cooldown_remaining_seconds)}, then {then}."

    @staticmethod
    def find(error: BaseException) -> BreakerOpen | None:
        """The refusal that caused an error, for libraries that wrap exceptions in their own or in groups."""
        waiting, seen = [error], set()
        while waiting:
            if isinstance(error := waiting.pop(), BreakerOpen):
                return error
            seen.add(id(error))
            members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
            causes = (error.__cause__ or error.__context__, *members)
            waiting += [cause for cause in causes if cause is not None and id(cause) not in seen]
        return None

    def __reduce__(self) -> tuple[Any, ...]:
        # Process pools and task queues pickle exceptions.
        names = "session_id", "detector", "reason", "pattern", "cost_usd", "cooldown_remaining_seconds", "budget"
        return partial(type(self), **{name: getattr(self, name) for name in names}), (), self.__dict__


@dataclass(frozen=True)
class Verdict:
    refusal: BreakerOpen | None = None
    enforced: bool = True
    """False when the collector only observes."""
    limits: Mapping[str, float] = field(default_factory=dict)
    warning: LoopWarning | None = None
    pause: float | None = None
    """Set if only other calls are in the way: the seconds until it is worth asking again."""

    @classmethod
    def parse(cls, status: int, answer: Any) -> Verdict:
        """Raises ValueError for an answer that is not the gate's own, such as a proxy's 403."""
        match status, answer:
            case (403, {"error": {"code": code}}) if code == REFUSAL_CODE:
                return cls(_refusal(answer), limits=_limits(answer))
            case (200, {"decision": "wait", "retry_after_ms": int(milliseconds)}) if milliseconds > 0:
                return cls(_refusal(answer), limits=_limits(answer), pause=milliseconds / 1000)
            case (200, {"decision": "would_refuse"}):
                return cls(_refusal(answer), enforced=False, limits=_limits(answer))
            case (200, {"decision": str()}):
                return cls(limits=_limits(answer), warning=_warning(answer))
        raise ValueError("not a verdict")

    @property
    def is_for_a_loop(self) -> bool:
        """Whether a loop is all that the refusal is for."""
        return self.refusal is not None and self.refusal.detector not in _USER_MESSAGES


def _in_words(seconds: float) -> str:
    """Rounds up, so that whoever waits that long is let in."""
    unit, size = ("second", 1) if seconds <= 90 else ("minute", 60) if seconds <= 90 * 60 else ("hour", 3600)
    count = math.ceil(seconds / size)
    return f"{count} {unit}{'' if count == 1 else 's'}"


def _refusal(answer: Mapping[str, Any]) -> BreakerOpen:
    return BreakerOpen(
        session_id=answer.get("session_id", ""),
        detector=answer.get("detector", ""),
        reason=answer.get("reason", ""),
        pattern=answer.get("pattern"),
        cost_usd=answer.get("cost_usd"),
        cooldown_remaining_seconds=answer.get("cooldown_remaining_seconds"),
        budget=_budget(answer),
    )


def _budget(answer: Mapping[str, Any]) -> Budget | None:
    match answer.get("budget"):
        case {"name": name, "limit_usd": limit, "spent_usd": spent, "renews_at": renews_at, **others}:
            return Budget(name, str(others.get("key", "")), limit, spent, datetime.fromisoformat(renews_at))
    return None


def _warning(answer: Mapping[str, Any]) -> LoopWarning | None:
    match answer.get("warning"):
        case {"id": str(id), "detector": str(detector), "pattern": str(pattern), "message": str(message)}:
            return LoopWarning(id, answer.get("session_id", ""), detector, pattern, message)
    return None


def _limits(answer: Mapping[str, Any]) -> dict[str, float]:
    return {name: value for name, value in dict(answer.get("limits") or {}).items() if isinstance(value, int | float)}
