"""Drawing where the defect is."""

import cv2
import numpy as np
from numpy.typing import NDArray

from cropline_models.masks import DEFECT, STEM_END, Mask
from cropline_models.pictures import Bgr

_MARK_BGR = (255, 0, 255)  # No fruit or leaf has this colour.
_ITEM_BGR, _STEM_END_BGR = (255, 255, 0), (255, 64, 0)
_TINT_FROM, _OUTLINE_FROM = 64, 128
_TINT_BY_HEAT = np.interp(range(256), (_TINT_FROM, 255), (0, 0.35)).astype(np.float32)


def draw(bgr: Bgr, defect_map: NDArray[np.uint8]) -> Bgr:
    """A copy of the picture, tinted where a defect is likely and outlined where it is likelier."""
    heat = cv2.resize(defect_map, bgr.shape[1::-1], interpolation=cv2.INTER_LINEAR)
    drawn = bgr.copy()
    x, y, width, height = cv2.boundingRect((heat > _TINT_FROM).view(np.uint8))
    if width:
        box = np.s_[y : y + height, x : x + width]
        tint = cv2.LUT(heat[box], _TINT_BY_HEAT)
        mark = cv2.merge([np.full_like(heat[box], level) for level in _MARK_BGR])
        drawn[box] = cv2.blendLinear(mark, bgr[box], tint, 1 - tint)
    _outline(drawn, heat >= _OUTLINE_FROM, _MARK_BGR)
    return drawn


def draw_mask(bgr: Bgr, mask: Mask) -> Bgr:
    """The same for defects, with the item outlined in cyan and stem ends in blue."""
    drawn = draw(bgr, (mask == DEFECT) * np.uint8(255))
    _outline(drawn, mask > 0, _ITEM_BGR)
    _outline(drawn, mask == STEM_END, _STEM_END_BGR)
    return drawn


def _outline(bgr: Bgr, inside: NDArray[np.bool_], colour_bgr: tuple[int, int, int]) -> None:
    outlines, _ = cv2.findContours(inside.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(bgr, outlines, -1, colour_bgr, max(1, max(bgr.shape) // 300))
