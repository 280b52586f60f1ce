"""The one function that turns a picture into a network's input, in training and on the line."""

from typing import cast

import cv2
import numpy as np

from cropline_models.errors import InputError
from cropline_models.pictures import Bgr


def to_square(bgr: Bgr, side_px: int) -> Bgr:
    """Stretch a whole picture of any size to a square. Nothing is cut off, so no blemish is."""
    require_bgr(bgr)
    # Linear resizing aliases beyond a factor of two, and area resizing is fast only by halves.
    while max(bgr.shape[:2]) >= 2 * side_px:
        rows, columns = bgr.shape[:2]
        down, across = (2 if length >= 2 * side_px else 1 for length in (rows, columns))
        even = bgr[: rows - rows % down, : columns - columns % across]
        halved = cv2.resize(even, (columns // across, rows // down), interpolation=cv2.INTER_AREA)
        bgr = cast(Bgr, halved)
    return cast(Bgr, cv2.resize(bgr, (side_px, side_px), interpolation=cv2.INTER_LINEAR))


def centre_square(bgr: Bgr, side_px: int) -> Bgr:
    """Cut the longer side to the shorter, for imported models that were trained so."""
    require_bgr(bgr)
    kept_px = min(bgr.shape[:2])
    top, left = ((length - kept_px) // 2 for length in bgr.shape[:2])
    return to_square(bgr[top : top + kept_px, left : left + kept_px], side_px)


def require_bgr(bgr: object) -> None:
    if not isinstance(bgr, np.ndarray):
        raise InputError(f"expected a picture as a numpy array, not {type(bgr).__name__}.")
    if bgr.dtype != np.uint8 or bgr.ndim != 3 or bgr.shape[2] != 3 or not bgr.size:
        raise InputError(
            f"expected a uint8 BGR picture of shape (rows, columns, 3), not {bgr.dtype} of shape "
            f"{bgr.shape}. Convert it with cv2.cvtColor, or read it with read_picture."
        )
