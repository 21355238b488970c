import os
import subprocess
import sys
import venv

import pytest
from support import PATIENT

from examples.collector import ROOT

WITHOUT_PYDANTIC_AI = f"""
import importlib.resources, runguard
assert importlib.resources.files("runguard").joinpath("py.typed").is_file()
runguard.configure(timeout={PATIENT}, fail_closed=True)
with runguard.guard():
    runguard.check()
try:
    runguard.install()
except ImportError as error:
    print(error)
"""

WITH_PYDANTIC_AI = f"""
import runguard
from pydantic_ai import Agent, ModelResponse, ToolCallPart
from pydantic_ai.models.function import FunctionModel

def search() -> str:
    return "nothing"

runguard.install(timeout={PATIENT})
try:
    Agent(FunctionModel(lambda *_: ModelResponse([ToolCallPart("search")])), tools=[search]).run_sync("Go.")
except runguard.BreakerOpen as refusal:
    print(refusal.detector)
"""


@pytest.mark.wheel
def test_wheel_in_a_clean_environment(collector, tmp_path):
    def run(*command):
        environment = os.environ | {"RUNGUARD_ENDPOINT": collector.gate_url}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT / "clients/python")
    [wheel] = tmp_path.glob("otel_runguard-*.whl")
    venv.create(tmp_path / "clean", with_pip=True)
    python = tmp_path / "clean/bin/python"

    run(python, "-m", "pip", "install", wheel)
    assert "needs Pydantic AI" in run(python, "-I", "-c", WITHOUT_PYDANTIC_AI)
    run(python, "-m", "pip", "install", f"{wheel}[pydantic-ai]")
    assert run(python, "-I", "-c", WITH_PYDANTIC_AI) == "tool_storm\n"
