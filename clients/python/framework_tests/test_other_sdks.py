"""Model libraries that `sdks=True` does not cover, and those that it reaches in a roundabout way."""

import base64
import json
import os
import struct
import subprocess
import sys
import zlib

import anthropic
import pytest
import runguard
from pydantic_ai import Agent
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.providers.google import GoogleProvider

from examples.stacks import wire
from examples.stacks.model import Handler, Model, healthy

ISOLATED = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "scripted",
    "AWS_SECRET_ACCESS_KEY": "scripted",
    "AWS_DEFAULT_REGION": "us-east-1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}
GEMINI = {
    "candidates": [{"content": {"role": "model", "parts": [{"text": "Hello."}]}, "finishReason": "STOP"}],
    "usageMetadata": {"promptTokenCount": 100_000, "candidatesTokenCount": 0},
}
BOTO = "import boto3, sys; client = lambda name: boto3.client(name, endpoint_url=url)"


@pytest.fixture
def model(monkeypatch):
    for name, value in ISOLATED.items():
        monkeypatch.setenv(name, value)
    with Model(healthy) as running:
        yield running


def log_of(collector, model, before, calls):
    """What a program says that runs `before`, installs the client, and then runs `calls` twice."""
    install = f"import runguard; runguard.install(sdks=True, endpoint='{collector.gate_url}', timeout=30)"
    source = "\n".join([f"url = '{model.url}'", before, install, calls, calls])
    environment = os.environ | model.environment
    done = subprocess.run([sys.executable, "-c", source], env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return [line for line in done.stderr.splitlines() if "RunGuard" in line]


def test_google_genai_that_is_loaded_late_is_named(collector, model):
    model.always(GEMINI)
    calls = """from google import genai
with genai.Client(api_key="scripted", http_options={"base_url": url}) as client:
    client.models.generate_content(model="gemini-2.5-flash", contents="Hi.")"""
    [line] = log_of(collector, model, "", calls)
    assert "google.genai are neither counted nor stopped" in line


def test_litellm_is_named(collector, model):
    calls = "litellm.completion('anthropic/claude-sonnet-4-5', [{'role': 'user', 'content': 'Hi.'}], api_base=url)"
    [line] = log_of(collector, model, "import litellm", calls)
    assert "litellm's calls, except" in line


def test_boto3_is_named_only_for_bedrock(collector, model):
    model.always({})
    calls = """client("dynamodb").list_tables()
print("RunGuard has said nothing yet", file=sys.stderr)
bedrock.converse(modelId="nova")"""
    first, line, _ = log_of(collector, model, f"{BOTO}; bedrock = client('bedrock-runtime')", calls)
    assert "nothing yet" in first
    assert "Bedrock with boto3" in line


def test_pydantic_ai_on_google_marks_its_calls(collector, model, session_id):
    model.always(GEMINI)
    provider = GoogleProvider(api_key="scripted", base_url=model.url)
    gemini = GoogleModel("gemini-2.5-flash", provider=provider, settings={"extra_headers": {"Own": "1"}})
    Agent(gemini).run_sync("Hi.", conversation_id=session_id)
    assert [(sent["Own"], sent["X-RunGuard-Guarded"]) for sent in model.headers] == [("1", "1")]
    assert collector.session(session_id)["cost_usd"] == pytest.approx(0.03)


def frame(event):
    """One message of AWS's event stream encoding."""
    names = {b":message-type": b"event", b":event-type": b"chunk"}
    headers = b"".join(
        bytes([len(name)]) + name + struct.pack(">BH", 7, len(text)) + text for name, text in names.items()
    )
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    message = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message += struct.pack(">I", zlib.crc32(message)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


def test_anthropics_stream_from_bedrock_is_charged(collector, model, session_id):
    class Bedrock(Handler):
        def answer(self, request):
            reply = wire.Reply("claude-sonnet-4-20250514", "Hello.", input_tokens=100_000, output_tokens=1000)
            self.send(200, "application/vnd.amazon.eventstream", *map(frame, wire.messages_events(reply, request)))

    model.RequestHandlerClass = Bedrock
    request = {"model": "anthropic.claude-sonnet-4-20250514-v1:0", "messages": [{"role": "user", "content": "Hi."}]}
    client = anthropic.AnthropicBedrock(base_url=model.url)
    with runguard.session(session_id), client.messages.stream(**request, max_tokens=10) as stream:
        assert stream.get_final_text() == "Hello."
    assert collector.session(session_id)["cost_usd"] == pytest.approx(0.315)
