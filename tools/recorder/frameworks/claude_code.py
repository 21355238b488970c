"""Claude Code with its own span export, content included."""

from recorder import programs
from recorder.receiver import receive
from recorder.stage import INSTALLED, Stage

_EXPORT = {
    "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
    "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA": "1",
    "OTEL_TRACES_EXPORTER": "otlp",
    "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
    "OTEL_LOG_TOOL_DETAILS": "1",
    "OTEL_LOG_TOOL_CONTENT": "1",
    "OTEL_LOG_USER_PROMPTS": "1",
}


def instrument() -> None:
    """Its settings do it."""


async def converse(stage: Stage) -> None:
    (prompt,) = stage.scenario.prompts
    with receive() as endpoint:
        settings = {"env": {**_EXPORT, "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint}}
        programs.claude_code(stage.base_url, prompt, stage.session_id, settings, INSTALLED)
