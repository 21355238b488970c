"""One HTTP exchange with the gate."""

import json
import os
import ssl
from collections.abc import Iterable, Mapping
from urllib.parse import quote, urlencode

import urllib3
from opentelemetry import context

from runguard._question import Question
from runguard._verdict import Verdict

CONNECTIONS = 16

_MAX_ANSWER_BYTES = 1 << 16
# The gate may have closed an idle connection. Posting twice is safe, since it ignores spans that it has seen.
_ONE_RETRY = urllib3.Retry(
    total=1, connect=0, other=0, status=0, allowed_methods=None, respect_retry_after_header=False
)


class GateError(Exception):
    """The gate gave no verdict."""


class SpansRejected(GateError):
    """The gate will never accept this request's body."""


class Unauthorized(GateError):
    """The gate wants a credential that it was not given."""


class Transport:
    def __init__(
        self, endpoint: str, headers: Mapping[str, str], ssl_context: ssl.SSLContext | None, timeout: float
    ) -> None:
        url = urllib3.util.parse_url(endpoint.strip())
        if url.scheme not in ("http", "https") or not url.host or url.auth or url.query:
            raise ValueError("endpoint must look like http://localhost:4390; a token belongs in RUNGUARD_TOKEN")
        if ssl_context and url.scheme != "https":
            raise ValueError("ssl_context needs an https endpoint")
        self.url = url.url.rstrip("/").removesuffix("/v1/gate") + "/v1/gate"
        self.timeout = timeout
        self._headers = urllib3.HTTPHeaderDict(headers)
        self._headers["Content-Type"] = "application/x-protobuf"
        if token := os.environ.get("RUNGUARD_TOKEN", "").strip():
            self._headers.setdefault("Authorization", f"Bearer {token}")
        self._ssl_context = ssl_context
        self.reconnect()

    def reconnect(self) -> None:
        self._pool = urllib3.PoolManager(maxsize=CONNECTIONS + 1, ssl_context=self._ssl_context, timeout=self.timeout)

    def post(self, question: Question, requests: Iterable[bytes]) -> Verdict:
        span, baggage, parameters = question.span, question.baggage, question.parameters
        headers = urllib3.HTTPHeaderDict(self._headers)
        if span.is_valid:
            headers["traceparent"] = f"00-{span.trace_id:032x}-{span.span_id:016x}-01"
        # OpenTelemetry's own propagator writes a space as "+", which W3C baggage reads as a plus.
        if members := [f"{name}={quote(value, safe='', errors='replace')}" for name, value in baggage.items() if value]:
            headers.add("baggage", ",".join(members), combine=True)
        # An app that traces its HTTP calls must not get spans for these.
        token = context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True, context.Context()))
        try:
            response = self._pool.request(
                "POST",
                f"{self.url}?{urlencode(parameters, errors='replace')}" if parameters else self.url,
                body=b"".join(requests),
                headers=headers,
                retries=_ONE_RETRY,
                redirect=False,
                preload_content=False,
            )
            with response:
                answer = response.read(_MAX_ANSWER_BYTES)
        except urllib3.exceptions.MaxRetryError as error:
            raise GateError(str(error.reason)) from error
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise GateError(str(error)) from error
        except ValueError:
            # The message would quote the header, which is often a secret.
            raise GateError("a header cannot be sent as it is") from None
        finally:
            context.detach(token)
        if response.status == 401:
            has_credential = "Authorization" in self._headers
            raise Unauthorized(f"it answered 401 to {'the' if has_credential else 'a request without a'} token")
        if response.status in (400, 413):
            raise SpansRejected(f"it answered {response.status}")
        try:
            return Verdict.parse(response.status, json.loads(answer))
        except (ValueError, TypeError, RecursionError):
            raise GateError(f"it answered {response.status} without a verdict") from None
