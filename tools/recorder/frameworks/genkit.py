"""Genkit for JavaScript, whose program is genkit.cjs."""

import os
import subprocess
from pathlib import Path

from recorder.model import MODEL
from recorder.receiver import receive
from recorder.stage import INSTALLED, Stage


def instrument() -> None:
    """The program does it."""


async def converse(stage: Stage) -> None:
    (prompt,) = stage.scenario.prompts
    with receive() as endpoint:
        subprocess.run(
            ["node", Path(__file__).with_suffix(".cjs"), stage.base_url, MODEL, stage.session_id, prompt],
            env={**os.environ, "NODE_PATH": str(INSTALLED / "node_modules"), "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint},
            check=True,
        )
