"""Finished spans that the gate has not yet acknowledged, encoded and bounded."""

import hashlib
import re
import threading
import time
from dataclasses import dataclass, field

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from opentelemetry.sdk.trace import ReadableSpan

from runguard._log import warn_once

# As the outbox fills, it gives up content first, then the spans that cost nothing, and cost last.
ROOM_FOR_CONTENT = 32 << 20
ROOM_FOR_FREE_SPANS = 48 << 20
ROOM_FOR_COST = 64 << 20

MAX_PARCEL_BYTES = 8 << 20
MAX_PARCEL_SPANS = 1000

_COST = re.compile(r"usage|token_count|cost$|^runguard\.(input_bytes|call\.id)")
_CONTENT = re.compile(r"messages|prompt|completion|instructions|content|arguments|tools|\.value$|result$|response$")
_LONGEST_LABEL = 1024
# The look behind keeps the search linear.
_FILE = re.compile(r"(?<![\w+/\\-])[\w+/-]{65536,}", re.ASCII)


@dataclass
class Parcel:
    """Spans of one session and trace. Each is a whole OTLP request: protobuf merges messages that are joined."""

    session_id: str
    trace_id: int
    spans: list[bytes] = field(default_factory=list)
    size: int = 0
    opened: float = field(default_factory=time.monotonic)


class Outbox:
    """A parcel that has been taken keeps its room until it is forgotten, so it can always be put back."""

    def __init__(self) -> None:
        # Re-entrant, because the garbage collector can end a span at any point.
        self._lock = threading.RLock()
        self._parcels: dict[str, list[Parcel]] = {}
        self._size = 0

    def add(self, session_id: str, span: ReadableSpan) -> None:
        try:
            encoded = encode_spans([span]).SerializeToString()
        except Exception as error:
            warn_once("RunGuard: a span cannot be encoded (%s), and is not counted.", type(error).__name__)
            return
        if len(encoded) > MAX_PARCEL_BYTES:
            encoded = without_files(encoded)
        if len(encoded) > MAX_PARCEL_BYTES:
            encoded = without_content(encoded)
        if self._size + len(encoded) > ROOM_FOR_CONTENT:
            warn_once("RunGuard: so many spans are waiting for the gate that new ones keep only their cost.")
            encoded = without_content(encoded)
        if self._size > ROOM_FOR_FREE_SPANS and not any(map(_COST.search, span.attributes or ())):
            return
        if self._size > ROOM_FOR_COST:
            warn_once("RunGuard: %d MiB of spans are waiting for the gate; more are not counted.", self._size >> 20)
            return
        assert span.context is not None
        with self._lock:
            self._size += len(encoded)
            self.put(Parcel(session_id, span.context.trace_id, [encoded], len(encoded)))

    def put(self, parcel: Parcel) -> None:
        with self._lock:
            waiting = self._parcels.setdefault(parcel.session_id, [])
            last = next((other for other in reversed(waiting) if other.trace_id == parcel.trace_id), None)
            if last and _fit_together(last, parcel):
                last.spans += parcel.spans
                last.size += parcel.size
            else:
                waiting.append(parcel)

    def take(self, session_id: str, trace_id: int | None = None) -> list[Parcel]:
        """Removes a session's parcels, or only those of one trace."""
        with self._lock:
            waiting = self._parcels.pop(session_id, [])
            if others := [parcel for parcel in waiting if trace_id not in (None, parcel.trace_id)]:
                self._parcels.setdefault(session_id, []).extend(others)
        return [parcel for parcel in waiting if trace_id in (None, parcel.trace_id)]

    def forget(self, parcel: Parcel) -> None:
        with self._lock:
            self._size -= parcel.size

    def holds(self, session_id: str) -> bool:
        return session_id in self._parcels

    def sessions_waiting(self, seconds: float) -> list[str]:
        """The sessions with a span that has waited for that long."""
        latest = time.monotonic() - seconds
        with self._lock:
            sessions = list(self._parcels.items())
            return [session_id for session_id, parcels in sessions if any(p.opened <= latest for p in parcels)]


def _fit_together(one: Parcel, other: Parcel) -> bool:
    return one.size + other.size <= MAX_PARCEL_BYTES and len(one.spans) + len(other.spans) <= MAX_PARCEL_SPANS


def without_files(encoded: bytes) -> bytes:
    """The collector only compares files, so a digest does as well as their base64."""
    request = ExportTraceServiceRequest.FromString(encoded)
    for attribute in request.resource_spans[0].scope_spans[0].spans[0].attributes:
        if text := attribute.value.string_value:
            attribute.value.string_value = _FILE.sub(lambda file: hashlib.sha256(file[0].encode()).hexdigest(), text)
    return request.SerializeToString()


def without_content(encoded: bytes) -> bytes:
    """Keeps what a span cost and whose it is. Arguments go with results, or a poll would look like a loop."""
    request = ExportTraceServiceRequest.FromString(encoded)
    span = request.resource_spans[0].scope_spans[0].spans[0]
    kept = [attribute for attribute in span.attributes if not _is_content(attribute)]
    span.ClearField("attributes")
    span.attributes.extend(kept)
    span.ClearField("events")
    span.status.message = span.status.message[:_LONGEST_LABEL]
    return request.SerializeToString()


def _is_content(attribute: KeyValue) -> bool:
    if _COST.search(attribute.key):
        return False
    return attribute.ByteSize() > _LONGEST_LABEL or bool(_CONTENT.search(attribute.key))
