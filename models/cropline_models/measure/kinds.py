"""Tells from its outline whether an item is a fruit, a leaf, or several fruit that touch.

Lengths are shares of the radius of the largest circle inside the outline.
"""

import cv2
import numpy as np

from cropline_models.masks import Mask
from cropline_models.measure.pixels import (
    Array,
    beyond_circle,
    box_of,
    depths,
    fitted,
    framed,
    outlines_of,
    reduced,
)
from cropline_models.measure.stems import green_in, without_stems
from cropline_models.pictures import Bgr

MAX_ELLIPSE_MISFIT, TRUE_ELLIPSE_MISFIT, MIN_ROUND_ASPECT = 0.055, 0.025, 0.6
LONG_AREA = 3.5  # Times that circle's.
TAPER_RADIUS, MAX_TAPER_SHARE = 0.5, 0.06
CORNER_RADIUS, MAX_CORNER, MAX_LEAFY_CORNER = 0.3, 0.08, 0.035
WITHERED_HSV = (8, 20, 10), (30, 255, 140)
NOTCH_CELLS, NOTCH_RADIUS, LEAST_NOTCH, LEAST_NOTCHES_APART = 200, 0.8, 0.15, 0.7
LEAST_LEAF_NOTCH, MAX_POINTED_SHARE = 0.08, 0.006


def looks_flat(bgr: Bgr, mask: Mask) -> bool:
    """Without their stems, fruit are ellipses, long or blunt. Leaves are pointed or lobed."""
    body = without_stems(mask).mask
    outline = max(outlines_of(body), key=len)
    if len(outline) < 5:
        return False
    (x, y), axes_px, turn_deg = cv2.fitEllipse(outline)
    turn = cv2.getRotationMatrix2D((0, 0), turn_deg, 2)[:, :2]
    radii = np.hypot(*((outline[:, 0] - (x, y)) @ turn.T / np.maximum(axes_px, 1)).T)
    misfit = np.abs(radii - 1).mean()
    green = green_in(bgr)
    is_green = cv2.mean(green, mask)[0] > 64
    slim = min(axes_px) < MIN_ROUND_ASPECT * max(axes_px)
    if misfit <= MAX_ELLIPSE_MISFIT and not (slim and is_green):
        return False
    depth = depths(body)
    withered = cv2.inRange(cv2.cvtColor(bgr, cv2.COLOR_BGR2HSV), *WITHERED_HSV)
    leafy = cv2.mean(green | withered, mask)[0] > 127
    if leafy and _notches(body, LEAST_LEAF_NOTCH):
        return True
    if cv2.countNonZero(body) > LONG_AREA * np.pi * depth.max() ** 2:
        # A cucumber or a banana keeps its girth, and a blade tapers.
        return leafy and _share_beyond(depth, TAPER_RADIUS) > MAX_TAPER_SHARE
    corner = _corners_px(depth, CORNER_RADIUS).max() / depth.max()
    blunt = corner < (MAX_LEAFY_CORNER if leafy else MAX_CORNER)
    return bool(misfit < TRUE_ELLIPSE_MISFIT or not blunt)


def looks_like_several(mask: Mask) -> bool:
    """Fruit that touch leave a sharp notch on either side. A pear's waist is smooth.

    A lobed leaf has notches too, but also points.
    """
    body = without_stems(mask).mask
    notches = _notches(body, LEAST_NOTCH)
    if len(notches) < 2:
        return False
    # A ragged bite, or a stem in its cavity, makes notches side by side.
    apart = 2 * cv2.minEnclosingCircle(np.concatenate(notches))[1] > LEAST_NOTCHES_APART
    return apart and _share_beyond(depths(body), CORNER_RADIUS) < MAX_POINTED_SHARE


def _notches(body: Mask, least_depth: float) -> list[Array]:
    """The outline of each place that a circle rolling round the item stays so far from."""
    body = body[box_of(body)]
    body = fitted(body, reduced(body, NOTCH_CELLS))
    if not (inner_px := float(depths(body).max())):
        return []
    outside = 1 - framed(body, round(2 * inner_px))
    unreached_px = beyond_circle(depths(outside) > NOTCH_RADIUS * inner_px, NOTCH_RADIUS * inner_px)
    notches = outside & (unreached_px > max(least_depth * inner_px, 2))
    # The frame's own corners are out of reach too.
    notches = notches[box_of(1 - outside)]
    return [outline.astype(np.float32) / inner_px for outline in outlines_of(notches)]


def _corners_px(depth: Array, radius: float) -> Array:
    """How far each pixel of the item is from where a circle can roll inside it."""
    radius_px = radius * float(depth.max())
    return np.asarray(beyond_circle(depth > radius_px, radius_px)[depth > 0])


def _share_beyond(depth: Array, radius: float) -> float:
    return float(np.mean(_corners_px(depth, radius) > 1))
