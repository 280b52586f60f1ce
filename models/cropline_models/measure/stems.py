"""Takes stems, stalks and the rod of a stand off an outline, so that they don't inflate size."""

from typing import NamedTuple

import cv2
import numpy as np

from cropline_models.masks import Mask
from cropline_models.measure.pixels import (
    Array,
    beyond_circle,
    depths,
    filled,
    largest_part,
    outlines_of,
)
from cropline_models.pictures import Bgr

# Lengths are shares of the radius of the largest circle inside the outline.
ROLLING_RADIUS = 0.22
LEAST_REACH, LEAST_STEM_REACH, LEAST_STALK_REACH = 0.04, 0.12, 0.3
MAX_STALK_WIDTH = 0.11


class Body(NamedTuple):
    mask: Mask
    stems_px: list[Array]  # The column and row at which each stem leaves it.


def without_stems(mask: Mask, *, flat: bool = False) -> Body:
    """A stem is too thin for a rolling circle to enter, and has a hollow on either side.

    A corner or a tapering tip has no hollows, so it stays.
    """
    outline = max(outlines_of(mask), key=len)
    if cv2.contourArea(cv2.convexHull(outline)) - cv2.contourArea(outline) < 0.7 * len(outline):
        return Body(mask, [])
    depth = depths(mask)
    inner_px = float(depth.max())
    rolling_px = ROLLING_RADIUS * inner_px
    centres = largest_part((depth > rolling_px).view(np.uint8))
    reach = beyond_circle(centres, rolling_px)
    thick = mask & (reach <= 0.75)
    core = max(outlines_of(thick), key=len)
    body, stems_px = mask.copy(), []
    for piece in outlines_of(mask - thick):
        reaches = reach[piece[:, 0, 1], piece[:, 0, 0]]
        reach_px = float(reaches.max())
        if reach_px < max((LEAST_STALK_REACH if flat else LEAST_REACH) * inner_px, 2.5):
            continue
        area = cv2.contourArea(piece) + len(piece) / 2
        base_px = piece[reaches <= max(2.5, reaches.min()), 0].mean(axis=0)
        near = core[np.hypot(*(core[:, 0] - base_px).T) < 2 * rolling_px + reach_px]
        if (
            not len(near)
            or _hull_area(np.concatenate([near, piece])) - _hull_area(near) < 1.7 * area
        ):
            continue
        if flat and area / reach_px > MAX_STALK_WIDTH * inner_px:
            continue
        body[filled([piece], mask) > 0] = 0
        if reach_px > LEAST_STEM_REACH * inner_px and area > 2 * reach_px:
            stems_px.append(base_px)
    return Body(largest_part(body), stems_px)


def green_in(bgr: Bgr) -> Array:
    """255 for each pixel that is as green as a leaf."""
    return cv2.inRange(cv2.cvtColor(bgr, cv2.COLOR_BGR2HSV), (31, 50, 25), (90, 255, 255))


def _hull_area(points: Array) -> float:
    return cv2.contourArea(cv2.convexHull(points))
