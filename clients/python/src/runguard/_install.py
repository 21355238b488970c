"""Adds the capability to Pydantic AI's runs. `Agent.iter` is the one method that every kind of run goes through."""

import functools
import importlib.util
import threading
from typing import Any, Unpack

from runguard._client import Options, configure, flush
from runguard._scope import current_scope

_guard_every_run = False
_wrapped = False
_wrapping = threading.Lock()


def install(**options: Unpack[Options]) -> None:
    """Guards every Pydantic AI agent in the process. Calling it again replaces the options.

    A session is the outermost run's conversation, unless `guard` or `session` says otherwise.
    """
    global _guard_every_run
    if not wrap_agent_iter():
        raise ImportError("runguard.install() needs Pydantic AI; with other frameworks use configure() and check()")
    configure(**options)
    _guard_every_run = True


def uninstall() -> None:
    """Stops guarding new runs outside `guard` and `session`, and posts the spans that are still waiting."""
    global _guard_every_run
    _guard_every_run = False
    flush()


@functools.cache
def wrap_agent_iter() -> bool:
    """Returns False if Pydantic AI is not installed."""
    global _wrapped
    if importlib.util.find_spec("pydantic_ai") is None:
        return False
    from pydantic_ai import Agent

    from runguard._capability import RunGuard

    with _wrapping:
        if _wrapped:
            return True
        original = Agent.iter

        # A plain function adds no frame to the run, so an agent still learns its name from its caller's variables.
        @functools.wraps(original)
        def guarded_iter(self: Agent[Any, Any], *args: Any, **kwargs: Any) -> Any:
            if _guard_every_run or current_scope.get():
                kwargs["capabilities"] = [*(kwargs.get("capabilities") or ()), RunGuard()]
            return original(self, *args, **kwargs)

        Agent.iter = guarded_iter  # type: ignore[method-assign]
        _wrapped = True
    return True
