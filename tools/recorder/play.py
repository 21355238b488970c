"""Plays one target's scenarios. Runs inside that target's virtual environment."""

import argparse
import asyncio
import importlib
import os
import uuid
from pathlib import Path
from types import ModuleType

from recorder.expected import Row, write_rows
from recorder.exporter import OUTPUT_VARIABLE
from recorder.model import ScriptedModel
from recorder.model_server import serve
from recorder.script import Scenario
from recorder.stage import Stage, StdioCommand
from recorder.targets import FOLDERS


def mcp_command(python: str, recording: Path) -> StdioCommand:
    environment = {
        "PYTHONPATH": os.environ["PYTHONPATH"],
        OUTPUT_VARIABLE: str(recording),
        "OTEL_SERVICE_NAME": "warehouse-mcp",
        # Only requests that carry a trace context belong in the recording.
        "OTEL_TRACES_SAMPLER": "parentbased_always_off",
    }
    return StdioCommand(command=python, args=["-m", "recorder.mcp_server"], env=environment)


async def play(framework: ModuleType, target: str, name: str, scenario: Scenario, output: Path, mcp_python: str) -> Row:
    recording = output / f"{name}.jsonl"
    session_id = f"{target}-{name}-1"
    if target.startswith("claude-code"):  # it takes only a UUID
        session_id = str(uuid.uuid5(uuid.NAMESPACE_URL, session_id))
    if target == "codex":  # it makes up its own
        session_id = "-"
    os.environ[OUTPUT_VARIABLE] = str(recording)
    model = ScriptedModel(scenario)
    with serve(model) as base_url:
        await framework.converse(Stage(scenario, session_id, base_url, mcp_command(mcp_python, recording)))
    if model.unplayed and not (scenario.tool_raises and len(model.usages) == len(scenario.prompts)):
        raise RuntimeError(f"{target}/{name} stopped before these replies: {sorted(model.unplayed)}")
    if scenario.verdict.evidence not in recording.read_text():
        raise RuntimeError(f"{target}/{name} has no span that says {scenario.verdict.evidence!r}")
    return Row(
        file=f"{target}/{recording.name}",
        session_id=session_id,
        detectors=scenario.verdict.detector,
        patterns=scenario.verdict.patterns,
        input_tokens=str(sum(usage.input for usage in model.usages)),
        output_tokens=str(sum(usage.output for usage in model.usages)),
        model_calls=str(len(model.usages)),
        tool_calls=str(model.tool_calls),
        cost_usd=f"{model.bill_usd:.6f}",
    )


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", choices=FOLDERS)
    parser.add_argument("target")
    parser.add_argument("output", type=Path)
    parser.add_argument("mcp_python")
    args = parser.parse_args()
    target = FOLDERS[args.folder][args.target]
    framework = importlib.import_module(f"recorder.frameworks.{target.module}")
    framework.instrument()
    scripts = importlib.import_module(f"recorder.{target.scripts}")
    rows = [
        await play(framework, args.target, name, getattr(scripts, name)(), args.output, args.mcp_python)
        for name in target.scenarios
    ]
    write_rows(args.output / "expected.tsv", rows)


if __name__ == "__main__":
    asyncio.run(main())
