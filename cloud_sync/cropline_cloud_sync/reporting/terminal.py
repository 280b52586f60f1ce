"""Reports and lists in a terminal."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from cropline_cloud_sync.reporting import wording as w
from cropline_cloud_sync.reporting.selection import Json

PIPED_WIDTH = 200


def print_report(report: Json) -> None:
    _print(w.title(report), "bold")
    for name, value in w.facts(report, None).items():
        if value:
            _print(f"{name}: {value}")
    _print(
        "{items:,} items: {packed:,} packed, {rejected:,} rejected, {uninspected:,} uninspected. "
        "Pack-out: {}.".format(w.percent(report["pack_out"]), **report)
    )
    if report["availability"] is not None:
        running, down = w.duration(report["running_s"]), w.duration(report["down_s"])
        _print(f"Running for {running} ({w.percent(report['availability'])}), down for {down}.")
    for note in report["notes"]:
        _print(note, "yellow")
    sizes = [each["size"] for each in w.size_columns(report)]
    _table(
        ["Grade"],
        [*(size or "No size" for size in sizes), "Items", "Share"],
        (
            [row["grade"], *(w.number(w.items_by_size(row).get(s)) for s in sizes), *_counts(row)]
            for row in report["grades"]
        ),
    )
    for heading, rows in ("Graded by", w.by_rule(report)), ("Rejected for", report["rejects"]):
        lines = ([row["text"], row["grade"], *_counts(row)] for row in rows)
        _table([heading, "Grade"], ["Items", "Share"], lines)
    lines = ([row["text"], *_counts(row)] for row in report["uninspected_reasons"])
    _table(["Uninspected"], ["Items", "Share"], lines)
    lines = (
        [row["text"], w.duration(row["seconds"]), w.percent(row["share"])]
        for row in report["downtime"]
    )
    _table(["Downtime"], ["Time", "Share"], lines)


def print_lists(lists: dict[str, list[Json]]) -> None:
    entries = [entry for each in lists.values() for entry in each]
    if not entries:
        _print("There are no records of a lot or a shift.")
    elif entries[0]["simulated"]:
        _print("These records are simulated.", "yellow")
    for kinds, each in lists.items():
        rows = (
            [
                *(e["name"], e["station"] or "several", w.span(e, None, with_zone=False)),
                *(w.number(e["items"]), w.percent(e["pack_out"])),
            ]
            for e in each
        )
        _table([kinds.removesuffix("s").title(), "Line", "Time"], ["Items", "Pack-out"], rows)


def _counts(row: Json) -> list[str]:
    return [w.number(row["items"]), w.percent(row["share"])]


def _table(words: list[str], numbers: list[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(
        *(Column(_plain(name), overflow="fold") for name in words),
        *(Column(_plain(name), justify="right", overflow="fold") for name in numbers),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
    )
    for row in rows:
        table.add_row(*map(_plain, row))
    if table.row_count:
        _console().print("", table)


def _print(text: str, style: str | None = None) -> None:
    _console().print(_plain(text), style=style, soft_wrap=True)


def _console() -> Console:
    console = Console()
    return console if console.is_terminal else Console(width=PIPED_WIDTH)


def _plain(text: str) -> Text:
    """A name is neither markup nor an escape sequence."""
    return Text("".join(each if each.isprintable() else " " for each in text))
