"""What the gate is asked."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.trace import SpanContext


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

    @property
    def asker(self) -> str | int:
        return self.session_id or self.span.trace_id

    @property
    def baggage(self) -> dict[str, str]:
        return {SERVICE_NAME: str(self.resource.attributes.get(SERVICE_NAME, "")), **self.budget_keys}
