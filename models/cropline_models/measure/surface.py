"""Lays a view's pixels back on the fruit's curved skin."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from cropline_models.masks import Mask
from cropline_models.measure.pixels import Array
from cropline_models.measure.shape import spread_of

# Skin that slants away by more than this is too squashed and too dim to judge, so it is not seen.
MAX_SLANT_DEG = 70
MAX_POINTS = 150
STEPS = np.linspace(0, 1, 65)


class Patch(NamedTuple):
    """Part of the skin, as points. Each is a direction from the fruit's middle, with an area."""

    points: Array
    areas_mm2: Array
    middle: Array
    radius_rad: float
    whole: bool  # It does not go on beyond what the view sees.

    @property
    def area_mm2(self) -> float:
        return float(self.areas_mm2.sum())


class Globe:
    """Takes the outline for an ellipse, and the fruit for the ball that is stretched to it."""

    def __init__(self, mask: Mask, radius_mm: float, nearness: float, aim: Array) -> None:
        """`nearness` is the radius over the distance to the lens."""
        self._middle_px, spread = spread_of(mask)
        _, column, rows = cv2.eigen(4 * spread + np.eye(2) / 3)
        squares, axes = column.ravel(), rows.T
        self._to_disc = axes / np.sqrt(squares) @ axes.T
        self._nearness, self._aim = max(nearness, 1e-4), aim
        self.pixel_mm2 = math.pi * radius_mm**2 / cv2.countNonZero(mask)
        slant = math.radians(MAX_SLANT_DEG)
        self.reach_rad = slant - math.asin(nearness * math.sin(slant))
        """How far round the fruit the view sees, from the point that faces the lens."""
        flip = np.array([1, -1])
        self.outline_mm2 = radius_mm**2 / math.sqrt(squares.prod()) * (axes * squares @ axes.T)
        self.outline_mm2 *= np.outer(flip, flip)

    def place(self, pixels: Array) -> tuple[Array, Array, Array]:
        """For each column and row: its direction in the rig's frame, its area, and its slant."""
        disc = (pixels - self._middle_px) @ self._to_disc
        out = np.maximum(np.hypot(*disc.T), 1e-6)
        polar, areas_mm2, slant = self._along(out)
        across = disc * (np.sin(polar) / out)[:, None]
        local = np.column_stack([across[:, 0], -across[:, 1], np.cos(polar)])
        return local @ self._aim.T, areas_mm2, slant

    def patch(self, pixels: Array) -> Patch | None:
        """What is seen of some pixels."""
        points, areas_mm2, slant = self.place(pixels)
        seen = slant <= math.radians(MAX_SLANT_DEG)
        if not seen.any():
            return None
        points, areas_mm2 = points[seen], areas_mm2[seen]
        middle = areas_mm2 @ points
        middle /= np.linalg.norm(middle)
        radius_rad = math.acos(min(float((points @ middle).min()), 1))
        starts = np.arange(0, len(points), len(points) // MAX_POINTS + 1)
        return Patch(
            points[starts], np.add.reduceat(areas_mm2, starts), middle, radius_rad, bool(seen.all())
        )

    def weights(self, rows: Array, columns: Array) -> Array:
        """The skin in each pixel of a grid; none where it is not seen."""
        x, y = columns - self._middle_px[0], (rows - self._middle_px[1])[:, None]
        (a, b), (c, d) = self._to_disc
        _, areas_mm2, slant = self._along(STEPS)
        areas_mm2[slant > math.radians(MAX_SLANT_DEG)] = 0
        steps = (len(STEPS) - 1) * cv2.magnitude(a * x + c * y, b * x + d * y)
        return np.asarray(areas_mm2.take(steps.astype(int), mode="clip"))

    def _along(self, out: Array) -> tuple[Array, Array, Array]:
        """From the share of the way out to the edge: the angle round the ball, area and slant."""
        near = self._nearness
        ray = np.arctan(np.minimum(out, 0.9999) * near / math.sqrt(1 - near**2))
        slant = np.arcsin(np.sin(ray) / near)
        facing, ahead = np.cos(slant), np.cos(ray)
        # Skin nearer the lens than the middle looks larger than it is.
        stretch = (ahead - near * facing) ** 2 * ahead**3 / (1 - near**2) / facing
        return slant - ray, self.pixel_mm2 * stretch, slant
