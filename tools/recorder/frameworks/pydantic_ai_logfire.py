"""Pydantic AI through the Logfire SDK, pending spans included."""

import logfire
from logfire._internal.exporters.remove_pending import RemovePendingSpansExporter
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from recorder.exporter import FileExporter
from recorder.frameworks.pydantic_ai import converse

__all__ = ["converse", "instrument"]


def instrument() -> None:
    # Logfire sends pending spans only to exporters wrapped like its own. The wrapper drops those whose span has
    # ended within the same batch, which a batch of one never has.
    processor = SimpleSpanProcessor(RemovePendingSpansExporter(FileExporter()))
    logfire.configure(
        send_to_logfire=False, fleet=False, console=False, metrics=False, additional_span_processors=[processor]
    )
    logfire.instrument_pydantic_ai()
