"""Pictures small enough for one message."""

from typing import cast

import cv2

from cropline_models.pictures import Bgr

MAX_JPEG_BYTES = 70_000  # A third more as base64.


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
