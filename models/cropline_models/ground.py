"""A camera's picture of flat ground, seen from above in millimetres, and the plants in it.

On the ground, x points forwards and y to the left.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from cropline_models.image_quality import MODEL_SIDE_PX
from cropline_models.pictures import Bgr
from cropline_models.plant_box import PlantBox
from cropline_models.vegetation import half_size_mask

MAX_CELLS = 400
# Leaves nearer each other than this many cells are one plant.
JOIN = np.ones((5, 5), np.uint8)
# Ground further from the nearest than this many picture widths is too coarse to use.
MAX_DEPTH_WIDTHS = 2.5
# Mean fine detail, in levels. Ground has more; mud on the lens, out of focus, has less.
MIN_TEXTURE = 0.35
WHITE_LEVEL, MAX_WHITE_SHARE = 250, 0.4
Array = NDArray[Any]


class Look(NamedTuple):
    """The ground from above: its brightness, and its fine detail without the broad shadows."""

    grey: Array
    texture: Array


class GroundView:
    def __init__(
        self,
        to_ground: Array,
        size_px: tuple[int, int],
        ignore_px: Sequence[tuple[int, int, int, int]],
        finest_mm: float,
    ) -> None:
        """`to_ground` is the homography from pixels to millimetres."""
        width, height = size_px
        usable = np.full((height, width), 255, np.uint8)
        for x, y, across, down in ignore_px:
            usable[y : y + down, x : x + across] = 0
        columns, rows = np.meshgrid(np.linspace(0, width - 1, 33), np.linspace(0, height - 1, 33))
        points = to_ground @ np.stack([columns.ravel(), rows.ravel(), np.ones(columns.size)])
        nearness = points[2] * np.sign(points[2, len(points[2]) // 2])
        # Scale grows towards the horizon, and beyond it there is no ground.
        xs, ys = (points[:2] / points[2])[:, nearness > nearness.max() / MAX_DEPTH_WIDTHS]
        self.cell_mm = float(max(finest_mm, np.ptp(xs) / MAX_CELLS, np.ptp(ys) / MAX_CELLS))
        self.mm_per_px = float(np.ptp(ys) / width)
        self._far_mm, self._left_mm = float(xs.max()), float(ys.max())
        self._size = math.ceil(np.ptp(ys) / self.cell_mm), math.ceil(np.ptp(xs) / self.cell_mm)
        self._to_picture = np.linalg.inv(to_ground)
        grid = self._from_above(self._far_mm, self._left_mm, self.cell_mm, self.cell_mm)
        self._to_half = np.array([[0.5, 0, -0.25], [0, 0.5, -0.25], [0, 0, 1]]) @ grid
        self._to_full = grid
        self._usable = cv2.erode(
            self._warp(usable, grid, cv2.INTER_NEAREST), np.ones((3, 3)), borderValue=(0,)
        )
        self._inner = cv2.erode(
            self._usable, np.ones((11, 11))
        )  # Clear of the picture's own edges.
        # Each column's longest stretch of usable ground.
        self._spans = np.array([_longest_run(column) for column in self._usable.T > 0])

    def seen_mm(self, y_mm: float) -> tuple[float, float] | None:
        """Return the nearest and furthest x that is seen along a line, if any is."""
        column = math.floor((self._left_mm - y_mm) / self.cell_mm)
        first, stop = self._spans[column] if 0 <= column < len(self._spans) else (0, 0)
        near_mm, far_mm = (float(self._far_mm - row * self.cell_mm) for row in (stop, first))
        return (near_mm, far_mm) if stop > first else None

    def plants(self, bgr: Bgr, min_mm: float, max_mm: float, travelled_mm: float) -> list[PlantBox]:
        """Vegetation larger than `max_mm` is cut into tiles, which stay put on the ground."""
        green = cv2.bitwise_and(self._warp(half_size_mask(bgr), self._to_half), self._usable)
        green = cv2.threshold(green, 60, 255, cv2.THRESH_BINARY)[1]
        _, labels, stats, _ = cv2.connectedComponentsWithStats(cv2.dilate(green, JOIN))
        boxes = []
        for label, (left, top, width, height, _) in enumerate(stats.tolist()[1:], 1):
            box = np.s_[top : top + height, left : left + width]
            own = np.where(labels[box] == label, green[box], 0)
            if cv2.countNonZero(own) * self.cell_mm**2 < min_mm**2 / 4:
                continue
            if max(width, height) - len(JOIN) + 1 <= max_mm / self.cell_mm:
                boxes.append(self._box(own, top, left))
            else:
                boxes += self._tiled(own, top, left, max_mm, travelled_mm)
        return boxes

    def tiles(self, size_mm: float, travelled_mm: float) -> list[PlantBox]:
        """Cut all the usable ground into tiles, green or not."""
        return list(self._tiled(self._usable, 0, 0, size_mm, travelled_mm))

    def crop(self, bgr: Bgr, box: PlantBox) -> Bgr:
        x_mm, y_mm, half_length_mm, half_width_mm = box[:4]
        cells_mm = 2 * half_length_mm / MODEL_SIDE_PX, 2 * half_width_mm / MODEL_SIDE_PX
        above = self._from_above(x_mm + half_length_mm, y_mm + half_width_mm, *cells_mm)
        return cast(Bgr, self._warp(bgr, above, size=(MODEL_SIDE_PX, MODEL_SIDE_PX)))

    def look(self, bgr: Bgr) -> Look:
        grey = self._warp(cv2.extractChannel(bgr, 1), self._to_full)
        fine, coarse = (
            cv2.blur(grey, (side, side), borderType=cv2.BORDER_REPLICATE) for side in (3, 11)
        )
        return Look(grey, cv2.subtract(fine, coarse, dtype=cv2.CV_16S))

    def legible(self, look: Look, y_mm: float, width_mm: float) -> bool:
        """Tell whether a track shows ground, rather than glare, darkness or dirt on the lens."""
        left = max(round((self._left_mm - y_mm - width_mm / 2) / self.cell_mm), 0)
        track = np.s_[:, left : left + max(round(width_mm / self.cell_mm), 1)]
        inner = self._inner[track]
        cells = cv2.countNonZero(inner)
        white = cv2.countNonZero(
            cv2.bitwise_and(
                cv2.threshold(look.grey[track], WHITE_LEVEL, 255, cv2.THRESH_BINARY)[1], inner
            )
        )
        return (
            white <= MAX_WHITE_SHARE * cells
            and cv2.norm(look.texture[track], cv2.NORM_L1, inner) >= MIN_TEXTURE * cells
        )

    def changed(self, before: Look, after: Look) -> bool:
        """Tell whether two looks show different ground."""
        detail = cv2.norm(after.texture, cv2.NORM_L1, self._inner)
        enough = detail > 2 * MIN_TEXTURE * cv2.countNonZero(self._inner)
        return enough and cv2.norm(after.texture, before.texture, cv2.NORM_L1, self._inner) > detail

    def moved_forwards(self, earlier: Look, later: Look, distance_mm: float) -> bool | None:
        """Tell which way the machine went between two looks. None: they don't show it."""
        before, after = earlier.texture, later.texture
        rows = round(distance_mm / self.cell_mm)
        if not 0 < rows < 0.8 * len(before):
            return None
        both = cv2.bitwise_and(self._inner[rows:], self._inner[:-rows])
        ahead = cv2.norm(after[rows:], before[:-rows], cv2.NORM_L1, both)
        astern = cv2.norm(after[:-rows], before[rows:], cv2.NORM_L1, both)
        return True if ahead < 0.8 * astern else False if astern < 0.8 * ahead else None

    def _tiled(
        self, mask: Array, top: int, left: int, size_mm: float, travelled_mm: float
    ) -> Iterator[PlantBox]:
        rows = self._cuts(self._far_mm + travelled_mm - top * self.cell_mm, len(mask), size_mm)
        columns = self._cuts(self._left_mm - left * self.cell_mm, mask.shape[1], size_mm)
        for row in rows:
            for column in columns:
                if cv2.countNonZero(tile := mask[row, column]) > len(JOIN):
                    yield self._box(tile, top + row.start, left + column.start)

    def _cuts(self, start_mm: float, cells: int, size_mm: float) -> list[slice]:
        inner = np.arange(start_mm % size_mm, cells * self.cell_mm, size_mm) / self.cell_mm
        edges = sorted({0, cells, *inner.round().astype(int).tolist()})
        return list(map(slice, edges, edges[1:]))

    def _box(self, mask: Array, top: int, left: int) -> PlantBox:
        column, row, width, height = cv2.boundingRect(mask)
        column, row = column + left, row + top
        first, stop = self._spans[column + width // 2]
        return PlantBox(
            self._far_mm - (row + height / 2) * self.cell_mm,
            self._left_mm - (column + width / 2) * self.cell_mm,
            height * self.cell_mm / 2,
            width * self.cell_mm / 2,
            # A leaf this near the edge may belong to a plant that goes on beyond it.
            bool(first + len(JOIN) <= row and row + height + len(JOIN) <= stop),
            not self._usable[row + height // 2, max(column - 1, 0) : column + width + 1].all(),
        )

    def _from_above(self, far_mm: float, left_mm: float, row_mm: float, column_mm: float) -> Array:
        """Map a picture from above, forwards at its top, to the camera's."""
        to_ground = [
            [0, -row_mm, far_mm - row_mm / 2],
            [-column_mm, 0, left_mm - column_mm / 2],
            [0, 0, 1],
        ]
        return np.asarray(self._to_picture @ np.array(to_ground))

    def _warp(
        self,
        picture: Array,
        matrix: Array,
        how: int = cv2.INTER_LINEAR,
        size: tuple[int, int] | None = None,
    ) -> Array:
        return cv2.warpPerspective(
            picture, matrix, size or self._size, flags=how | cv2.WARP_INVERSE_MAP
        )


def from_mounting(
    size_px: tuple[int, int],
    fov_deg: float,
    x_mm: float,
    y_mm: float,
    height_mm: float,
    tilt_deg: float,
) -> Array:
    """The homography of a camera with forwards at the top. A tilt of 0 looks straight down."""
    focal_px = size_px[0] / 2 / math.tan(math.radians(fov_deg / 2))
    to_ray = [[1, 0, -(size_px[0] - 1) / 2], [0, 1, -(size_px[1] - 1) / 2], [0, 0, focal_px]]
    cos, sin = math.cos(math.radians(tilt_deg)), math.sin(math.radians(tilt_deg))
    forwards_left_down = [[0, -cos, sin], [-1, 0, 0], [0, sin, cos]]
    to_ground = [[height_mm, 0, x_mm], [0, height_mm, y_mm], [0, 0, 1]]
    return np.asarray(np.array(to_ground) @ np.array(forwards_left_down) @ np.array(to_ray))


def from_marks(marks: Sequence[Sequence[float]]) -> Array:
    """The homography from four marks, each as [column, row, x_mm, y_mm]."""
    table = np.array(marks, np.float32)
    return np.asarray(cv2.getPerspectiveTransform(table[:, :2].copy(), table[:, 2:].copy()))


def _longest_run(flags: Array) -> tuple[int, int]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return max(
        zip(edges[::2], edges[1::2], strict=True), key=lambda run: run[1] - run[0], default=(0, 0)
    )
