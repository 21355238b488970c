"""Installs the latest release of a framework or program under build/recorder."""

import functools
import json
import subprocess
import sys
from pathlib import Path

RECORDER = Path(__file__).resolve().parent
ROOT = RECORDER.parent.parent
ENVIRONMENTS = ROOT / "build" / "recorder"
UV = (sys.executable, "-m", "uv", "--quiet")

# By the requirements that they go with.
_NPM_PACKAGES = {
    "claude-code": {"@anthropic-ai/claude-code": "latest"},
    "claude-code-old": {"@anthropic-ai/claude-code": "2.1.330"},
    "codex": {"@openai/codex": "latest"},
    "genkit": {
        "genkit": "latest",
        "@genkit-ai/compat-oai": "latest",
        "@opentelemetry/exporter-trace-otlp-proto": "0.52",
    },
}


@functools.cache
def install(requirements: str) -> Path:
    """Return the interpreter of an up-to-date virtual environment."""
    environment = ENVIRONMENTS / requirements
    python = environment / "bin" / "python"
    listing = RECORDER / "requirements" / f"{requirements}.txt"
    subprocess.run([*UV, "venv", "--allow-existing", "--python", sys.executable, environment], check=True)
    subprocess.run([*UV, "pip", "install", "--upgrade", "--exact", "--python", python, "-r", listing], check=True)
    if packages := [f"{name}@{version}" for name, version in _NPM_PACKAGES.get(requirements, {}).items()]:
        quietly = ("--silent", "--ignore-scripts", "--no-audit", "--no-fund")
        subprocess.run(["npm", "install", *quietly, "--prefix", environment, *packages], check=True)
    return python


def versions(requirements: str) -> str:
    environment = ENVIRONMENTS / requirements
    listing = subprocess.check_output([*UV, "pip", "freeze", "--python", environment / "bin" / "python"], text=True)
    for package in _NPM_PACKAGES.get(requirements, {}):
        manifest = json.loads((environment / "node_modules" / package / "package.json").read_text())
        listing = f"{package}@{manifest['version']}\n{listing}"
    return listing


if __name__ == "__main__":
    for name in sys.argv[1:]:
        install(name)
