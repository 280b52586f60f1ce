"""Finds items in one lane of a belt, by how they differ from the empty belt.

The search runs on a thumbnail and reduces it to a profile along the belt, so the scattered pieces
of a pale cauliflower still make one item.
"""

from dataclasses import dataclass
from typing import NamedTuple, cast

import cv2
import numpy as np

from cropline_models.measure.pixels import Array, Box, grown, picked
from cropline_models.pictures import Bgr
from cropline_models.segmentation.catalogue import BACKGROUND, WATERSHED
from cropline_models.segmentation.methods import METHODS
from cropline_models.segmentation.parting import WAIST_RATIO, basins, in_single_file
from cropline_models.segmentation.subject import (
    SURE,
    Subject,
    despeckled,
    differences,
    solid,
)

THUMBNAIL_CELLS = 160
# Each look moves the background this far towards the belt as it is now, to follow the light.
LEARNING_RATE = 0.05
# Of a shape's length. If this much of it stays put while the belt runs, it is no item.
MIN_STEADY_SHARE = 0.6
# Against the shortest item: the least radius of a fruit, and how far parted ones may overlap.
MIN_RADIUS, MAX_OVERLAP = 0.33, 0.15


@dataclass(frozen=True)
class Scene:
    """The picture is one lane, with the belt running along its width."""

    field_mm: float
    min_length_mm: float
    max_length_mm: float
    min_gap_mm: float
    brightness_contrast: int
    colour_contrast: int
    method: str = BACKGROUND


class Blob(NamedTuple):
    """Millimetres from the picture's left edge. A cut side goes on beyond the picture."""

    left_mm: float
    right_mm: float
    left_cut: bool
    right_cut: bool
    waisted: bool
    parts: tuple["Blob", ...] = ()  # Its fruit, if the watershed can tell them.


