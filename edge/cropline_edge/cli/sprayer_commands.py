"""`segment`, `flush` and `map`."""

import json
from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from cropline_edge.cli.output import JsonFlag, ground_sentence, print_json
from cropline_edge.cli.station_commands import ConfigFile, JournalPath, open_journal
from cropline_models.errors import InputError

app = typer.Typer()


class Method(StrEnum):
    VEGETATION = "vegetation"


@app.command()
def segment(
    pictures: Annotated[
        list[Path], typer.Argument(metavar="PICTURE...", help="Files, or folders of them.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="For the masks.")],
    method: Annotated[Method, typer.Option(help="What to find.")],
    as_json: JsonFlag = False,
) -> None:
    """Write DIR/<stem>.png for each picture: 0 is background, and 1 a plant."""
    import cv2

    from cropline_models import find_vegetation
    from cropline_models.pictures import list_pictures, read_picture

    paths = [
        each for path in pictures for each in (list_pictures(path) if path.is_dir() else [path])
    ]
    sources = {path.resolve() for path in paths}
    by_mask: dict[Path, Path] = {}
    for path in paths:
        mask_path = output / f"{path.stem}.png"
        if by_mask.setdefault(mask_path, path) != path:
            raise InputError(
                f"{by_mask[mask_path]} and {path} would share {mask_path}. Rename one."
            )
        if mask_path.resolve() in sources:
            raise InputError(f"the mask would replace the picture {mask_path}. Choose another -o.")
    if not paths:
        raise InputError(f"{pictures[0]} holds no pictures.")
    output.mkdir(parents=True, exist_ok=True)
    for mask_path, path in by_mask.items():
        mask = find_vegetation(read_picture(path))
        mask_path.write_bytes(cv2.imencode(".png", mask.view("uint8"))[1].tobytes())
        if as_json:
            print_json({"picture": str(path), "mask": str(mask_path), "share": float(mask.mean())})
        else:
            print(f"{mask_path}: {mask.mean():.1%} {method}")


@app.command()
def flush(
    path: ConfigFile,
    bank: Annotated[str | None, typer.Option(help="Default: every nozzle.")] = None,
    seconds: Annotated[float, typer.Option(min=0.1, max=50, help="For each nozzle.")] = 3,
) -> None:
    """Run the pump, and open each nozzle in turn. Stand clear of them."""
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
    every_run: Annotated[bool, typer.Option("--all", help="Default: the latest run.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Sum up what a sprayer covered and sprayed, and write its as-applied map."""
    from cropline_cloud_sync.protocol.ground import Strip, as_geojson, run_of, totals

    strips: list[Strip] = []
    with closing(open_journal(path)) as journal:
        for record in (json.loads(text) for text in journal.records() if '"kind":"ground"' in text):
            if strips and not every_run and run_of(record) != run_of(strips[-1]):
                strips.clear()
            strips.append(record)
    if not strips:
        raise InputError(f"the journal of {path} has no records of ground. Is it a sprayer's?")
    if output:
        output.write_text(json.dumps(as_geojson(strips)))
    if as_json:
        print_json(totals(strips))
    else:
        print(ground_sentence(totals(strips)))
