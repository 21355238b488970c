"""Reads what a call cost from Pydantic AI's result, where no span of its own tells that."""

from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from runguard._sdks.api import Reply


def read_result(result: Any) -> Reply:
    url = urlsplit(getattr(result, "provider_url", None) or "")
    billing = {
        **result.usage.opentelemetry_attributes(),
        "gen_ai.provider.name": result.provider_name,
        "server.address": url.hostname,
        "server.port": url.port,
    }
    # As on Pydantic AI's own spans. It raises for a model that it has no price for.
    with suppress(Exception):
        billing["operation.cost"] = float(result.cost().total_price)
    return Reply(result.provider_response_id, result.model_name, billing=billing)
