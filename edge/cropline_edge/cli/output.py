"""What all subcommands share: results on standard output, everything else on standard error."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cropline_models.progress import Progress, quiet

if TYPE_CHECKING:
    from cropline_models.info import ModelInfo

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


def with_views(item: str, views: int) -> str:
    """Say so where a folder was taken for one item, as users may expect many."""
    return f"{item}, as {views} views of one item" if views > 1 else item


def shown(path: Path) -> str:
    """The path as given, with any bytes that are not UTF-8 spelt out."""
    return bytes(path).decode(errors="backslashreplace")


def print_trained(
    info: "ModelInfo", output: Path, as_json: bool, more: dict[str, Any] | None = None
) -> None:
    from cropline_models.training.saving import report_path
    from cropline_models.training.summary import summarise

    files = {"model": shown(output), "report": shown(report_path(output))}
    if as_json:
        described = info.model_dump(include={"classes", "good", "method", "backbone"})
        described["notes"] = info.notes
        print_json(
            files | described | asdict(info.rule) | info.validation.model_dump() | (more or {})
        )
    else:
        named = {name.capitalize(): path for name, path in files.items()}
        print_rows(summarise(info) | (more or {}) | named)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar for each stage on standard error, when that is a terminal."""
    if not sys.stderr.isatty():
        yield quiet
        return
    import rich.console
    import rich.progress

    tasks: dict[str, rich.progress.TaskID] = {}

    def show(stage: str, done: int, total: int) -> None:
        if stage not in tasks:
            tasks[stage] = bars.add_task(stage)
        bars.update(tasks[stage], completed=done, total=total)

    with rich.progress.Progress(console=rich.console.Console(stderr=True)) as bars:
        yield show
