"""What the gate answers, and the exception that a refusal becomes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

REFUSAL_CODE = "runguard_breaker_open"


class BreakerOpen(Exception):
    """RunGuard refused a model call."""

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
    ) -> None:
        # The code keeps a refusal recognisable when a tool catches it and returns its text.
        super().__init__(f"{reason} [{REFUSAL_CODE}: {detector}, session {session_id!r}]")
        self.session_id = session_id
        self.detector = detector
        """The detector's name, `manual` for an operator's block, or `gate_unavailable` under `fail_closed`."""
        self.reason = reason
        self.pattern = pattern
        self.cost_usd = cost_usd
        """What the session has spent."""
        self.cooldown_remaining_seconds = cooldown_remaining_seconds
        """None if waiting will not help, as with a spent budget."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Process pools and task queues pickle exceptions.
        names = "session_id", "detector", "reason", "pattern", "cost_usd", "cooldown_remaining_seconds"
        return partial(type(self), **{name: getattr(self, name) for name in names}), (), self.__dict__


OnTrip = Callable[[BreakerOpen], object]


@dataclass(frozen=True)
class Verdict:
    refusal: BreakerOpen | None = None
    enforced: bool = True
    """False when the collector only observes."""
    limits: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def parse(cls, status: int, answer: Any) -> Verdict:
        """Raises ValueError for an answer that is not the gate's own, such as a proxy's 403."""
        match status, answer:
            case (403, {"error": {"code": code}}) if code == REFUSAL_CODE:
                return cls(_refusal(answer), limits=_limits(answer))
            case (200, {"decision": "would_refuse"}):
                return cls(_refusal(answer), enforced=False, limits=_limits(answer))
            case (200, {"decision": str()}):
                return cls(limits=_limits(answer))
        raise ValueError("not a verdict")


def _refusal(answer: Mapping[str, Any]) -> BreakerOpen:
    return BreakerOpen(
        session_id=answer.get("session_id", ""),
        detector=answer.get("detector", ""),
        reason=answer.get("reason", ""),
        pattern=answer.get("pattern"),
        cost_usd=answer.get("cost_usd"),
        cooldown_remaining_seconds=answer.get("cooldown_remaining_seconds"),
    )


def _limits(answer: Mapping[str, Any]) -> dict[str, float]:
    return {name: value for name, value in dict(answer.get("limits") or {}).items() if isinstance(value, int | float)}
