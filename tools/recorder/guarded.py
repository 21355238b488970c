"""Runs Claude Code or the LiteLLM proxy with its config from deploy/. As a program, it is a row of make demo-stacks."""

import json
import os
import sys
from contextlib import AbstractContextManager
from typing import Any

from openai import BadRequestError, OpenAI

from recorder import chat_loop, programs
from recorder.install import ROOT
from recorder.script import AgentSpec, in_order

PROMPT = "Can a gift card be refunded?"


def shipped(path: str, gate_url: str, otlp_url: str) -> str:
    text = (ROOT / "deploy" / path).read_text()
    return text.replace("http://localhost:4390", gate_url).replace("http://localhost:4318", otlp_url)


def claude_code_settings(gate_url: str, otlp_url: str) -> dict[str, Any]:
    settings: dict[str, Any] = json.loads(shipped("claude-code/settings.json", gate_url, otlp_url))
    return settings


def litellm_proxy(model_url: str, gate_url: str, otlp_url: str, **environment: str) -> AbstractContextManager[str]:
    providers = {
        "OPENAI_BASE_URL": f"{model_url}/v1",
        "OPENAI_API_KEY": "unused",
        "ANTHROPIC_BASE_URL": model_url,
        "ANTHROPIC_API_KEY": "unused",
    }
    return programs.litellm_proxy(shipped("litellm/config.yaml", gate_url, otlp_url), providers | environment)


def search(query: str) -> str:
    return f"No pages match '{query}'."


def ask_through(proxy_url: str, headers: dict[str, str]) -> str:
    """Run an agent that is not traced. Return the refusal, or nothing if it finished."""
    client = OpenAI(base_url=proxy_url, api_key=programs.LITELLM_KEY, default_headers=headers)
    try:
        chat_loop.converse(client, in_order(AgentSpec("support", [search]), [PROMPT], []))
    except BadRequestError as refusal:
        if "runguard_breaker_open" not in str(refusal):
            raise
        return str(refusal)
    return ""


def main() -> None:
    model_url, session_id = os.environ["MODEL_URL"], os.environ["SESSION_ID"]
    collector = os.environ["RUNGUARD_ENDPOINT"], os.environ["OTLP_ENDPOINT"]
    if sys.argv[1] == "claude-code":
        account = programs.claude_code(model_url, PROMPT, session_id, claude_code_settings(*collector))
        print({"hook_stopped": "stopped", "completed": "finished"}[account["terminal_reason"]])
    else:
        with litellm_proxy(model_url, *collector) as proxy_url:
            refusal = ask_through(proxy_url, {"x-litellm-session-id": session_id})
        print("stopped" if refusal else "finished")


if __name__ == "__main__":
    main()
