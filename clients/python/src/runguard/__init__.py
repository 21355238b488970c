"""Stops a runaway AI agent when RunGuard, in the OpenTelemetry Collector, opens its breaker.

Detection happens in the collector. This package shows it an agent's spans and obeys its answer.
"""

from typing import TYPE_CHECKING

from runguard._asgi import ASGIMiddleware
from runguard._check import acheck, check
from runguard._guard import Guard, guard, session
from runguard._install import configure, install, uninstall
from runguard._verdict import BreakerOpen, Budget, LoopWarning

if TYPE_CHECKING:
    from runguard._pydantic_ai.capability import RunGuard as RunGuard
else:

    def __getattr__(name: str) -> object:
        # Imported on demand, since users of other frameworks do not have Pydantic AI.
        if name == "RunGuard":
            from runguard._pydantic_ai import require_supported_release

            require_supported_release()
            from runguard._pydantic_ai.capability import RunGuard

            return RunGuard
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "ASGIMiddleware",
    "BreakerOpen",
    "Budget",
    "Guard",
    "LoopWarning",
    "acheck",
    "check",
    "configure",
    "guard",
    "install",
    "session",
    "uninstall",
]
