"""`measure`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cropline_edge.cli.output import JsonFlag, print_json, shown, with_views
from cropline_models.errors import InputError
from cropline_models.measure.names import FIGURES

if TYPE_CHECKING:
    from cropline_models.measure.cards import Correction
    from cropline_models.measure.files import Result

app = typer.Typer()
Reflectance = Annotated[
    float, typer.Option(min=0.05, max=1, help="The grey card's. White paper is about 0.85.")
]
HEADING_BY_FIGURE = {
    "diameter_mm": "Diameter",
    "length_mm": "Length",
    "width_mm": "Width",
    "area_mm2": "Area",
    "circularity": "Circular",
    "hue_deg": "Hue",
    "spot_count": "Spots",
    "diseased_share": "Diseased",
    "surface_seen": "Seen",
}


class Shape(StrEnum):
    AUTO = "auto"
    ROUND = "round"
    FLAT = "flat"


@app.command()
def measure(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PICTURE...", help="A picture, or a folder of one item's views."),
    ],
    mm_per_px: Annotated[
        float, typer.Option(min=1e-5, max=1000, help="The scale, from a ruler in a picture.")
    ],
    distance_mm: Annotated[
        float | None,
        typer.Option(min=10, max=1e6, help="From the lens to the ruler. Allows for perspective."),
    ] = None,
    on_table: Annotated[
        bool,
        typer.Option(
            "--on-table", help="The ruler lay under the camera, on what the item lies on."
        ),
    ] = False,
    shape: Annotated[Shape, typer.Option(help="A fruit is round; a leaf is flat.")] = Shape.AUTO,
    turn_deg: Annotated[
        float | None,
        typer.Option(min=0, max=360, help="Between two views. Default: they share out one turn."),
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="From `train --masks`. Finds item, defects and stem ends.")
    ] = None,
    min_spot_mm: Annotated[
        float, typer.Option(min=0, max=1000, help="Narrower spots are left out.")
    ] = 1.5,
    spot_contrast: Annotated[
        float, typer.Option(min=0.05, max=0.9, help="How much darker than the skin a spot is.")
    ] = 0.25,
    colour_card: Annotated[
        Path | None, typer.Option(metavar="PICTURE", help="Of a 24-patch card, in the same light.")
    ] = None,
    grey_card: Annotated[
        Path | None, typer.Option(metavar="PICTURE", help="With a grey card over its middle.")
    ] = None,
    reflectance: Reflectance = 0.18,
    as_json: JsonFlag = False,
) -> None:
    """Measure size, shape, colour and blemishes. --json gives every figure."""
    import cv2

    from cropline_models.inspection import find_views
    from cropline_models.measure.files import Bench
    from cropline_models.measure.gauge import load_masks_model
    from cropline_models.measure.pose import Pose
    from cropline_models.measure.view import Settings
    from cropline_models.pictures import map_pictures

    if on_table and distance_mm is None:
        raise InputError("--on-table needs --distance-mm, the lens's height above the table.")
    items = [find_views(path) for path in paths]
    card = _correction(colour_card, grey_card, reflectance)
    bench = Bench(
        Pose(mm_per_px, distance_mm, lift=on_table, colour_matrix=card.matrix if card else None),
        Settings(min_spot_mm=min_spot_mm, spot_contrast=spot_contrast),
        None if shape is Shape.AUTO else shape is Shape.FLAT,
        load_masks_model(model) if model else None,
        turn_deg,
        hide_chart=colour_card is not None,
    )

    def attempt(views: list[Path]) -> "Result | InputError":
        try:
            return bench.measure(views)
        except InputError as error:
            return error

    cv2.setNumThreads(1)  # The items are spread over the cores.
    failed = headed = False
    for path, views, result in zip(paths, items, map_pictures(attempt, items, ""), strict=True):
        item = shown(path)
        if isinstance(result, InputError):
            print(f"cropline: {result}", file=sys.stderr)
            failed = True
        elif as_json:
            fit = {"card_delta_e": card.residual_delta_e} if card else {}
            about = {"item": item, "views": len(views), "shape": result.shape}
            print_json(about | result.figures | fit)
        else:
            if not headed:
                print(*(f"{text:>10}" for text in HEADING_BY_FIGURE.values()), " Item")
            item = with_views(item, len(views)) + ", taken as flat" * (result.shape == "flat")
            print(*(f"{_cell(n, result.figures[n]):>10}" for n in HEADING_BY_FIGURE), "", item)
            headed = True
    if card and not as_json:
        print(f"Colours are corrected, to within ΔE {card.residual_delta_e:g} on the card.")
    if failed:
        raise typer.Exit(2)


def _correction(colour: Path | None, grey: Path | None, reflectance: float) -> "Correction | None":
    from cropline_models.measure.cards import from_colour_card, from_grey_card
    from cropline_models.measure.files import read_card

    if colour and grey:
        raise InputError("--colour-card and --grey-card do the same job. Give one of them.")
    if grey:
        return read_card(grey, lambda bgr: from_grey_card(bgr, reflectance))
    return read_card(colour, from_colour_card) if colour else None


def _cell(name: str, value: float) -> str:
    if name in ("diseased_share", "surface_seen"):
        return f"{value:.1%}"
    decimals = {"circularity": 3, "area_mm2": 0, "hue_deg": 0, "spot_count": 0}.get(name, 1)
    return f"{value:.{decimals}f} {FIGURES[name].unit}".replace(" °", "°").strip()
