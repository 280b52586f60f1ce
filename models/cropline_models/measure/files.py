"""Measures items that are stored as picture files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from cropline_models.errors import InputError
from cropline_models.masks import Mask
from cropline_models.measure.cards import Correction
from cropline_models.measure.chart import without_chart
from cropline_models.measure.gauge import Gauge, is_cut_off
from cropline_models.measure.kinds import looks_flat, looks_like_several
from cropline_models.measure.names import MAX_FIELD_BY_DISTANCE
from cropline_models.measure.outline import Found
from cropline_models.measure.pose import Pose, X, Y
from cropline_models.measure.view import Settings
from cropline_models.model import Model
from cropline_models.pictures import Bgr, read_picture


class Result(NamedTuple):
    shape: str
    figures: dict[str, float]


@dataclass(frozen=True)
class Bench:
    """How the pictures were taken, and what to look for in them."""

    pose: Pose
    settings: Settings
    flat: bool | None = None  # None: by the outline.
    model: Model | None = None
    turn_deg: float | None = None  # None: the views share out one turn.
    hide_chart: bool = False

    def measure(self, paths: Sequence[Path]) -> Result:
        """Raise InputError if any view can't be measured, as the others may miss a blemish."""
        views = [self._find(path) for path in paths]
        flat = self.flat
        if flat is None:
            votes = [looks_flat(found.bgr, found.mask) for found, _, _ in views]
            flat = 2 * sum(votes) > len(votes)
        gauge = Gauge(self.settings._replace(flat=flat), self.model, axes=(Y, X))
        turn_deg = 360 / len(paths) if self.turn_deg is None else self.turn_deg
        measured = [
            gauge.measure(found, labels, replace(pose, turn_deg=n * turn_deg))
            for n, (found, labels, pose) in enumerate(views)
        ]
        return Result("flat" if flat else "round", gauge.item(measured))

    def _find(self, path: Path) -> tuple[Found, Mask | None, Pose]:
        bgr = read_picture(path)
        field_mm = max(bgr.shape) * self.pose.mm_per_px
        if self.pose.distance_mm and field_mm > MAX_FIELD_BY_DISTANCE * self.pose.distance_mm:
            raise InputError(
                f"{path} is {field_mm:.0f} mm across, which no lens sees from "
                f"{self.pose.distance_mm:g} mm. Check --mm-per-px and --distance-mm."
            )
        gauge = Gauge(self.settings, self.model)
        found, labels = gauge.find(without_chart(bgr) if self.hide_chart else bgr)
        if found is None:
            raise InputError(
                f"{path} shows nothing that stands out from its background. Use a plain "
                "background of another colour, or a masks model."
            )
        if is_cut_off(found):
            raise InputError(
                f"{path} cuts the item off at its edge, so its size is unknown. Show all of it."
            )
        if not self.flat and looks_like_several(found.mask):
            raise InputError(
                f"{path} seems to show items that touch, which would measure as one. Move them "
                "apart. If it is one lobed leaf, give --shape flat."
            )
        centre_px = (bgr.shape[1] - 1) / 2, (bgr.shape[0] - 1) / 2
        found = found._replace(bgr=found.bgr.copy())  # So that the whole picture can be freed.
        return found, labels, replace(self.pose, centre_px=centre_px)


def read_card(path: Path, correct: Callable[[Bgr], Correction]) -> Correction:
    bgr = read_picture(path)
    try:
        return correct(bgr)
    except InputError as error:
        raise InputError(f"{path} {error}") from None
