"""One call that costs money: whose it is, and the span that tells the gate of it."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from opentelemetry.sdk.trace import Span
from opentelemetry.trace import INVALID_SPAN_CONTEXT, SpanContext, Status, StatusCode

from runguard._client import current_client
from runguard._log import warn_once
from runguard._own_span import new_span_context, post_span
from runguard._plan import CALL_ID, Plan
from runguard._question import Question
from runguard._rulings import Ruling
from runguard._scope import Scope, current_scope
from runguard._sdks import app_spans, crewai
from runguard._sdks.api import Json, Reply
from runguard._tap import app_resource

_AUXILIARY = "runguard.auxiliary"


class Call:
    """By itself, a call that is no step of a conversation, such as an embedding or an image."""

    is_a_step = False

    def __init__(self, about: Json, plan: Plan | None = None) -> None:
        """`about` has the span's attributes that the request alone gives. With a plan, `release` must end the call."""
        self._about, self._plan = about, plan
        scope = current_scope.get()
        self._around = app_spans.innermost()
        named = scope.session_id if scope else app_spans.named_session()
        continued = self._continued_session(named)
        session_id = named or app_spans.session_of(self._around) or continued or str(uuid.uuid4())
        self._made_up_session = None if named else session_id
        self._scope = scope or Scope.outermost(session_id)
        self._resource = self._around.resource if self._around else app_resource()
        self._shows_content = self._scope.run.include_content if self._scope.run else current_client().include_content
        self._inside: list[Span] = []
        self._started = time.time_ns()
        self.settings = current_client().settings.narrowed(self._scope.settings)
        self.question = Question(
            session_id,
            INVALID_SPAN_CONTEXT,
            self._resource,
            self.settings.budget_keys,
            whole_session=True,
            is_for_a_reply=self.is_a_step,
            budget_usd=self.settings.limits.budget_usd,
        )

    def _continued_session(self, named: str | None) -> str | None:
        return None

    def ask(self) -> None:
        """Raises BreakerOpen unless the call may be sent."""
        with self._asking():
            self._obey(current_client().check(replace(self.question, plan=self._plan), self.settings))

    async def ask_async(self) -> None:
        with self._asking():
            self._obey(await current_client().check_async(replace(self.question, plan=self._plan), self.settings))

    def release(self) -> None:
        """Ends the call's hold, unless its span has."""
        plan, self._plan = self._plan, None
        current_client().gate.release(self.question, plan)

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            crewai.let_refusals_through()
            raise

    def _obey(self, ruling: Ruling) -> None:
        """Only a step has a model to tell."""

    @contextmanager
    def sending(self) -> Iterator[None]:
        self._started = time.time_ns()
        with app_spans.watching_call(self._scope, self._inside):
            yield

    def record(self, reply: Reply, error: BaseException | None = None) -> None:
        parent = self._parent()
        # The collector would charge an auxiliary call on top of the app's span for the same one.
        is_auxiliary = not app_spans.is_reply(self._apps_span())
        self._post(new_span_context(parent), parent, reply, error, {_AUXILIARY: is_auxiliary})

    def record_retrieved(self, reply: Reply, span: SpanContext, started: int) -> None:
        """For the result of a call that was sent elsewhere."""
        self._started = started
        self._post(span, None, reply, None, {"runguard.refetched": True, _AUXILIARY: True})

    def say_uncounted(self, calls: str, *, is_refusable: bool = True) -> None:
        """Names such calls in the log, and has the collector show the service's blind spot."""
        refused = "refused in a stopped session, but" if is_refusable else "never refused, and"
        warn_once(f"RunGuard: {calls} are {refused} what they cost is not counted.")
        post_span("unread", new_span_context(None), None, self._scope, self._resource, {"runguard.unread": calls})

    def _apps_span(self) -> Span | None:
        return next(filter(app_spans.is_model_call, reversed(self._inside)), self._around)

    def _parent(self) -> SpanContext | None:
        if apps := self._apps_span():
            app_spans.join(apps, self._made_up_session)
            return apps.get_span_context()
        return self._scope.run.span if self._scope.run and self._scope.run.span.is_valid else None

    def _post(
        self, span: SpanContext, parent: SpanContext | None, reply: Reply, error: BaseException | None, more: Json
    ) -> None:
        attributes = {
            **self._about,
            "gen_ai.response.model": reply.model,
            "gen_ai.response.id": reply.id,
            "gen_ai.response.finish_reasons": reply.finish_reason and [reply.finish_reason],
            "error.type": error and type(error).__name__,
            "http.response.status_code": getattr(error, "status_code", None),
            CALL_ID: self._plan and self._plan.call,
            **reply.billing,
            **more,
        }
        attributes = {name: value for name, value in attributes.items() if value is not None}
        status = Status(StatusCode.ERROR, str(error) if self._shows_content else None) if error else None
        name = f"{attributes['gen_ai.operation.name']} {attributes.get('gen_ai.request.model', '')}".strip()
        post_span(name, span, parent, self._scope, self._resource, attributes, self._started, status)
        self._plan = None


@contextmanager
def never_failing() -> Iterator[None]:
    """A request or reply of a shape that is not understood must not break the app's call."""
    try:
        yield
    except Exception as error:
        warn_once("RunGuard: a model call could not be read (%s), and may not be counted.", type(error).__name__)
