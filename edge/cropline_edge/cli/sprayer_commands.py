"""`flush` and `map`."""

import json
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from cropline_edge.cli.output import JsonFlag, ground_sentence, print_json
from cropline_edge.cli.station_commands import ConfigFile, JournalPath, open_journal
from cropline_models.errors import InputError

app = typer.Typer()


@app.command()
def flush(
    path: ConfigFile,
    bank: Annotated[str | None, typer.Option(help="Open only this bank's nozzles.")] = None,
    seconds: Annotated[float, typer.Option(min=0.1, max=50, help="How long each is open.")] = 3,
) -> None:
    """Run the pump, and open each nozzle in turn.

    This sprays whatever is in the tank, at once if the enable switch is on. Stand clear.
    """
    from cropline_edge.commission.pins import flush_nozzles
    from cropline_edge.config.load import load_draft

    for name in flush_nozzles(load_draft(path), bank, seconds):
        print(name, flush=True)


@app.command("map")
def as_applied(
    path: JournalPath,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A GeoJSON file to write.")
    ] = None,
    every_run: Annotated[
        bool, typer.Option("--all", help="Every run, not only the latest.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Sum up what a sprayer covered and sprayed, and write its as-applied map."""
    from cropline_cloud_sync.protocol.ground import Strip, as_geojson, run_of, totals
    from cropline_models.files import require_own, write_atomically

    strips: list[Strip] = []
    with closing(open_journal(path)) as journal:
        for record in (json.loads(text) for text in journal.records() if '"kind":"ground"' in text):
            if strips and not every_run and run_of(record) != run_of(strips[-1]):
                strips.clear()
            strips.append(record)
    if not strips:
        raise InputError(
            f"the journal of {path} has no records of ground. A sprayer makes them as it drives; "
            "for a belt or a stand, use `cropline report`."
        )
    if output:
        require_own(output, b'"FeatureCollection", "georeferenced"', "`cropline map`")
        write_atomically(output, json.dumps(as_geojson(strips)).encode())
    if as_json:
        print_json(totals(strips))
    else:
        print(ground_sentence(totals(strips)))
