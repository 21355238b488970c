"""Runs example agents, and exports their spans with the ordinary OTLP exporter.

OTEL_EXPORTER_OTLP_ENDPOINT names the collector (http://localhost:4318 by default).
"""

import argparse
import asyncio
import uuid

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic_ai import Agent

from examples.agents import EXAMPLES
from examples.scripted import CutOff, metered


def export_spans(service: str) -> None:
    """All that an app needs for RunGuard to watch it."""
    provider = TracerProvider(resource=Resource.create({"service.name": service}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    Agent.instrument_all()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", nargs="+", choices=EXAMPLES)
    parser.add_argument("--max-calls", type=int, default=25, help="cut a runaway off after this many model calls")
    arguments = parser.parse_args()

    export_spans("runguard-examples")
    for name in arguments.examples:
        conversation_id = f"{name}-{uuid.uuid4().hex[:8]}"
        with metered(arguments.max_calls) as meter:
            try:
                asyncio.run(EXAMPLES[name](conversation_id))
                print(f"{conversation_id}: finished after {meter.calls} model calls")
            except CutOff as cut_off:
                print(f"{conversation_id}: {cut_off}")


if __name__ == "__main__":
    main()
