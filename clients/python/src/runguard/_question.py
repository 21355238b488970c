"""What the gate is asked."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.trace import SpanContext

from runguard._plan import Plan


@dataclass(frozen=True)
class Question:
    session_id: str | None
    span: SpanContext
    resource: Resource
    budget_keys: Mapping[str, str] = field(default_factory=dict)
    whole_session: bool = False
    """Whether the session's spans from other traces go along too."""
    is_for_a_reply: bool = True
    """False for a call such as an embedding, which can carry neither a warning nor a last answer."""
    plan: Plan | None = None
    """The call that is about to be made. Once that is allowed, a span must tell the gate of its end."""
    budget_usd: float | None = None
    """The app's own for the session, which the gate cannot know before the first span."""

    @property
    def parameters(self) -> dict[str, object]:
        call = {**vars(self.plan), "budget_usd": self.budget_usd} if self.plan else {}
        return {name: value for name, value in {"session": self.session_id, **call}.items() if value}

    @property
    def size(self) -> int:
        return self.plan.input_bytes if self.plan else 0

    @property
    def asker(self) -> str | int:
        return self.session_id or self.span.trace_id

    @property
    def baggage(self) -> dict[str, str]:
        return {SERVICE_NAME: str(self.resource.attributes.get(SERVICE_NAME, "")), **self.budget_keys}
