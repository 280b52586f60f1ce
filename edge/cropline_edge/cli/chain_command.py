"""The subcommand that chains models."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from cropline_edge.cli.model_options import (
    Backbone,
    CondemningViews,
    MaxBadPassed,
    MaxGoodLost,
    OutputModel,
)
from cropline_edge.cli.output import JsonFlag, print_json, print_rows, progress_bars
from cropline_models.errors import InputError

app = typer.Typer()


@app.command()
def chain(
    recogniser: Annotated[
        Path,
        typer.Argument(
            metavar="RECOGNISER",
            help="Pictures as DATA/<produce>/<picture>, or a model with such classes.",
        ),
    ],
    links: Annotated[
        list[str], typer.Argument(metavar="PRODUCE=M.onnx...", help="The model for each produce.")
    ],
    output: OutputModel,
    views: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Views of an item on the rig. Default: the most of any model."
        ),
    ] = None,
    k: CondemningViews = None,
    max_good_lost: MaxGoodLost = None,
    max_bad_passed: MaxBadPassed = None,
    backbone: Backbone = None,
    as_json: JsonFlag = False,
) -> None:
    """Make one model that recognises the produce, and then applies that produce's own model."""
    from cropline_models.dataset import as_text
    from cropline_models.training.backbone import choose_weights
    from cropline_models.training.chaining import write_chain

    model_by_produce = {}
    for link in links:
        produce, _, model = link.partition("=")
        if not produce or not model or produce in model_by_produce:
            raise InputError(f"{link}: name each produce once, as in lemon=lemons.onnx.")
        model_by_produce[produce] = Path(model)
    with progress_bars() as progress:
        info = write_chain(
            recogniser,
            model_by_produce,
            output,
            backbone=partial(choose_weights, backbone, progress),
            views=views,
            k=1 if k is None else k,
            max_good_lost=max_good_lost,
            max_bad_passed=max_bad_passed,
            progress=progress,
        )
    accuracy = info.validation.view_accuracy
    if as_json:
        described = info.model_dump(include={"classes", "good", "method"})
        more = {"views": info.rule.views, "recognised": accuracy, "notes": info.notes}
        print_json({"model": as_text(output)} | described | more)
        return
    rows = {
        "Classes": ", ".join(info.classes),
        "Produce recognised": f"{accuracy:.1%} of held-out pictures",
        "Views": str(info.rule.views),
    }
    notes = {"Note": " ".join(info.notes)} if info.notes else {}
    print_rows(rows | notes | {"Model": as_text(output)})
