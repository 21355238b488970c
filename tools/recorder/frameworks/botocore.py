"""boto3's Bedrock client under OpenTelemetry's own instrumentation."""

import os

import boto3
from opentelemetry.instrumentation.botocore import BotocoreInstrumentor

from recorder.exporter import install_tracer_provider
from recorder.stage import API_KEY, Stage

_MODEL = "global.anthropic.claude-sonnet-4-5-20250929-v1:0"


def instrument() -> None:
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    install_tracer_provider()
    BotocoreInstrumentor().instrument()


async def converse(stage: Stage) -> None:
    keys = {"aws_access_key_id": API_KEY, "aws_secret_access_key": API_KEY}
    client = boto3.client("bedrock-runtime", region_name="us-east-1", endpoint_url=stage.base_url, **keys)
    for prompt in stage.scenario.prompts:
        with stage.request_span():
            client.converse(modelId=_MODEL, messages=[{"role": "user", "content": [{"text": prompt}]}])
