"""Installs the latest release of each framework and refreshes its directories in testdata."""

import argparse
import gzip
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from recorder.expected import Row, read_rows, write_rows
from recorder.install import ROOT, install, versions
from recorder.targets import FOLDERS

TIMEOUT_SECONDS = 900
# A long run repeats its history in every call, and Codex makes a thousand spans of a short one.
COMPRESSED_FOLDERS = ("runs", "bills")


def record(folder: str, name: str) -> None:
    target = FOLDERS[folder][name]
    python = install(target.requirements)
    with tempfile.TemporaryDirectory() as home:
        output = Path(home, name)
        output.mkdir()
        # Nothing else is inherited, so no API key, exporter endpoint or vendor setting can reach the framework.
        environment = {
            "HOME": home,
            "TMPDIR": home,
            "PATH": os.environ["PATH"],
            "PYTHONPATH": str(ROOT / "tools"),
            "OTEL_SERVICE_NAME": name,
        }
        subprocess.run(
            [python, "-m", "recorder.play", folder, name, output, install("mcp-server")],
            env={**environment, **target.environment},
            cwd=home,
            stdin=subprocess.DEVNULL,
            timeout=TIMEOUT_SECONDS,
            check=True,
        )
        (output / "versions.txt").write_text(versions(target.requirements))
        publish(ROOT / "testdata" / folder, output)


def publish(folder: Path, output: Path) -> None:
    """Replace a target's files and rows. A recording that fails never gets here, so the old one stays."""
    table = folder / "expected.tsv"
    rows = read_rows(output / table.name)
    (output / table.name).unlink()
    if folder.name in COMPRESSED_FOLDERS:
        rows = [compress(output.parent, row) for row in rows]
    if table.exists():
        rows += [row for row in read_rows(table) if not row.file.startswith(f"{output.name}/")]
    shutil.rmtree(folder / output.name, ignore_errors=True)
    shutil.copytree(output, folder / output.name)
    write_rows(table, rows)


def compress(directory: Path, row: Row) -> Row:
    plain = directory / row.file
    row = row._replace(file=f"{row.file}.gz")
    (directory / row.file).write_bytes(gzip.compress(plain.read_bytes(), mtime=0))
    plain.unlink()
    return row


def main() -> int:
    everything = [f"{folder}/{name}" for folder, targets in FOLDERS.items() for name in targets]
    parser = argparse.ArgumentParser(prog="recorder", description=__doc__)
    parser.add_argument("only", nargs="*", help="a framework, a folder or both, as strands, runs or runs/strands")
    only = set(parser.parse_args().only)
    names = {path: {path, *path.split("/")} for path in everything}
    if unknown := only.difference(*names.values()):
        parser.error(f"{', '.join(sorted(unknown))} is not among {', '.join(everything)}")
    failed = False
    for path in everything:
        if only and not only & names[path]:
            continue
        try:
            record(*path.split("/"))
            print(f"{path}: recorded", flush=True)
        except subprocess.SubprocessError as error:
            print(f"{path}: not recorded: {error}", file=sys.stderr)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
