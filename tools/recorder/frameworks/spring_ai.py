"""Spring AI on Spring Boot's OpenTelemetry starter. It needs Java and Maven."""

import shutil
import subprocess
from pathlib import Path

from recorder.model import MODEL
from recorder.receiver import receive
from recorder.stage import API_KEY, INSTALLED, Stage

_PROJECT = INSTALLED / "project"


def instrument() -> None:
    shutil.copytree(Path(__file__).with_name("spring-ai"), _PROJECT, dirs_exist_ok=True)
    subprocess.run(["mvn", "--quiet", "--batch-mode", "package"], cwd=_PROJECT, check=True)


async def converse(stage: Stage) -> None:
    (prompt,) = stage.scenario.prompts
    with receive() as endpoint:
        settings = {
            "spring.ai.openai.base-url": stage.base_url,
            "spring.ai.openai.api-key": API_KEY,
            "spring.ai.openai.chat.model": MODEL,
            "spring.ai.tools.observations.include-content": "true",
            "management.tracing.sampling.probability": "1",
            "management.opentelemetry.tracing.export.otlp.endpoint": f"{endpoint}/v1/traces",
            "management.otlp.metrics.export.enabled": "false",
        }
        options = [f"-D{name}={value}" for name, value in settings.items()]
        program = ["-jar", str(_PROJECT / "target/stocktaker-1.jar"), stage.session_id, prompt]
        subprocess.run(["java", *options, *program], stdout=subprocess.DEVNULL, check=True)
