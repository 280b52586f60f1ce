"""`calibrate`: one subcommand for each thing that is measured and written into the config."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cropline_edge.cli.measure_command import Reflectance
from cropline_edge.cli.output import JsonFlag, print_json
from cropline_edge.cli.station_commands import ConfigFile
from cropline_models.errors import InputError

if TYPE_CHECKING:
    from cropline_edge.commission.config_file import Key

app = typer.Typer(
    help="Measure the machine, and write the result into its config.", no_args_is_help=True
)
CameraName = Annotated[str | None, typer.Option(help="Its name. Default: every camera.")]
EjectorNumber = Annotated[int, typer.Option(min=1, help="Counted from 1, in the config's order.")]


@app.command()
def focus(
    path: ConfigFile,
    camera: CameraName = None,
    sweep: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LOW HIGH", help="Find the best `focus` of a motorised lens."),
    ] = None,
    seconds: Annotated[
        float, typer.Option(min=0.1, max=86_400, help="How long to watch each camera.")
    ] = 60,
    as_json: JsonFlag = False,
) -> None:
    """Show blur and brightness live, while you turn the lens. Put a fruit in the middle."""
    import cv2

    from cropline_edge.commission.camera import find_focus, live_quality
    from cropline_edge.commission.looking import lit_cameras
    from cropline_edge.config.load import load_draft

    if sweep and not 0 <= sweep[0] < sweep[1] <= 100_000:
        raise InputError("--sweep takes two values from 0 to 100000, the lower first.")
    with lit_cameras(load_draft(path), camera) as cameras:
        if sweep:
            found = {n: find_focus(each, *sweep) for n, each in cameras.items()}
            _write(path, {("camera", n, "focus"): value for n, value in found.items()}, as_json)
            return
        for each in cameras.values():
            preview, least_px = path.with_name(f"{each.name}-preview.jpg"), float("inf")
            print(f"Camera {each.name}; its latest picture is {preview}.", file=sys.stderr)
            for blur_px, highlight, clipped, bgr in live_quality(each, seconds):
                least_px = min(least_px, blur_px)
                preview.write_bytes(cv2.imencode(".jpg", bgr)[1].tobytes())
                if as_json:
                    print_json(
                        {
                            "camera": each.name,
                            "blur_px": blur_px,
                            "highlight": highlight,
                            "clipped": clipped,
                        }
                    )
                else:
                    print(
                        f"blur {blur_px:4.1f} px (best {least_px:.1f}), "
                        f"highlights {highlight} of 255, {clipped:.1%} overexposed",
                        flush=True,
                    )


@app.command()
def exposure(path: ConfigFile, camera: CameraName = None, as_json: JsonFlag = False) -> None:
    """Find the exposure. Put your palest fruit in view, and take the background afterwards."""
    from cropline_edge.commission.camera import find_exposure_us
    from cropline_edge.commission.looking import lit_cameras
    from cropline_edge.config.load import load_draft

    config = load_draft(path)
    with lit_cameras(config, camera) as cameras:
        found = {n: find_exposure_us(config, c) for n, c in cameras.items()}
    _write(path, {("camera", n, "exposure_us"): value for n, value in found.items()}, as_json)


@app.command()
def background(path: ConfigFile, camera: CameraName = None, as_json: JsonFlag = False) -> None:
    """Take a picture of the empty belt or stand."""
    from cropline_edge.commission.camera import take_background
    from cropline_edge.commission.looking import lit_cameras
    from cropline_edge.config.load import load_draft

    config = load_draft(path)
    if config.rig == "sprayer":
        raise InputError("a sprayer needs no background.")
    values: dict[Key, object] = {}
    with lit_cameras(config, camera) as cameras:
        for n, each in cameras.items():
            # The config's name keeps two stations in one folder apart.
            name = values["camera", n, "background"] = f"{path.stem}-{each.name}-background.png"
            take_background(each, path.with_name(name))
    _write(path, values, as_json)


@app.command()
def scale(
    path: ConfigFile,
    length_mm: Annotated[
        float, typer.Option(min=1, max=10**6, help="Along the belt, or across a stand.")
    ],
    camera: CameraName = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure millimetres a pixel, from a card held at the height of a fruit's middle."""
    from cropline_edge.commission.camera import measure_field_mm
    from cropline_edge.commission.looking import lit_cameras
    from cropline_edge.config.load import load_draft

    config = load_draft(path)
    if config.rig == "sprayer":
        raise InputError("a sprayer's scale comes from its mounting, or from four marks.")
    values: dict[Key, object] = {}
    with lit_cameras(config, camera) as cameras:
        for n, each in cameras.items():
            values["camera", n, "field_mm"], mm_per_px = measure_field_mm(each, length_mm)
            print(f"Camera {each.name} sees {mm_per_px:g} mm a pixel.", file=sys.stderr)
    _write(path, values, as_json)


@app.command()
def colour(
    path: ConfigFile,
    grey: Annotated[
        bool, typer.Option("--grey", help="A grey card over the picture's middle, not 24 patches.")
    ] = False,
    reflectance: Reflectance = 0.18,
    camera: CameraName = None,
    as_json: JsonFlag = False,
) -> None:
    """Correct measured colours, from a card held where the fruit will be."""
    from cropline_edge.commission.camera import measure_colour
    from cropline_edge.commission.looking import lit_cameras
    from cropline_edge.config.load import load_draft

    config = load_draft(path)
    values: dict[Key, object] = {}
    with lit_cameras(config, camera) as cameras:
        for n, each in cameras.items():
            matrix, residual = measure_colour(each, reflectance if grey else None)
            values["camera", n, "colour_matrix"] = matrix.round(4).tolist()
            print(f"Camera {each.name} fits the card to within ΔE {residual:g}.", file=sys.stderr)
    _write(path, values, as_json)


@app.command()
def encoder(
    path: ConfigFile,
    travel_mm: Annotated[
        float, typer.Option(min=1, max=10**6, help="How far you will run.")
    ] = 2000,
    as_json: JsonFlag = False,
) -> None:
    """Measure millimetres a pulse, by running a known distance."""
    from cropline_edge.commission.belt import measure_encoder
    from cropline_edge.config.load import load_draft

    _write(path, measure_encoder(load_draft(path), travel_mm), as_json)


@app.command()
def distance(path: ConfigFile, ejector: EjectorNumber = 1, as_json: JsonFlag = False) -> None:
    """Measure an ejector's position, by running a mark on the belt to its nozzle."""
    from cropline_edge.commission.belt import as_conveyor, measure_distance
    from cropline_edge.config.load import load_draft

    _write(path, measure_distance(as_conveyor(load_draft(path)), ejector), as_json)


@app.command()
def lag(path: ConfigFile, ejector: EjectorNumber = 1, as_json: JsonFlag = False) -> None:
    """Measure an ejector's lags, by firing it five times at a flag in the photo-eye."""
    from cropline_edge.commission.belt import as_conveyor, measure_lags
    from cropline_edge.config.load import load_draft

    _write(path, measure_lags(as_conveyor(load_draft(path)), ejector), as_json)


def _write(path: Path, values: "dict[Key, object]", as_json: bool) -> None:
    from cropline_edge.commission.config_file import write_values

    written = write_values(path, values)
    if as_json:
        print_json(written)
    else:
        print(*(f"Wrote {key} = {value}" for key, value in written.items()), sep="\n")
