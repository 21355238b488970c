"""What a framework module is given to play a scenario with."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from opentelemetry import trace

from recorder.script import Scenario
from recorder.toolbox import CarrierDownError

API_KEY = "unused"
INSTALLED = Path(sys.prefix)  # where the target that is playing has its programs
MAX_STEPS = 100  # for frameworks whose own limit would cut a long run short


class StdioCommand(TypedDict):
    command: str
    args: list[str]
    env: dict[str, str]


@dataclass(frozen=True)
class Stage:
    scenario: Scenario
    session_id: str
    base_url: str
    mcp_server: StdioCommand

    def request_span(self) -> AbstractContextManager[trace.Span]:
        """The application's own span, for frameworks that put no session id on theirs."""
        return trace.get_tracer("app").start_as_current_span(
            "POST /chat", kind=trace.SpanKind.SERVER, attributes={"session.id": self.session_id}
        )


@contextmanager
def surviving_tool_errors() -> Iterator[None]:
    """Go on to the next turn if the scripted tool error ends this one. Any other error stops the recording."""
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, CarrierDownError):
            cause = cause.__cause__
        if cause is None:
            raise
