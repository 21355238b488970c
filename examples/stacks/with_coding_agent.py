"""Runs Codex or Gemini CLI in an empty home, with their telemetry, updates and plugins off."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from examples.stacks.task import QUESTION

PROGRAMS = Path(__file__).parent / "node" / "node_modules" / ".bin"
PASSED_ON = ("PATH", "HTTPS_PROXY", "NO_PROXY", "OPENAI_API_KEY", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL")

CODEX_CONFIG = """
model = "gpt-4o"
model_provider = "runguard"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features.apps = false
features.plugins = false
features.remote_plugin = false
features.daemon_auto_start = false
features.daemon_updates = false

[model_providers.runguard]
name = "RunGuard"
base_url = "{base_url}"
env_key = "OPENAI_API_KEY"
"""

GEMINI_SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
}


def run(program: str, home: Path) -> subprocess.CompletedProcess[str]:
    settings, project = home / f".{program}", home / "project"
    settings.mkdir()
    project.mkdir()
    if program == "codex":
        (settings / "config.toml").write_text(CODEX_CONFIG.format(base_url=os.environ["OPENAI_BASE_URL"]))
        arguments = ["exec", "--skip-git-repo-check", QUESTION]
    else:
        (settings / "settings.json").write_text(json.dumps(GEMINI_SETTINGS))
        arguments = ["--model", "gemini-3.1-pro-preview", "--prompt", QUESTION]
    environment = {name: os.environ[name] for name in PASSED_ON} | {"HOME": str(home)}
    command = [str(PROGRAMS / program), *arguments]
    return subprocess.run(
        command, cwd=project, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


if __name__ == "__main__":
    # Codex does not set up its sandbox in the system's temporary directory.
    with tempfile.TemporaryDirectory(dir=Path("build").absolute()) as folder:
        done = run(sys.argv[1], Path(folder))
    print(done.stdout)
    stopped = "runguard_breaker_open" in done.stdout
    if not stopped:
        done.check_returncode()
    print("stopped" if stopped else "finished")
