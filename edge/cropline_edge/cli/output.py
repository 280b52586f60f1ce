"""What all subcommands share: results on standard output, everything else on standard error."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

JsonFlag = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]


def print_json(value: object) -> None:
    print(json.dumps(value, allow_nan=False), flush=True)


def print_rows(rows: dict[str, str]) -> None:
    width = max(map(len, rows))
    for name, value in rows.items():
        print(f"{name:{width}}  {value}")


def ground_sentence(totals: dict[str, Any]) -> str:
    saving = "" if totals["saving"] is None else ", {saving:.0%} less than blanket spraying"
    return (
        "Covered {covered_m2:.1f} m²: {sprayed_m2:.1f} sprayed, {uninspected_m2:.1f} uninspected. "
        "Used {litres:.2f} litres" + saving + "."
    ).format(**totals)


def shown(path: Path) -> str:
    """The path as given, with any bytes that are not UTF-8 spelt out."""
    return bytes(path).decode(errors="backslashreplace")
