"""The span that tells the gate which fields of an output were wrong."""

import time

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext
from pydantic import ValidationError

from runguard._scope import Scope
from runguard._tap import GATED, stamps


def validation_span(
    error: ValidationError, scope: Scope, run_span: SpanContext, resource: Resource, agent: str
) -> ReadableSpan:
    """Built without a tracer, so that it reaches none of the app's exporters."""
    issues = error.errors(include_url=False, include_context=False, include_input=False)
    fields = sorted({".".join(map(str, issue["loc"])) for issue in issues})
    now = time.time_ns()
    return ReadableSpan(
        "runguard.validation",
        SpanContext(run_span.trace_id, RandomIdGenerator().generate_span_id(), is_remote=False),
        parent=run_span,
        resource=resource,
        attributes={**stamps(scope), GATED: True, "gen_ai.agent.name": agent, "runguard.validation.fields": fields},
        start_time=now,
        end_time=now,
        instrumentation_scope=InstrumentationScope("runguard"),
    )
