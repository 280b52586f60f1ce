"""Finds wide patches that have lost the skin's colour, such as mould and russet.

They may be no darker than the skin and have no edge. Sheen fades it too, but adds light.
"""

import cv2
import numpy as np

from cropline_models.masks import Mask
from cropline_models.measure.pixels import (
    Array,
    filled,
    fitted,
    framed,
    grown,
    outlines_of,
    picked,
    reduced,
    shrunk,
)

CELLS, RIM_CELLS = 64, 10
DARK_LEVEL, CLIPPED_LEVEL, GLARE_LEVEL = 40, 230, 240
LEAST_VIVID = 90
FADED_SHARE = 0.7  # Of the saturation of the most colourful skin.
LEAST_AREA_SHARE = 0.06  # A smaller patch may be a stem end.
# Of the saturation and the brightness of the skin beside a patch.
DULL_SHARE, DULL_GAIN = 0.8, 1.04
WHITE_SHARE, WHITE_GAIN = 0.35, 1.5
# Blush fades for no fault: into a greener ground colour, or into bloom.
PLAIN_HUES, GREENER_HUE = (9, 90), 1


def faded_patches(thumbnail: Array, full_saturation: Array, inner: Mask) -> Mask | None:
    """`thumbnail` is the picture in BGR, squeezed to a square."""
    small = cv2.cvtColor(reduced(thumbnail, CELLS), cv2.COLOR_BGR2HSV)
    hue, saturation, value = cv2.split(small)
    whole = picked(inner, value)
    skin = whole & (value > DARK_LEVEL)
    levels = np.sort(saturation[skin > 0], kind="stable")
    if not len(levels) or (vivid := int(levels[9 * len(levels) // 10])) < LEAST_VIVID:
        return None
    limit = int(FADED_SHARE * vivid)
    faded: Array = skin & (saturation < limit)
    found = []
    for outline in outlines_of(grown(shrunk(faded, 2), 4) & faded):
        patch = filled([outline], faded)
        beside = grown(patch, 3) & skin & (1 - faded)
        border: Array = grown(beside, 4) & shrunk(patch, 1)
        # The fruit's rim mirrors what it lies on.
        off_rim = patch & shrunk(framed(whole, 1), RIM_CELLS)[1:-1, 1:-1]
        border_hue, border_saturation, border_value, _ = cv2.mean(small, border)
        if not (border.any() and off_rim.any()) or border_value > CLIPPED_LEVEL:
            continue
        skin_hue, skin_saturation, skin_value, _ = cv2.mean(small, beside)
        paleness = border_saturation / skin_saturation
        greener = border_hue > skin_hue + GREENER_HUE
        plain = not greener and cv2.mean(cv2.inRange(hue, *PLAIN_HUES), beside)[0] > 200
        wide = cv2.countNonZero(patch) > LEAST_AREA_SHARE * len(levels)
        dull = paleness < DULL_SHARE and border_value < DULL_GAIN * skin_value
        matt = cv2.minMaxLoc(value, patch)[1] < min(GLARE_LEVEL, WHITE_GAIN * skin_value)
        if (plain and wide and dull) or (matt and paleness < WHITE_SHARE):
            found.append(outline)
    if not found:
        return None
    return fitted(grown(filled(found, faded), 1), inner) & inner & (full_saturation < limit)
