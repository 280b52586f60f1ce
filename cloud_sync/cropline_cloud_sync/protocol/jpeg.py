"""Pictures and defect maps small enough for one message."""

import math
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from cropline_models.annotate import draw
from cropline_models.pictures import Bgr

MAX_JPEG_BYTES = 66_000  # A third more as base64.
MAX_MAP_PX = 48


def small_jpeg(bgr: Bgr, longest_px: int = 320, quality: int = 92) -> bytes:
    """The defaults keep the texture that training needs."""
    scale = min(longest_px / max(bgr.shape[:2]), 1.0)
    while True:
        size_px = [max(round(length * scale), 1) for length in bgr.shape[1::-1]]
        small = cast(Bgr, cv2.resize(bgr, size_px, interpolation=cv2.INTER_AREA))
        jpeg = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
        if len(jpeg) <= MAX_JPEG_BYTES:
            return jpeg
        scale *= 0.8


def marked_jpeg(bgr: Bgr, defect_map: NDArray[np.uint8] | None) -> bytes:
    """For people. A model must never be trained on it."""
    return small_jpeg(bgr if defect_map is None else draw(bgr, defect_map), quality=85)


def pack_map(defect_map: NDArray[np.uint8]) -> bytes:
    """The rows of a square."""
    side_px = min(max(defect_map.shape), MAX_MAP_PX)
    return cv2.resize(defect_map, (side_px, side_px), interpolation=cv2.INTER_AREA).tobytes()


def unpack_map(packed: bytes) -> NDArray[np.uint8]:
    """Raise `ValueError` unless it is a square."""
    side_px = math.isqrt(len(packed)) or 1
    return np.frombuffer(packed, np.uint8).reshape(side_px, side_px)
