"""Making several runs one session."""

import functools
import inspect
import sys
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Generator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, Unpack, cast
from uuid import UUID

from opentelemetry import context, trace
from opentelemetry.sdk.trace import ReadableSpan

from runguard._client import current_client
from runguard._install import hook_pydantic_ai
from runguard._scope import Scope, current_scope
from runguard._settings import SessionOptions, Settings, as_id
from runguard._tap import SESSION_ID

_Function = TypeVar("_Function", bound=Callable[..., Any])

# The OpenTelemetry context from before each `with` block that the running code is in.
_outside: ContextVar[tuple[context.Context, ...]] = ContextVar("runguard_outside", default=())


class Guard:
    """What `guard` and `session` return: a decorator, and a context manager that gives the session's id."""

    def __init__(self, session_id: str | None, settings: Settings) -> None:
        hook_pydantic_ai()
        if "starlette.responses" in sys.modules:
            _hook_starlette()
        self._new_scope = functools.partial(Scope.nested, session_id, settings)

    def __enter__(self) -> str:
        # The state is all in the context, so tasks and threads can share one Guard.
        scope = self._new_scope()
        current_scope.set(scope)
        _outside.set((*_outside.get(), context.get_current()))
        _leave_other_sessions(scope)
        return scope.session_id

    def __exit__(self, *_: object) -> None:
        if scope := current_scope.get():
            current_scope.set(scope.parent)
            _deliver(scope)
        # An instrumentation that is interrupted may leave its span current, and adopt the next session's spans.
        if outside := _outside.get():
            _outside.set(outside[:-1])
            context.attach(outside[-1])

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

        wrapper: Callable[..., Any] = call
        if inspect.isasyncgenfunction(function):
            wrapper = _stepping(function, self._new_scope)
        elif inspect.isgeneratorfunction(function):
            wrapper = generate
        elif inspect.iscoroutinefunction(function):
            wrapper = call_async
        return cast(_Function, functools.wraps(function)(wrapper))


def _stepping(function: Callable[..., Any], new_scope: Callable[[], Scope]) -> Callable[..., AsyncGenerator[Any, Any]]:
    async def generate(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        steps, generator = _Steps(new_scope()), function(*args, **kwargs)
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

    return generate


@functools.cache
def _hook_starlette() -> None:
    """`with session(...): return StreamingResponse(body())` has left the block before the body begins to run."""
    response_class = sys.modules["starlette.responses"].StreamingResponse
    initialise = response_class.__init__

    async def read(body: AsyncIterable[Any]) -> AsyncGenerator[Any, None]:
        async for chunk in body:
            yield chunk

    @functools.wraps(initialise)
    def keep_session(self: Any, *args: Any, **kwargs: Any) -> None:
        initialise(self, *args, **kwargs)
        if scope := current_scope.get():
            self.body_iterator = _stepping(read, lambda: scope)(self.body_iterator)

    response_class.__init__ = keep_session


def _deliver(scope: Scope) -> None:
    """The last spans of a session that `check` guards end after its last question."""
    is_outermost = scope.parent is None or scope.parent.session_id != scope.session_id
    # The garbage collector may close a generator anywhere, even where a lock is held.
    if is_outermost and not isinstance(sys.exception(), GeneratorExit):
        current_client().gate.deliver_session(scope.session_id)


class _Steps:
    """A generator shares its consumer's context, so its scope may apply only while it is running."""

    def __init__(self, scope: Scope) -> None:
        self._scope: Scope | None = scope
        self._spans: context.Context | None = None

    @contextmanager
    def inside(self) -> Iterator[None]:
        consumers, consumers_spans = current_scope.get(), context.get_current()
        current_scope.set(self._scope)
        if self._spans is not None:
            context.attach(self._spans)
        is_apart = self._spans is not None or (self._scope and _leave_other_sessions(self._scope))
        try:
            yield
        except Exception:
            # The generator has ended, if only with StopIteration.
            if self._scope:
                _deliver(self._scope)
            raise
        finally:
            self._scope = current_scope.get()
            current_scope.set(consumers)
            if is_apart:
                self._spans = context.get_current()
                context.attach(consumers_spans)


def _leave_other_sessions(scope: Scope) -> bool:
    """Starts a new trace if the current span is another session's, since the collector goes by the outermost id."""
    span = trace.get_current_span()
    owner = (span.attributes or {}).get(SESSION_ID) if isinstance(span, ReadableSpan) else None
    if scope.run or owner in (None, scope.session_id):
        return False
    context.attach(trace.set_span_in_context(trace.INVALID_SPAN))
    return True


def guard(**options: Unpack[SessionOptions]) -> Guard:
    """Guards the runs inside each call of a function, or inside a `with` block, as one new session.

    Inside another session it joins that one, and only tightens its limits.
    """
    return Guard(None, Settings.parse(options))


def session(id: str | int | UUID, **options: Unpack[SessionOptions]) -> Guard:
    """Guards the runs inside as the session with this id, which may go on in other calls and processes.

    Inside a Pydantic AI run that is still going the id has no effect: a sub-agent belongs to its caller's session.
    """
    return Guard(as_id(id, "a session id"), Settings.parse(options))
