"""Finds pale marks on dark skin, such as mould and scuffs.

Glare is pale too, but it rises to a peak or is clipped. A mark is about as pale all over.
"""

import cv2
import numpy as np

from cropline_models.masks import Mask
from cropline_models.measure.faded import GLARE_LEVEL
from cropline_models.measure.pixels import (
    Array,
    filled,
    grown,
    opened,
    outlines_of,
    widened,
)
from cropline_models.pictures import Bgr

DARK_SKIN_LEVEL = 130
PALE_GAIN, PALE_LEVELS, LEAST_GAIN = 1.3, 20, 1.8
# Shares of the item's longer side.
SMALLEST_MARK, BLUR_REACH = 0.05, 0.015
MAX_MARKS = 8
LEAST_SURROUNDED = 0.7
# Shares of the rise from the skin to the mark's top, and of the foot's area that the top has.
FOOT, TOP, LEAST_TOP_SHARE = 0.25, 0.65, 0.62


def pale_marks(bgr: Bgr, inner: Mask, small: Array, skin_cells: Mask) -> Mask | None:
    """`small` is a thumbnail of the picture, and `skin_cells` its mask."""
    if max(cv2.mean(small, skin_cells)) > DARK_SKIN_LEVEL:
        return None
    usual = np.sort(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY)[skin_cells > 0], kind="stable")
    grey, side_px = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), max(inner.shape)
    limit = int(PALE_GAIN * usual[len(usual) // 2]) + PALE_LEVELS
    reach_px = max(round(BLUR_REACH * side_px), 1)
    marks = np.zeros_like(inner)
    outlines = outlines_of(opened(inner & (grey > limit)))
    for outline in sorted(outlines, key=cv2.contourArea)[-MAX_MARKS:]:
        if cv2.contourArea(outline) < np.pi / 4 * (SMALLEST_MARK * side_px) ** 2:
            continue
        x, y, width, height = cv2.boundingRect(outline)
        box = widened(np.s_[y : y + height, x : x + width], 2 * reach_px, inner)
        patch = filled([outline - (box[1].start, box[0].start)], inner[box])
        near = grown(patch, reach_px) & inner[box]
        beside = grown(near, reach_px) - near
        # The fruit's rim mirrors what it lies on.
        if cv2.mean(inner[box], beside)[0] < LEAST_SURROUNDED:
            continue
        levels = np.sort(grey[box][near > 0], kind="stable")
        skin, top = (
            cv2.mean(grey[box], beside & inner[box])[0],
            int(levels[len(levels) * 93 // 100]),
        )
        foot_px, top_px = (np.count_nonzero(levels > skin + s * (top - skin)) for s in (FOOT, TOP))
        if LEAST_GAIN * skin < top < GLARE_LEVEL and top_px > LEAST_TOP_SHARE * foot_px:
            marks[box] |= near & (grey[box] > (skin + top) / 2)
    return filled(outlines_of(marks), marks) if cv2.countNonZero(marks) else None
