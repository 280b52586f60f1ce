"""The arguments and options of the subcommands that make or use models."""

from pathlib import Path
from typing import Annotated

import typer

ModelFile = Annotated[Path, typer.Argument(metavar="M.onnx", help="A model from `train`.")]
DataFolder = Annotated[
    Path,
    typer.Argument(metavar="DATA", help="DATA/<class>/<picture> or DATA/<class>/<item>/<view>."),
]
MaxGoodLost = Annotated[
    float | None,
    typer.Option(metavar="P", help="Reject at most this fraction of good items, such as 0.02."),
]
MaxBadPassed = Annotated[
    float | None,
    typer.Option(metavar="P", help="Pass at most this fraction of bad items, such as 0.01."),
]
CondemningViews = Annotated[
    int | None,
    typer.Option(
        "--k", metavar="K", help="Reject an item when K views condemn it. A new model's K is 1."
    ),
]
OutputModel = Annotated[
    Path, typer.Option("--output", "-o", metavar="M.onnx", help="The model to write.")
]
Good = Annotated[
    list[str] | None,
    typer.Option(
        metavar="CLASS",
        help="A class that passes; repeat for more. "
        "By default: good, healthy, fresh, sound or normal.",
    ),
]
GroupBy = Annotated[
    str | None,
    typer.Option(metavar="REGEX", help="Hold out together items whose names share the match."),
]
Views = Annotated[
    int | None,
    typer.Option(metavar="N", help="Views an item on the rig. By default, as in DATA."),
]
Backbone = Annotated[
    str | None,
    typer.Option(
        metavar="DIR",
        help="A folder with model.safetensors, or `random` for untrained weights. "
        "By default they come from the model hub.",
    ),
]
