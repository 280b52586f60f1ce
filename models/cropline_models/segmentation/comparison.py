"""Runs several methods on the same pictures, times them, and scores them against true masks."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean, median
from typing import Any, NamedTuple

from cropline_models.errors import InputError
from cropline_models.masks import Mask, overlaps, read_mask
from cropline_models.measure.pixels import Array, picked, reduced
from cropline_models.pictures import Bgr
from cropline_models.progress import Progress, quiet
from cropline_models.segmentation.catalogue import CATALOGUE, STATION_METHODS
from cropline_models.segmentation.labelling import Labeller

SHOWN_PICTURES, SHOWN_PX = 6, 400


@dataclass
class Score:
    method: str
    times_ms: list[float] = field(default_factory=list)
    item_ious: list[float] = field(default_factory=list)
    # Summed over the pictures, since many have no defect at all.
    defect_overlap: float = 0
    defect_union: float = 0

    def judge(self, labels: Mask, truth: Mask) -> None:
        item_overlap, item_union, overlap, union, _ = overlaps(labels, truth)
        self.item_ious.append(item_overlap / item_union if item_union else 1.0)
        self.defect_overlap += overlap
        self.defect_union += union

    def figures(self) -> dict[str, Any]:
        entry = CATALOGUE.get(self.method)
        return {
            "method": self.method,
            "kind": entry.kind.value if entry else "model",
            "ms": round(median(self.times_ms), 2),
            "iou": round(mean(self.item_ious), 4) if self.item_ious else None,
            "defect_iou": round(self.defect_overlap / self.defect_union, 4)
            if self.defect_union
            else None,
            "station": self.method in STATION_METHODS,
            "pictures": len(self.times_ms),
        }


class Tile(NamedTuple):
    title: str
    labels: Mask
    drawing: Array | None = None
    ms: float | None = None
    iou: float | None = None


class Example(NamedTuple):
    name: Path
    bgr: Bgr
    tiles: list[Tile]


def compare(
    labellers: Mapping[str, Labeller],
    names: Mapping[Path, Path],
    read: Callable[[Path], Bgr],
    truths: Path | None = None,
    progress: Progress = quiet,
) -> tuple[list[dict[str, Any]], list[Example]]:
    """`names` gives each picture's mask file, which is looked for under `truths`."""
    for picture, name in names.items():
        if truths and not (truths / name).is_file():
            raise InputError(f"{picture} has no true mask. Add {truths / name}, or leave it out.")
    scores, examples = [Score(method) for method in labellers], []
    shown = spread(list(names), SHOWN_PICTURES)
    for number, (picture, name) in enumerate(names.items()):
        bgr = read(picture)
        small = reduced(bgr, SHOWN_PX)
        truth = _truth_for(bgr, truths / name) if truths else None
        tiles = [] if truth is None else [Tile("true mask", picked(truth, small))]
        for score in scores:
            if not number:
                labellers[score.method](small)  # So that loading its libraries isn't timed.
            started_s = time.process_time()
            labels, draw = labellers[score.method](bgr)
            score.times_ms.append(1000 * (time.process_time() - started_s))
            if truth is not None:
                score.judge(labels, truth)
            if picture in shown:
                iou = None if truth is None else score.item_ious[-1]
                drawing = reduced(draw(), SHOWN_PX)
                tiles.append(
                    Tile(score.method, picked(labels, small), drawing, score.times_ms[-1], iou)
                )
        if picture in shown:
            examples.append(Example(name.with_suffix(""), small, tiles))
        progress("Comparing", number + 1, len(names))
    return [score.figures() for score in scores], examples


def spread(paths: Sequence[Path], most: int) -> list[Path]:
    count = min(most, len(paths))
    return [paths[(2 * n + 1) * len(paths) // (2 * count)] for n in range(count)]


def as_table(rows: Sequence[Mapping[str, Any]]) -> list[list[str]]:
    """The heading and the rows, as text. Without true masks there are no columns of IoU."""
    scored = {"iou": "Item IoU", "defect_iou": "Defect IoU"} if rows[0]["iou"] is not None else {}
    return [["Method", "Output", "ms a picture", *scored.values(), "On a belt or stand"]] + [
        [
            row["method"],
            row["kind"],
            f"{row['ms']:.1f}",
            *("-" if row[key] is None else f"{row[key]:.3f}" for key in scored),
            "yes" if row["station"] else "no",
        ]
        for row in rows
    ]


def _truth_for(bgr: Bgr, path: Path) -> Mask:
    truth = read_mask(path)
    if truth.shape != bgr.shape[:2]:
        raise InputError(
            f"{path} is {truth.shape[1]}x{truth.shape[0]}, but its picture is "
            f"{bgr.shape[1]}x{bgr.shape[0]}. Save it at the picture's size."
        )
    return truth
