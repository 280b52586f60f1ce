"""`import`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from cropline_edge.cli.model_options import (
    CondemningViews,
    Good,
    GroupBy,
    MaxBadPassed,
    MaxGoodLost,
    OutputModel,
    Views,
)
from cropline_edge.cli.output import JsonFlag, print_trained, progress_bars

app = typer.Typer()

Layout = StrEnum("Layout", "nchw nhwc")
Channels = StrEnum("Channels", "rgb bgr")
CropRule = StrEnum("CropRule", "stretch centre")


def _choice(text: str) -> Any:
    return typer.Option(help=text, case_sensitive=False)


@app.command("import")
def import_(
    model: Annotated[
        Path,
        typer.Argument(
            metavar="MODEL.onnx", help="A classifier exported by timm, Ultralytics or Keras."
        ),
    ],
    data: Annotated[
        Path,
        typer.Argument(
            metavar="DATA", help="Labelled pictures that it was not trained on, as for `train`."
        ),
    ],
    output: OutputModel,
    classes: Annotated[
        str | None,
        typer.Option(
            metavar="A,B|FILE",
            help="The class names in the model's order, or a text or JSON file of them. "
            "By default from its metadata, or else DATA's folders sorted by name.",
        ),
    ] = None,
    channels: Annotated[Channels | None, _choice("The channel order. By default, rgb.")] = None,
    scale: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="0-1, 0-255, signed (-1 to 1), imagenet or caffe. "
            "By default imagenet for PyTorch, 0-255 for Keras, and otherwise 0-1.",
        ),
    ] = None,
    mean: Annotated[
        str | None, typer.Option(metavar="R,G,B", help="With --std, in place of --scale.")
    ] = None,
    std: Annotated[str | None, typer.Option(metavar="R,G,B", help="See --mean.")] = None,
    crop: Annotated[
        CropRule | None,
        _choice("How a picture is made square. By default centre for PyTorch and Ultralytics."),
    ] = None,
    crop_pct: Annotated[
        float | None,
        typer.Option(
            metavar="P", help="The share of each side that it sees. By default 1; for timm 0.875."
        ),
    ] = None,
    size: Annotated[
        str | None,
        typer.Option(metavar="PX", help="224 or ROWSxCOLUMNS, for a model that takes any size."),
    ] = None,
    layout: Annotated[Layout | None, _choice("By default, as the input's shape shows.")] = None,
    good: Good = None,
    group_by: GroupBy = None,
    views: Views = None,
    k: CondemningViews = None,
    max_good_lost: MaxGoodLost = None,
    max_bad_passed: MaxBadPassed = None,
    force: Annotated[
        bool, typer.Option("--force", help="Write the model even if its settings look wrong.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Make a model of an ONNX classifier, and check its settings on labelled pictures."""
    from cropline_models.importing import Options, import_model
    from cropline_models.training.plan import Asked

    choices: dict[str, Any] = {"layout": layout, "channels": channels, "crop": crop}
    options = Options(
        classes=classes, size=size, scale=scale, mean=mean, std=std, crop_pct=crop_pct, **choices
    )
    budgets = max_good_lost, max_bad_passed
    asked = Asked(tuple(good or ()), group_by, views, 1 if k is None else k, *budgets)
    with progress_bars() as progress:
        imported = import_model(model, data, output, options, asked, force=force, progress=progress)
    print_trained(imported.info, output, as_json, imported.fields() if as_json else imported.rows())
