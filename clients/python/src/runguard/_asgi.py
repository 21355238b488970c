"""Keeps a request's customer and session until its response has been sent."""

import inspect
from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from contextlib import nullcontext
from typing import Any, TypeVar
from uuid import UUID

from runguard._guard import session
from runguard._install import hook_pydantic_ai
from runguard._scope import request_settings
from runguard._settings import Settings

_Value = TypeVar("_Value")
_AsgiScope = MutableMapping[str, Any]
_FromRequest = Callable[[_AsgiScope], _Value | Awaitable[_Value | None] | None]


class ASGIMiddleware:
    """Guards all that a request does: its handler, its streamed body and its background tasks.

    Each function takes the ASGI scope, may be async, and returns None for a request to which it does not apply.
    Without a `session_id`, the code inside names its sessions as it would anywhere.
    """

    def __init__(
        self,
        app: Callable[[Any, Any, Any], Awaitable[None]],
        *,
        budget_keys: _FromRequest[Mapping[str, str | int | UUID]] | None = None,
        session_id: _FromRequest[str | int | UUID] | None = None,
    ) -> None:
        hook_pydantic_ai()
        self._app = app
        self._budget_keys = budget_keys
        self._session_id = session_id

    async def __call__(self, scope: _AsgiScope, receive: Any, send: Any) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        settings = Settings.parse({"budget_keys": await _ask(self._budget_keys, scope)})
        session_id = await _ask(self._session_id, scope)
        token = request_settings.set((request_settings.get() or Settings()).narrowed(settings))
        try:
            with nullcontext() if session_id is None else session(session_id):
                await self._app(scope, receive, send)
        finally:
            request_settings.reset(token)


async def _ask(function: Callable[[_AsgiScope], Any] | None, scope: _AsgiScope) -> Any:
    answer = function(scope) if function else None
    return await answer if inspect.isawaitable(answer) else answer
