"""The LiteLLM proxy with its default OpenTelemetry callback, behind an application that is not traced."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from openai import OpenAI

from recorder import chat_loop
from recorder.model import MODEL
from recorder.programs import LITELLM_KEY, litellm_proxy
from recorder.receiver import receive
from recorder.stage import API_KEY, INSTALLED, Stage


def instrument() -> None:
    """The proxy's config does it."""


@contextmanager
def client(stage: Stage, session_header: str, **settings: object) -> Iterator[OpenAI]:
    upstream = {"model": f"openai/{MODEL}", "api_base": stage.base_url, "api_key": API_KEY}
    config = {
        "model_list": [{"model_name": MODEL, "litellm_params": upstream}],
        "litellm_settings": {"callbacks": ["otel"], **settings},
    }
    with receive() as endpoint:
        export = {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_BSP_SCHEDULE_DELAY": "200"}
        with litellm_proxy(json.dumps(config), export, INSTALLED) as base_url:
            yield OpenAI(base_url=base_url, api_key=LITELLM_KEY, default_headers={session_header: stage.session_id})


async def converse(stage: Stage) -> None:
    with client(stage, "x-litellm-session-id") as proxy:
        chat_loop.converse(proxy, stage.scenario)
