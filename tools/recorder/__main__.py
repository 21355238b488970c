"""Installs the latest release of each framework and refreshes its directory in testdata/recorded."""

import argparse
import functools
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from recorder.expected import read_rows, write_rows
from recorder.targets import TARGETS

RECORDER = Path(__file__).resolve().parent
ROOT = RECORDER.parent.parent
RECORDED = ROOT / "testdata" / "recorded"
ENVIRONMENTS = ROOT / "build" / "recorder"
UV = (sys.executable, "-m", "uv", "--quiet")
TIMEOUT_SECONDS = 600


@functools.cache
def install(requirements: str) -> Path:
    """Return the interpreter of an up-to-date virtual environment."""
    environment = ENVIRONMENTS / requirements
    python = environment / "bin" / "python"
    listing = RECORDER / "requirements" / f"{requirements}.txt"
    subprocess.run([*UV, "venv", "--allow-existing", "--python", sys.executable, environment], check=True)
    subprocess.run([*UV, "pip", "install", "--upgrade", "--exact", "--python", python, "-r", listing], check=True)
    return python


def record(name: str) -> None:
    target = TARGETS[name]
    python = install(target.requirements)
    with tempfile.TemporaryDirectory() as home:
        output = Path(home, name)
        output.mkdir()
        # Nothing is inherited, so no API key, exporter endpoint or vendor setting can reach the framework.
        environment = {"HOME": home, "PYTHONPATH": str(RECORDER.parent), "OTEL_SERVICE_NAME": name}
        subprocess.run(
            [python, "-m", "recorder.play", name, output, install("mcp-server")],
            env={**environment, **target.environment},
            cwd=home,
            timeout=TIMEOUT_SECONDS,
            check=True,
        )
        versions = subprocess.check_output([*UV, "pip", "freeze", "--python", python])
        (output / "versions.txt").write_bytes(versions)
        publish(name, output)


def publish(name: str, output: Path) -> None:
    """Replace a target's files and rows. A recording that fails never gets here, so the old one stays."""
    table = RECORDED / "expected.tsv"
    rows = read_rows(output / table.name)
    (output / table.name).unlink()
    if table.exists():
        rows += [row for row in read_rows(table) if not row.file.startswith(f"{name}/")]
    shutil.rmtree(RECORDED / name, ignore_errors=True)
    shutil.copytree(output, RECORDED / name)
    write_rows(table, rows)


def main() -> int:
    parser = argparse.ArgumentParser(prog="recorder", description=__doc__)
    parser.add_argument("framework", nargs="?", choices=TARGETS, help="default: all")
    chosen = parser.parse_args().framework
    failed = False
    for name in [chosen] if chosen else TARGETS:
        try:
            record(name)
            print(f"{name}: recorded", flush=True)
        except subprocess.SubprocessError as error:
            print(f"{name}: not recorded: {error}", file=sys.stderr)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
