"""A set of pictures, and what `segment` does with it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from cropline_models.errors import InputError
from cropline_models.files import write_atomically
from cropline_models.masks import DEFECT
from cropline_models.measure.pixels import picked, reduced
from cropline_models.pictures import Bgr, map_pictures, read_picture
from cropline_models.progress import Progress, quiet
from cropline_models.segmentation.backdrop import median_frame
from cropline_models.segmentation.catalogue import BACKGROUND
from cropline_models.segmentation.comparison import as_table, compare, spread
from cropline_models.segmentation.labelling import Labeller, as_labelled, labeller
from cropline_models.segmentation.mask_files import require_distinct, require_replaceable, write_png
from cropline_models.segmentation.methods import FINE_PX, METHODS
from cropline_models.segmentation.page import render_page

MIN_FOR_MEDIAN, MAX_FOR_MEDIAN = 3, 41
MAX_NAMED_FAILURES = 10


class Written(NamedTuple):
    picture: Path
    mask: Path
    share: float  # Of the picture.
    defect_share: float  # Of the items.


@dataclass
class Batch:
    names: Mapping[Path, Path]  # Each picture's mask, within `output`.
    output: Path
    model: Path | None = None
    background: Path | None = None
    median: bool = False  # Every method takes the median for the empty scene, and not only one.

    def write(self, method: str | None, raw: bool = False) -> Iterator[Written]:
        """Use the model if `method` is None. Pictures that fail are named at the end."""
        folders = [self.output, self.output / "raw"] if raw else [self.output]
        targets = [(p, folder / name) for p, name in self.names.items() for folder in folders]
        require_distinct(targets)
        self._prepare([target for _, target in targets])
        label = self._labeller(method)

        def write_one(picture: Path) -> Written | InputError:
            try:
                bgr = read_picture(picture)
                self._require_scene_size(bgr, picture, method)
            except InputError as error:
                return error
            labels, draw = label(bgr)
            write_png(self.output / self.names[picture], labels)
            if raw:
                write_png(folders[1] / self.names[picture], picked(draw(), bgr))
            items, defects = cv2.countNonZero(labels), int(np.count_nonzero(labels == DEFECT))
            mask = self.output / self.names[picture]
            return Written(picture, mask, items / labels.size, defects / max(items, 1))

        failures = []
        for result in map_pictures(write_one, list(self.names), "Segmenting"):
            if isinstance(result, Written):
                yield result
            else:
                failures.append(str(result))
        if more := failures[MAX_NAMED_FAILURES:]:
            failures[MAX_NAMED_FAILURES:] = [f"{len(more)} more have no mask."]
        if failures:
            raise InputError("\n  ".join(failures))

    @property
    def page(self) -> Path:
        return self.output / "compare.html"

    def compare(
        self, methods: Sequence[str], truths: Path | None = None, progress: Progress = quiet
    ) -> list[dict[str, Any]]:
        """Write the page, and return the figures of each method and of the model."""
        if truths:
            require_distinct((picture, truths / name) for picture, name in self.names.items())
        self._prepare([self.page])
        labellers = {method: self._labeller(method) for method in methods}
        if self.model:
            labellers["model"] = self._labeller(None)

        def read(picture: Path) -> Bgr:
            bgr = read_picture(picture)
            self._require_scene_size(bgr, picture, BACKGROUND if BACKGROUND in methods else None)
            return bgr

        rows, examples = compare(labellers, self.names, read, truths, progress)
        self.output.mkdir(parents=True, exist_ok=True)
        write_atomically(self.page, render_page(as_table(rows), examples, len(self.names)).encode())
        return rows

    def empty_scene(self, method: str | None) -> Bgr | None:
        if self.takes_median(method):
            return self._median_scene
        return self._given_scene if self.background else None

    def takes_median(self, method: str | None) -> bool:
        return not self.background and (method == BACKGROUND or (self.median and method in METHODS))

    @cached_property
    def _given_scene(self) -> Bgr:
        assert self.background
        return read_picture(self.background)

    @cached_property
    def _median_scene(self) -> Bgr:
        paths = spread(list(self.names), MAX_FOR_MEDIAN)
        frames = list(map_pictures(lambda p: reduced(read_picture(p), FINE_PX), paths, "Reading"))
        if len(frames) < MIN_FOR_MEDIAN or len({frame.shape for frame in frames}) > 1:
            raise InputError(
                "background difference needs the empty scene. Give --background PICTURE, or for "
                f"a median at least {MIN_FOR_MEDIAN} frames of one size in which the items move."
            )
        return median_frame(frames)

    def _require_scene_size(self, bgr: Bgr, picture: Path, method: str | None) -> None:
        empty = self.empty_scene(method)
        if empty is not None and not math.isclose(
            bgr.shape[1] / bgr.shape[0], empty.shape[1] / empty.shape[0], rel_tol=0.02
        ):
            raise InputError(
                f"{picture} has another shape than {self.background or 'the other pictures'}. "
                "Take them all with one camera, in one place."
            )

    def _prepare(self, targets: list[Path]) -> None:
        if self.output.exists() and not self.output.is_dir():
            raise InputError(f"{self.output} is a file. Give -o a folder.")
        others = [path for path in (self.model, self.background) if path and path.exists()]
        require_replaceable(targets, [*self.names, *others])

    def _labeller(self, method: str | None) -> Labeller:
        if method:
            return labeller(method, self.empty_scene(method))
        from cropline_models.loading import load

        assert self.model
        model = load(self.model)
        if model.info.method != "masks":
            raise InputError(f"{self.model} gives no masks. Make one with cropline train --masks.")
        return lambda bgr: as_labelled(model.segment(bgr))
