"""Drawing where the defect is."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from cropline_models.pictures import Bgr

_MARK_BGR = (255, 0, 255)  # No fruit or leaf has this colour.
_TINT_FROM, _OUTLINE_FROM = 64, 128
_MAX_TINT = 0.35


def draw(bgr: Bgr, defect_map: NDArray[np.uint8]) -> Bgr:
    """A copy of the picture, tinted where a defect is likely and outlined where it is likelier."""
    heat = cv2.resize(defect_map, bgr.shape[1::-1], interpolation=cv2.INTER_LINEAR)
    tint = np.interp(heat, (_TINT_FROM, 255), (0, _MAX_TINT)).astype(np.float32)
    drawn = cv2.blendLinear(np.full_like(bgr, _MARK_BGR), bgr, tint, 1 - tint)
    inside = (heat >= _OUTLINE_FROM).view(np.uint8)
    outlines, _ = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(drawn, outlines, -1, _MARK_BGR, max(1, max(bgr.shape) // 300))
    return cast(Bgr, drawn)
