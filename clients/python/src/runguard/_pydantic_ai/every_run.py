"""Adds a capability to guarded runs. `Agent.iter` is the one method that every kind of run goes through."""

import functools
import threading
from collections.abc import Callable
from typing import Any

from pydantic_ai import Agent
from pydantic_ai.capabilities import AbstractCapability

from runguard._scope import is_guarded

_added = False
_adding = threading.Lock()


def add_to_runs(new_capability: Callable[[], AbstractCapability[Any]]) -> None:
    """Only the first call has an effect."""
    global _added
    with _adding:
        if _added:
            return
        original = Agent.iter

        # A plain function adds no frame to the run, so an agent still learns its name from its caller's variables.
        @functools.wraps(original)
        def guarded_iter(self: Agent[Any, Any], *args: Any, **kwargs: Any) -> Any:
            if is_guarded():
                kwargs["capabilities"] = [*(kwargs.get("capabilities") or ()), new_capability()]
            return original(self, *args, **kwargs)

        Agent.iter = guarded_iter  # type: ignore[method-assign]
        _added = True