class Locator:
    def __init__(self, scene: Scene, empty_belt: Bgr) -> None:
        height_px, width_px = empty_belt.shape[:2]
        columns = min(THUMBNAIL_CELLS, width_px)
        self._scene = scene
        self.size = (columns, max(round(height_px * columns / width_px), 2))
        """Of the thumbnail, as columns and rows. `find` needs no larger picture."""
        self._cell_mm = scene.field_mm / columns
        self._limits = (scene.brightness_contrast, scene.colour_contrast, scene.colour_contrast)
        # The watershed parts what plain difference has found.
        self._method = None if scene.method in (BACKGROUND, WATERSHED) else METHODS[scene.method]
        self._previous = self._thumbnail(empty_belt)
        self._background: Array = self._previous.astype(np.float32)
        self._first = self._empty = self._latest = self._previous
        self._mask: Array = np.zeros(self.size[::-1], np.uint8)
        self._basins: Array = np.zeros(self.size[::-1], np.int32)
        self._steady_mm = np.zeros(columns)
        self._bare = True

    def find(self, bgr: Bgr) -> list[Blob]:
        self._latest = self._thumbnail(bgr)
        self._mask = self._search()
        self._basins.fill(0)
        self._bare = not cv2.countNonZero(self._mask)
        if self._bare:
            return []
        widths = _counts(self._mask, axis=0)
        cells_per_mm = 1 / self._cell_mm
        min_cells = self._scene.min_length_mm * cells_per_mm
        blobs = []
        for left, right in _runs(widths >= 2, self._scene.min_gap_mm * cells_per_mm):
            # A leaf or a drip is far smaller than the smallest item.
            if right - left >= min_cells / 3 and widths[left:right].max() >= min_cells / 4:
                blob = self._blob(self._mask[:, left:right], left)
                parting = self._scene.method == WATERSHED
                blobs.append(blob._replace(parts=self._parts(left, right)) if parting else blob)
        return blobs

    def _blob(self, mask: Array, left: int) -> Blob:
        right = left + mask.shape[1]
        cuts = left <= 1, right >= self.size[0] - 1
        waisted = _has_waist(mask, self._scene.min_length_mm / self._cell_mm)
        return Blob(left * self._cell_mm, right * self._cell_mm, *cuts, waisted)

    def _parts(self, left: int, right: int) -> tuple[Blob, ...]:
        # With some belt beside it, only the picture's own edge looks like a cut.
        left, right = max(left - 1, 0), right + 1
        min_cells = self._scene.min_length_mm / self._cell_mm
        labels = basins(self._mask[:, left:right], MIN_RADIUS * min_cells)
        spans = in_single_file(labels, MAX_OVERLAP * min_cells)
        if len(spans) > 1:
            self._basins[:, left:right] = labels
        return tuple(
            self._blob(labels[:, start:stop] == label, left + start) for label, start, stop in spans
        )

    def crop(self, bgr: Bgr, left_mm: float, right_mm: float) -> Bgr | None:
        """Copy what is inside a blob's `box`."""
        box = self.box(bgr, left_mm, right_mm)
        return None if box is None else bgr[box].copy()

    def box(self, bgr: Bgr, left_mm: float, right_mm: float) -> Box | None:
        """Return the rows and columns that hold a blob in the picture last searched.

        Return None if the picture's side cuts the item, or another lies beside it.
        """
        columns, rows = self.size
        left, right = round(left_mm / self._cell_mm), round(right_mm / self._cell_mm)
        lengths = _counts(self._mask[:, left:right], axis=1) if right > left else np.zeros(1)
        runs = _runs(lengths >= 2, self._scene.min_length_mm / self._cell_mm / 4)
        if not runs:
            return None
        top, bottom = max(runs, key=lambda run: int(lengths[run[0] : run[1]].sum()))
        min_cells = self._scene.min_length_mm / self._cell_mm
        abreast = sum(stop - start > 0.7 * min_cells for start, stop in runs) > 1
        if abreast or _has_waist(self._mask[top:bottom, left:right].T, min_cells):
            return None
        if max(lengths[0] * (top == 0), lengths[-1] * (bottom == rows)) > 0.5 * lengths.max():
            return None
        # The thumbnail places an edge only to within a cell; the full picture does the rest.
        top, bottom = max(top - 1, 0), min(bottom + 1, rows)
        left, right = max(left - 1, 0), min(right + 1, columns)
        height_px, width_px = bgr.shape[:2]
        top_px, left_px = top * height_px // rows, left * width_px // columns
        rough = bgr[top_px : bottom * height_px // rows, left_px : right * width_px // columns]
        empty = cv2.resize(self._empty[top:bottom, left:right], rough.shape[1::-1])
        item = differences(cv2.cvtColor(rough, cv2.COLOR_BGR2YCrCb), empty, self._limits)
        if (theirs := self._not_its_own(np.s_[top:bottom, left:right])) is not None:
            item[picked(theirs, item) > 0] = 0
        x, y, width, height = cv2.boundingRect(item)
        x, y = x + left_px, y + top_px
        return (slice(y, y + height), slice(x, x + width)) if width else None

    def alone(self, bgr: Bgr, box: Box, area: Box) -> Bgr:
        """Copy an area round an item's `box`, with belt in place of the fruit that touch it."""
        if not self._basins.any():
            return bgr[area].copy()
        scale = self.size[0] / bgr.shape[1]
        y, x = (int(scale * (span.start + span.stop) / 2) for span in box)
        own = self._basins[min(y, len(self._basins) - 1), x]
        others = picked(grown(self._mask * (self._basins != own), 1) * bool(own), bgr)
        others[box] = 0
        belt = cv2.resize(self.backgrounds()[1], bgr.shape[1::-1])
        return cast(Bgr, cv2.copyTo(belt[area], others[area], bgr[area].copy()))

    def _thumbnail(self, bgr: Bgr) -> Array:
        return cv2.cvtColor(cv2.resize(bgr, self.size), cv2.COLOR_BGR2YCrCb)

    def _search(self) -> Array:
        if self._method is None:
            return differences(self._latest, self._empty, self._limits)
        subject = Subject(self._latest, self._empty, self._limits, SURE)
        # No method may lose what is plain to see: a fruit that isn't found is never ejected.
        found = self._method.find(subject) | (subject.contrast == SURE)
        return despeckled(found * np.uint8(255))

    def _not_its_own(self, cells: Box) -> Array | None:
        """Mark the cells where a difference belongs to a touching fruit, or to a shadow."""
        if (labels := self._basins[cells]).any():
            foreign = labels != np.bincount(labels[labels > 0]).argmax()
            return np.asarray(grown(self._mask[cells] * foreign, 1) * foreign)
        return None if self._method is None else 1 - grown(solid(self._mask[cells]), 1)

    def backgrounds(self) -> tuple[Bgr, Bgr]:
        """Return small pictures of the empty belt, as it was at first and as it is now."""
        first, now = (
            cv2.cvtColor(each, cv2.COLOR_YCrCb2BGR) for each in (self._first, self._empty)
        )
        return cast(Bgr, first), cast(Bgr, now)

    def learn(self, travel_mm: float) -> None:
        """Update the background from the last picture, `travel_mm` after the one before."""
        if self._bare:
            self._steady_mm.fill(0)
            cv2.accumulateWeighted(self._latest, self._background, LEARNING_RATE)
        else:
            self._learn_beside_items(travel_mm)
        self._previous, self._empty = self._latest, cv2.convertScaleAbs(self._background)

    def _learn_beside_items(self, travel_mm: float) -> None:
        thumbnail, occupied = self._latest, _counts(self._mask, axis=0) > 0
        # What stays put while the belt runs further than any item is long belongs to the scene:
        # a change of light, or the place where a fruit lay when the station started.
        changed = _counts(differences(thumbnail, self._previous, self._limits), axis=0) > 0
        # After lost frames, the next fruit may lie just where the last one did.
        watched_mm = min(travel_mm, self._scene.max_length_mm / 2)
        self._steady_mm = np.where(changed | ~occupied, 0, self._steady_mm + watched_mm)
        steady = self._steady_mm > 1.5 * self._scene.max_length_mm
        for left, right in _runs(occupied, 0) if steady.any() else ():
            # On a full belt a few columns match by chance, from one fruit to the next.
            if steady[left:right].mean() > MIN_STEADY_SHARE:
                scenery = left + np.flatnonzero(steady[left:right])
                self._background[:, scenery] = thumbnail[:, scenery]
        clear = np.broadcast_to(~occupied, self._mask.shape).astype(np.uint8, order="C")
        cv2.accumulateWeighted(thumbnail, self._background, LEARNING_RATE, clear)


def _counts(mask: Array, axis: int) -> Array:
    counts: Array = cv2.reduce(mask, axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel() // 255
    return counts


def _runs(flags: Array, min_gap: float) -> list[tuple[int, int]]:
    """Return (start, stop) of each run of True, joining those less than `min_gap` apart."""
    padded = np.zeros(len(flags) + 2, bool)
    padded[1:-1] = flags
    edges = np.flatnonzero(padded[1:] != padded[:-1]).tolist()
    runs: list[tuple[int, int]] = []
    for start, stop in zip(edges[::2], edges[1::2], strict=True):
        joined = bool(runs) and start - runs[-1][1] < min_gap
        runs.append((runs.pop()[0] if joined else start, stop))
    return runs


def _has_waist(mask: Array, min_cells: float) -> bool:
    """Tell whether the outline narrows between two bulges that could each be an item."""
    if mask.shape[1] < 1.6 * min_cells:
        return False
    # From edge to edge, since a patch that has the belt's colour is no waist.
    profile = (len(mask) - mask.argmax(axis=0) - mask[::-1].argmax(axis=0)) * mask.any(axis=0)
    bulge = np.minimum(np.maximum.accumulate(profile), np.maximum.accumulate(profile[::-1])[::-1])
    return bool(((profile < WAIST_RATIO * bulge) & (bulge >= 0.8 * min_cells)).any())
