"""`report`."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cropline_edge.cli.output import JsonFlag, print_json, progress_bars
from cropline_edge.cli.station_commands import open_journal
from cropline_models.errors import InputError
from cropline_models.files import check_writable, write_atomically

if TYPE_CHECKING:
    from cropline_cloud_sync.reporting.selection import Source
    from cropline_models.model import Model

SERVER_MARK = "signing-key.pem"
# How the files that this command writes begin. It replaces no others.
START_BY_SUFFIX = {
    ".html": (b"<!doctype html><!-- cropline report -->",),
    ".csv": (b'\xef\xbb\xbf"section","grade",', b'\xef\xbb\xbf"kind","name",'),
}

app = typer.Typer()


@app.command()
def report(
    path: Annotated[
        Path, typer.Argument(help="A station's config or data folder, or the server's folder.")
    ],
    lot: Annotated[str | None, typer.Option(metavar="NAME", help="Only this lot.")] = None,
    shift: Annotated[
        str | None, typer.Option(metavar="NAME", help="Alone, the latest shift of this name.")
    ] = None,
    start: Annotated[
        str | None,
        typer.Option("--from", metavar="TIME", help="2026-03-14, 2026-03-14T06:00, 06:00, today."),
    ] = None,
    end: Annotated[
        str | None, typer.Option("--to", metavar="TIME", help="A day alone includes that day.")
    ] = None,
    station: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this one of a server's lines.")
    ] = None,
    simulated: Annotated[
        bool, typer.Option("--simulated", help="Use simulated records, not real ones.")
    ] = False,
    as_list: Annotated[bool, typer.Option("--list", help="List the lots and shifts.")] = False,
    outputs: Annotated[
        list[Path] | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="A .html page or a .csv. May be repeated."
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Give the pack-out, rejects and downtime of a lot, a shift or a span of time."""
    from cropline_cloud_sync.reporting import sheet, terminal
    from cropline_cloud_sync.reporting.listing import both_lists
    from cropline_cloud_sync.reporting.report import make_report, require_records
    from cropline_cloud_sync.reporting.selection import Selection, between, tidy_name

    lot, shift = (name and tidy_name(name) for name in (lot, shift))
    for option, name in ("--lot", lot), ("--shift", shift), ("--station", station):
        if name is not None and not (name and name == name.encode(errors="replace").decode()):
            raise InputError(f"{option} is empty, or no text. Give a name, or leave it out.")
    for output in outputs or ():
        _check_output(output, as_list)
    selection = Selection(lot, shift, station, simulated or None, *between(start, end, None))
    with _opened(path) as source:
        require_records(source, selection)
        found = (both_lists if as_list else make_report)(source, selection)
        for output in outputs or ():
            if output.suffix.lower() == ".csv":
                text = (sheet.list_csv if as_list else sheet.report_csv)(found, None)
            else:
                from cropline_cloud_sync.reporting.page import report_page

                text = report_page(found, source, None)
            write_atomically(output, text.encode())
    if as_json:
        print_json(found)
        return
    (terminal.print_lists if as_list else terminal.print_report)(found)
    if outputs:
        print(f"\nWrote {' and '.join(map(str, outputs))}.")


def _check_output(output: Path, as_list: bool) -> None:
    suffixes = [".csv"] if as_list else list(START_BY_SUFFIX)
    if (suffix := output.suffix.lower()) not in suffixes:
        raise InputError(f"can't write {output}. End its name in {' or '.join(suffixes)}.")
    check_writable(output, suffix)
    if output.exists():
        with output.open("rb") as file:
            start = file.read(100)
        if start and not start.startswith(START_BY_SUFFIX[suffix]):
            raise InputError(f"{output} exists, and is no report. Choose another name.")


@contextmanager
def _opened(path: Path) -> "Iterator[Source]":
    if (path / SERVER_MARK).exists():
        from cropline_cloud_sync.server.home import existing_home
        from cropline_cloud_sync.server.report_source import ServerSource

        with existing_home(path) as home, home.engine.connect() as db:
            yield ServerSource(db, home.storage)
        return
    from cropline_edge.journal.report_source import JournalSource

    @cache
    def model_for(sha256: str) -> "Model | None":
        from cropline_edge.fleet.past_models import past_model

        return past_model(sha256, journal.data_dir, None if path.is_dir() else path)

    with closing(open_journal(path)) as journal:
        try:
            if waiting := journal.unsummed_count():
                with progress_bars() as progress:
                    done = 0
                    while count := journal.sum_up():
                        progress("Summing records", done := done + count, waiting)
            yield JournalSource(journal, model_for)
        except sqlite3.Error as error:
            raise InputError(
                f"can't read the journal in {journal.data_dir}: {error}. Check the disk."
            ) from None
