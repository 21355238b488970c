"""Runs Claude Code and the LiteLLM proxy from build/recorder, in a clean environment and with their telemetry off."""

import json
import os
import secrets
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from recorder.install import ENVIRONMENTS
from recorder.model import CLAUDE

_CLAUDE_CODE = "node_modules/@anthropic-ai/claude-code/cli-wrapper.cjs"
_TIMEOUT_SECONDS = 300
_LOGGING_SECONDS = 3  # LiteLLM makes a call's spans after it has answered

# The proxy does not start without one.
LITELLM_KEY = f"sk-{secrets.token_hex(24)}"


def claude_code(
    base_url: str,
    prompt: str,
    session_id: str,
    settings: Mapping[str, Any],
    installed: Path = ENVIRONMENTS / "claude-code",
) -> dict[str, Any]:
    """Run one prompt in an empty project, and return Claude Code's account of it. The session id is a UUID."""
    with tempfile.TemporaryDirectory() as home:
        project = Path(home, "project")
        project.mkdir()
        settings_file = Path(home, "settings.json")
        settings_file.write_text(json.dumps(settings))
        options = [
            "--settings",
            str(settings_file),
            "--model",
            CLAUDE,
            "--session-id",
            session_id,
            "--output-format",
            "json",
        ]
        done = subprocess.run(
            [
                "node",
                installed / _CLAUDE_CODE,
                "--print",
                prompt,
                *options,
                "--allowedTools",
                "Bash",
                "Write",
                "Edit",
                "Read",
            ],
            env={
                "HOME": home,
                "PATH": os.environ["PATH"],
                "ANTHROPIC_BASE_URL": base_url.removesuffix("/v1"),
                "ANTHROPIC_API_KEY": "unused",
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            },
            cwd=project,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            timeout=_TIMEOUT_SECONDS,
        )
    account: dict[str, Any] = json.loads(done.stdout)
    return account


@contextmanager
def litellm_proxy(
    config: str, environment: Mapping[str, str], installed: Path = ENVIRONMENTS / "litellm"
) -> Iterator[str]:
    """Yield the base URL of a proxy with this YAML. It has exported its spans by the time that it has stopped."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as home:
        Path(home, "config.yaml").write_text(config)
        with subprocess.Popen(
            [
                installed / "bin/litellm",
                "--config",
                "config.yaml",
                "--host",
                "127.0.0.1",
                "--port",
                str(port),
                "--telemetry",
                "False",
            ],
            env={
                "HOME": home,
                "LITELLM_LOCAL_MODEL_COST_MAP": "True",
                "LITELLM_MASTER_KEY": LITELLM_KEY,
                **environment,
            },
            cwd=home,
            stdout=subprocess.DEVNULL,
        ) as proxy:
            try:
                _await_port(proxy, port)
                yield f"http://127.0.0.1:{port}/v1"
                time.sleep(_LOGGING_SECONDS)
            finally:
                proxy.terminate()


def _await_port(process: subprocess.Popen[bytes], port: int) -> None:
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.2)
    raise RuntimeError(f"{process.args!r} did not start listening")
