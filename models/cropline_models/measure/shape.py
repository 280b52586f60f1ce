"""The size and shape of a mask. Definitions are in `names`."""

import math

import cv2
import numpy as np

from cropline_models.masks import Mask
from cropline_models.measure.pixels import Array, box_of, depths, framed, outlines_of

# Every degree of half a turn. The direction 90 places on is at right angles.
_ANGLES = np.radians(np.arange(180))
DIRECTIONS = np.array([np.cos(_ANGLES), np.sin(_ANGLES)], np.float32)
LEAST_POLYGON_PX = 80
CIRCLE_SEARCH_CELLS = 40
NUDGES = np.linspace(-0.8, 0.8, 5, dtype=np.float32)


def shape_of(mask: Mask, mm_per_px: float = 1.0) -> dict[str, float]:
    """`mask` is uint8 or bool, and not empty. Several parts count as one item.

    >>> shape_of(np.ones((20, 50), np.uint8), mm_per_px=0.5)["length_mm"]
    25.0
    """
    mask = mask.view(np.uint8)
    tight = cv2.threshold(mask[box_of(mask)], 0, 1, cv2.THRESH_BINARY)[1]
    mask = framed(tight, 3)
    outlines = outlines_of(mask)
    edge = np.concatenate(outlines)
    hull = cv2.convexHull(edge)
    area, perimeter = cv2.countNonZero(mask), _straight_px(outlines) or _perimeter_px(mask)
    # The hull joins the middles of pixels, which reach half a pixel further.
    along = hull[:, 0].astype(np.float32) @ DIRECTIONS
    extents = along.max(axis=0) - along.min(axis=0) + 1
    narrowest = int(extents.argmin())
    width, length = float(extents[narrowest]), float(extents[narrowest - 90])
    greatest = float(extents.max())
    across, down = np.abs(hull[:, 0] - np.concatenate([hull[1:, 0], hull[:1, 0]])).T
    hull_area = cv2.contourArea(hull) + float(np.maximum(across, down).sum()) / 2 + 0.5
    major, minor = cv2.eigen(spread_of(mask)[1])[1].ravel().tolist()
    return {
        "diameter_mm": math.sqrt(4 * area / math.pi) * mm_per_px,
        "max_diameter_mm": greatest * mm_per_px,
        "length_mm": length * mm_per_px,
        "width_mm": width * mm_per_px,
        "area_mm2": area * mm_per_px**2,
        "perimeter_mm": perimeter * mm_per_px,
        "circularity": min(4 * math.pi * area / perimeter**2, 1),
        "rectangularity": length * width / area,
        "aspect_ratio": width / length,
        "smooth_factor": _area_left(mask, 5) / max(_area_left(mask, 2), 1),
        "perimeter_to_diameter": perimeter / greatest,
        "perimeter_to_length_width": perimeter / (length + width),
        "narrow_factor": greatest / length,
        "convexity": min(area / hull_area, 1),
        "perimeter_convexity": perimeter / (cv2.arcLength(hull, True) + 2),
        "eccentricity": math.sqrt(max(1 - minor / major, 0)) if major else 0.0,
        "irregularity": min(_inscribed_px(mask, edge) / (cv2.minEnclosingCircle(hull)[1] + 0.5), 1),
    }


def spread_of(mask: Array) -> tuple[Array, Array]:
    """The middle of a mask of 0 and 1 as column and row, and the covariance of its pixels."""
    m = cv2.moments(mask)
    covariance = np.array([[m["mu20"], m["mu11"]], [m["mu11"], m["mu02"]]])
    return np.array([m["m10"], m["m01"]]) / m["m00"], covariance / m["m00"]


def _perimeter_px(mask: Array) -> float:
    """Crofton's formula, in four directions. Counting a circle's steps would give 5% too much."""
    straight = (mask[1:], mask[:-1]), (mask[:, 1:], mask[:, :-1])
    slanted = (mask[1:, 1:], mask[:-1, :-1]), (mask[1:, :-1], mask[:-1, 1:])
    crossings = [sum(cv2.norm(*pair, cv2.NORM_L1) for pair in each) for each in (straight, slanted)]
    return math.pi / 8 * (crossings[0] + crossings[1] / math.sqrt(2))


def _straight_px(outlines: list[Array]) -> float | None:
    """Round a card or a box, where Crofton's formula can be 5% short."""
    if len(outlines) > 1 or len(outlines[0]) < LEAST_POLYGON_PX:
        return None
    corners = cv2.approxPolyDP(outlines[0], 1.5, True)
    return cv2.arcLength(corners, True) + 4 if len(corners) == 4 else None


def _area_left(mask: Array, side_px: int) -> int:
    """The pixels that are still wholly item after a box filter."""
    return cv2.countNonZero(cv2.erode(mask, np.ones((side_px, side_px), np.uint8)))


def _inscribed_px(mask: Array, edge: Array) -> float:
    """A thumbnail says roughly where the largest circle lies, and the true edge gives its size."""
    step = max(min(mask.shape) // CIRCLE_SEARCH_CELLS, 1)
    depth = depths(mask[::step, ::step])
    _, deepest, _, (column, row) = cv2.minMaxLoc(depth)
    if step == 1 or deepest < 3:
        return float(depths(mask).max()) - 0.5
    offsets = step * NUDGES
    xs, ys = edge[::2, 0].T.astype(np.float32)
    across, down = (
        (offsets[:, None] + column * step - xs) ** 2,
        (offsets[:, None] + row * step - ys) ** 2,
    )
    return math.sqrt((across[:, None] + down).min(axis=2).max()) + 0.5
