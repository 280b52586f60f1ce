"""Measures the views that a rig takes. Any number of threads may share a gauge."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cropline_models.errors import InputError
from cropline_models.loading import load
from cropline_models.masks import Mask
from cropline_models.measure.item import combine
from cropline_models.measure.outline import (
    SEARCH_CELLS,
    Found,
    close_up,
    find_item,
    outline_against,
)
from cropline_models.measure.pixels import (
    Array,
    depths,
    filled,
    fitted,
    largest_part,
    outlines_of,
    picked,
    reduced,
)
from cropline_models.measure.pose import Pose, Y
from cropline_models.measure.view import Measured, Settings, measure_flat, measure_view
from cropline_models.model import Model
from cropline_models.pictures import Bgr
from cropline_models.vegetation import find_vegetation

MODEL_PX = 1024
CROP_SLACK_PX = 4
# A chord this long, against one a quarter of the item further in, takes 1% off a circle's diameter.
MAX_CUT_SHARE = 0.5
MAX_STEM_SHARE = 0.35  # Of the item's thickness.


class Shot(NamedTuple):
    """A picture with some room around the item, and the same place when empty, at any size."""

    bgr: Bgr
    empty: Bgr | None
    pose: Pose


class Gauge:
    def __init__(
        self, settings: Settings, model: Model | None = None, axes: Sequence[Array] = (Y,)
    ) -> None:
        """`model` gives masks. The item turns between views about one of `axes`."""
        self.settings, self.model, self._axes = settings, model, axes

    def view(self, picture: Bgr, shot: Shot) -> Measured | None:
        """`picture` is the classifier's tight crop, which shows too little of the background."""
        bgr, empty, pose = shot
        if empty is None:
            found, labels = self.find(bgr)
            return self.measure(found, labels, pose) if found and not is_cut_off(found) else None
        mask = outline_against(bgr, empty)
        if mask is None:
            return None
        return measure_view(bgr, mask, pose, self.settings, self._labels(bgr))

    def item(self, measured: list[Measured]) -> dict[str, float]:
        return combine(measured, self._axes)

    def find(self, bgr: Bgr) -> tuple[Found | None, Mask | None]:
        """Find the item on an unknown background. With a model, also label what was found."""
        if (labels := self._labels(reduced(bgr, MODEL_PX))) is None:
            return find_item(bgr), None
        rough = largest_part(fitted(np.minimum(labels, 1), reduced(labels, SEARCH_CELLS)))
        found = close_up(bgr, rough) if rough.any() else None
        return found, found and picked(picked(labels, bgr)[found.box], found.bgr)

    def measure(self, found: Found, labels: Mask | None, pose: Pose) -> Measured:
        """`pose` is for the whole picture in which the item was found."""
        rows, columns = found.box
        times = np.sqrt((rows.stop - rows.start) * (columns.stop - columns.start) / found.mask.size)
        inside = pose.within(columns.start, rows.start, float(times))
        return measure_view(found.bgr, found.mask, inside, self.settings, labels)

    def _labels(self, bgr: Bgr) -> Mask | None:
        return self.model.segment(bgr) if self.model else None


class PlantGauge(Gauge):
    """Measures whatever is green in a patch of ground, as one flat plant."""

    def view(self, picture: Bgr, shot: Shot) -> Measured | None:
        bgr, _, pose = shot
        # A lesion is not green, but it is part of the plant.
        mask = filled(outlines_of(find_vegetation(bgr).view(np.uint8)), bgr)
        if not mask.any():
            return None
        return measure_flat(bgr, mask, pose, self.settings, self._labels(bgr))


def load_masks_model(path: Path) -> Model:
    model = load(path)
    if model.info.method != "masks":
        raise InputError(
            f"{path} is a classifier, which gives no masks to measure by. Leave it out, or make a "
            "model with `cropline train --masks`."
        )
    return model


def is_cut_off(found: Found) -> bool:
    """An item may touch the picture's edge, as in a tight crop, but not run on over it."""
    mask = found.mask
    sides = mask, mask[::-1], mask.T, mask.T[::-1]
    if not any(side[0].any() for side in sides):
        return False
    thickness_px = 2 * float(depths(mask).max())
    shares = []
    for side in sides:
        chords_px = side[: round(thickness_px / 4) + 1].sum(axis=1)
        is_stem = chords_px[0] < MAX_STEM_SHARE * thickness_px
        shares.append(0 if is_stem else chords_px[0] / chords_px.max())
    # In a picture that was cropped to the item, one long chord is the side that it rests on.
    cropped = all(side[:CROP_SLACK_PX].any() for side in sides)
    return bool((np.mean if cropped else np.max)(shares) > MAX_CUT_SHARE)
