"""`segment`."""

import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from cropline_edge.cli.output import JsonFlag, print_json, progress_bars
from cropline_models.errors import InputError
from cropline_models.segmentation.catalogue import (
    BACKGROUND,
    CATALOGUE,
    FOUR_REGIONS,
    VEGETATION,
    Kind,
    method_named,
)
from cropline_models.text_table import aligned

if TYPE_CHECKING:
    from cropline_models.segmentation.batch import Batch

app = typer.Typer()

MAX_FRAMES = 1000
_VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".h264")
_METHODS = "\n\n".join(
    f"{kind.capitalize()}: {', '.join(n for n, entry in CATALOGUE.items() if entry.kind == kind)}."
    for kind in Kind
)


@app.command(epilog=_METHODS)
def segment(
    pictures: Annotated[
        list[Path], typer.Argument(metavar="PICTURE...", help="Files, or folders of them.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="For the results.")],
    model: Annotated[
        Path | None, typer.Option(metavar="M.onnx", help="A model from `train --masks`.")
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help=f"Listed below. Default: {FOUR_REGIONS}, as `measure`."),
    ] = None,
    background: Annotated[
        Path | None, typer.Option(metavar="PICTURE", help="The same scene without items.")
    ] = None,
    median: Annotated[
        bool | None,
        typer.Option(
            help="Take the median picture for the empty scene. Default: for videos.",
            show_default=False,
        ),
    ] = None,
    every: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Take every Nth frame of videos.")
    ] = None,
    raw: Annotated[
        bool, typer.Option("--raw", help="Also draw the method's own output, in DIR/raw.")
    ] = False,
    compare: Annotated[
        bool, typer.Option("--compare", help="Try all methods, or those named: DIR/compare.html.")
    ] = False,
    masks: Annotated[
        Path | None, typer.Option(metavar="DIR", help="True masks, for the IoU of --compare.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write DIR/<stem>.png for each picture: 0 background, 1 item, 2 defect.

    A model also gives 3, a stem end.
    """
    methods = list(dict.fromkeys(map(method_named, method or ())))
    if not compare and len(methods) + bool(model) > 1:
        raise InputError("give --model or one --method. To try several, add --compare.")
    if masks and not compare:
        raise InputError("--masks is for scoring methods. Add --compare.")
    chosen = None if model else [*methods, FOUR_REGIONS][0]
    if (median or background) and not compare and chosen in (None, FOUR_REGIONS, VEGETATION):
        raise InputError(
            f"{chosen or 'a model'} has no use for an empty scene. "
            f"Add --method {BACKGROUND}, or leave out {'--median' if median else '--background'}."
        )
    if median and background:
        raise InputError("--median and --background both give the empty scene. Keep one.")
    if raw and compare:
        raise InputError("the page of --compare shows the raw output already. Leave out --raw.")
    for path in pictures:
        if every and path.is_dir():
            raise InputError(f"{path} is a folder, and --every is for videos. Name each one.")
        if not every and path.suffix.lower() in _VIDEO_SUFFIXES:
            raise InputError(f"{path} is a video. Add --every N to take every Nth frame.")
    from cropline_models.segmentation.batch import Batch
    from cropline_models.segmentation.mask_files import mask_names

    with ExitStack() as stack:
        videos: dict[Path, Path] = {}
        if every:
            videos = _frames_of(pictures, every, Path(stack.enter_context(TemporaryDirectory())))
            names = {frame: Path(frame.name) for frame in videos}
        else:
            names = mask_names(pictures, skipped=filter(None, [output, masks]))
        batch = Batch(names, output, model, background, bool(every) if median is None else median)
        if compare:
            _compare(batch, methods, masks, as_json)
        else:
            _write(batch, chosen, raw, videos, as_json)


def _write(
    batch: "Batch", method: str | None, raw: bool, videos: dict[Path, Path], as_json: bool
) -> None:
    from cropline_models.dataset import as_text

    _explain_median(batch, [method or ""])
    for written in batch.write(method, raw):
        picture, mask = videos.get(written.picture, written.picture), as_text(written.mask)
        if as_json:
            print_json(written._asdict() | {"picture": str(picture), "mask": str(written.mask)})
        elif written.share:
            print(f"{mask}: {written.share:.1%} item, of which {written.defect_share:.1%} defect")
        else:
            print(f"{mask}: nothing found")


def _compare(batch: "Batch", methods: list[str], masks: Path | None, as_json: bool) -> None:
    from cropline_models.segmentation.comparison import as_table

    if not methods:
        methods = list(CATALOGUE)
        try:
            batch.empty_scene(BACKGROUND)
        except InputError as error:
            if batch.background or batch.median:
                raise
            print(f"Left out: {error}", file=sys.stderr)
            methods.remove(BACKGROUND)
    _explain_median(batch, methods)
    with progress_bars() as progress:
        rows = batch.compare(methods, masks, progress)
    if as_json:
        for row in rows:
            print_json(row)
        return
    print(aligned(as_table(rows)))
    print(f"See them side by side in {batch.page}", file=sys.stderr)


def _explain_median(batch: "Batch", methods: list[str]) -> None:
    if taking := list(filter(batch.takes_median, methods)):
        batch.empty_scene(BACKGROUND)  # A refusal should come alone.
        print(
            f"For {taking[0] if len(taking) == 1 else 'these methods'}, the empty scene is the "
            "median picture, so an item that stays in one place is missed. "
            "--background replaces it.",
            file=sys.stderr,
        )


def _frames_of(videos: list[Path], every: int, folder: Path) -> dict[Path, Path]:
    """Save frames as pictures, named `<stem>-<number>` from 0. Return each one's video."""
    from itertools import islice

    import cv2

    from cropline_hardware.cameras.recording import video_pictures
    from cropline_models.segmentation.mask_files import require_distinct

    frames: dict[Path, Path] = {}
    require_distinct((video, Path(video.stem)) for video in videos)
    for video in videos:
        for number, (_, bgr) in islice(enumerate(video_pictures(video)), 0, None, every):
            if len(frames) == MAX_FRAMES:
                raise InputError(f"{video} gives over {MAX_FRAMES} frames. Raise --every.")
            frame = folder / f"{video.stem}-{number:05}.png"
            frame.write_bytes(cv2.imencode(".png", bgr)[1].tobytes())
            frames[frame] = video
    return frames
