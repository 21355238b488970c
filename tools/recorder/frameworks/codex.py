"""Codex CLI with its own span export."""

import os
import subprocess
import tempfile
from pathlib import Path

from recorder.model import MODEL
from recorder.receiver import receive
from recorder.stage import INSTALLED, Stage

_CONFIG = """
model = "{model}"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = {{ apps = false, plugins = false, remote_plugin = false, api_key_model_discovery = false }}
model_providers.scripted = {{ name = "openai", base_url = "{base_url}", wire_api = "responses" }}
otel.metrics_exporter = "none"
otel.trace_exporter.otlp-http = {{ endpoint = "{endpoint}/v1/traces", protocol = "binary" }}
"""


def instrument() -> None:
    """Its config does it."""


async def converse(stage: Stage) -> None:
    (prompt,) = stage.scenario.prompts
    with receive() as endpoint, tempfile.TemporaryDirectory() as home:
        Path(home, "config.toml").write_text(_CONFIG.format(model=MODEL, base_url=stage.base_url, endpoint=endpoint))
        subprocess.run(
            [INSTALLED / "node_modules/.bin/codex", "exec", "--skip-git-repo-check", prompt],
            # Any request to its vendor goes no further than the receiver, which is no proxy.
            env={"HOME": home, "CODEX_HOME": home, "PATH": os.environ["PATH"], "HTTPS_PROXY": endpoint},
            cwd=home,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            check=True,
        )
