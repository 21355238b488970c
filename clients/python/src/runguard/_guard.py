"""Making several runs one session."""

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, Unpack, cast
from uuid import UUID

from runguard._install import wrap_agent_iter
from runguard._limits import LimitOptions, Limits
from runguard._scope import Scope, current_scope
from runguard._verdict import OnTrip

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Guard:
    """What `guard` and `session` return: a decorator, and a context manager that gives the session's id."""

    def __init__(self, session_id: str | None, limits: Limits, on_trip: OnTrip | None) -> None:
        wrap_agent_iter()
        self._new_scope = functools.partial(Scope.nested, session_id, limits, on_trip)

    def __enter__(self) -> str:
        # The state is all in the context, so tasks and threads can share one Guard.
        scope = self._new_scope()
        current_scope.set(scope)
        return scope.session_id

    def __exit__(self, *_: object) -> None:
        if scope := current_scope.get():
            current_scope.set(scope.parent)

    def __call__(self, function: _Function) -> _Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            with self:
                return await function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            steps, generator = _Steps(self._new_scope()), function(*args, **kwargs)
            resume, value = generator.send, None
            while True:
                try:
                    with steps.inside():
                        item = resume(value)
                except StopIteration as end:
                    return end.value
                try:
                    resume, value = generator.send, (yield item)
                except BaseException as error:
                    resume, value = generator.throw, error

        async def generate_async(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
            steps, generator = _Steps(self._new_scope()), function(*args, **kwargs)
            resume, value = generator.asend, None
            while True:
                try:
                    with steps.inside():
                        item = await resume(value)
                except StopAsyncIteration:
                    return
                try:
                    resume, value = generator.asend, (yield item)
                except BaseException as error:
                    resume, value = generator.athrow, error

        wrapper: Callable[..., Any] = call
        if inspect.isasyncgenfunction(function):
            wrapper = generate_async
        elif inspect.isgeneratorfunction(function):
            wrapper = generate
        elif inspect.iscoroutinefunction(function):
            wrapper = call_async
        return cast(_Function, functools.wraps(function)(wrapper))


class _Steps:
    """A generator shares its consumer's context, so its scope may apply only while it is running."""

    def __init__(self, scope: Scope) -> None:
        self._scope: Scope | None = scope

    @contextmanager
    def inside(self) -> Iterator[None]:
        consumers = current_scope.get()
        current_scope.set(self._scope)
        try:
            yield
        finally:
            self._scope = current_scope.get()
            current_scope.set(consumers)


def guard(*, on_trip: OnTrip | None = None, **limits: Unpack[LimitOptions]) -> Guard:
    """Guards the runs inside each call of a function, or inside a `with` block, as one new session.

    Inside another session it joins that one, and only tightens its limits.
    """
    return Guard(None, Limits.parse(limits), on_trip)


def session(id: str | int | UUID, *, on_trip: OnTrip | None = None, **limits: Unpack[LimitOptions]) -> Guard:
    """Guards the runs inside as the session with this id, which may go on in other calls and processes.

    Inside an agent run the id has no effect: a sub-agent belongs to its caller's session.
    """
    if not isinstance(id, str | int | UUID):
        raise TypeError(f"a session id must be a str, int or UUID, not {type(id).__name__}")
    if not str(id).strip():
        raise ValueError("a session id must not be empty")
    return Guard(str(id), Limits.parse(limits), on_trip)
