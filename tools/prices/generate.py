"""Writes the built-in price table and its golden file from the installed genai-prices."""

import argparse
import json
from datetime import UTC, date, datetime
from importlib.metadata import version
from pathlib import Path

from genai_prices.data import providers
from golden import MEDIA_TOKENS, OTHER_TOKENS, golden_rows
from table import Json, model_row, provider_row

COMMITTED_TABLE = Path(__file__).resolve().parents[2] / "internal" / "pricing" / "table.json"


def write(path: Path, document: Json) -> None:
    """Write JSON with one row to a line, so that a refresh reads well as a diff."""

    def compact(value: object) -> str:
        return json.dumps(value, separators=(",", ":"))

    def field(value: object) -> str:
        return "[\n" + ",\n".join(map(compact, value)) + "\n]" if isinstance(value, list) else compact(value)

    fields = ",\n".join(f"{compact(key)}:{field(value)}" for key, value in document.items())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("{\n" + fields + "\n}\n", encoding="utf-8", newline="\n")


def table_date(source: str) -> date:
    """The package states no date, so a table bears the day on which its version was first taken in."""
    if COMMITTED_TABLE.exists():
        committed = json.loads(COMMITTED_TABLE.read_bytes())
        if committed["source"] == source:
            return date.fromisoformat(committed["date"])
    return datetime.now(UTC).date()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    args = parser.parse_args()

    source = f"genai-prices {version('genai-prices')}"
    day = table_date(source)
    write(
        args.directory / "table.json",
        {
            "source": source,
            "date": day.isoformat(),
            "providers": [provider_row(provider) for provider in providers],
            "models": [model_row(provider, model) for provider in providers for model in provider.models],
        },
    )
    write(
        args.directory / "testdata" / "golden.json",
        {"source": source, "tokens": OTHER_TOKENS, "media": MEDIA_TOKENS, "rows": golden_rows(providers, day)},
    )


if __name__ == "__main__":
    main()
