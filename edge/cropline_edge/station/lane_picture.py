"""Cuts one lane out of a camera's picture, turned so that items move to the right."""

from typing import cast

import cv2

from cropline_edge.config.schema import CameraSection
from cropline_hardware.errors import DeviceError
from cropline_models.pictures import Bgr

TURN_BY_DIRECTION = {
    "left": cv2.ROTATE_180,
    "down": cv2.ROTATE_90_COUNTERCLOCKWISE,
    "up": cv2.ROTATE_90_CLOCKWISE,
}


def lane_picture(bgr: Bgr, camera: CameraSection, index: int, lanes: int) -> Bgr:
    """The lanes share the region equally, counted from its top or left."""
    if camera.region_px:
        x, y, width, height = camera.region_px
        if x + width > bgr.shape[1] or y + height > bgr.shape[0]:
            raise DeviceError(f"region_px is outside its {bgr.shape[1]}x{bgr.shape[0]} picture")
        bgr = bgr[y : y + height, x : x + width]
    across_px = bgr.shape[0] if camera.direction in ("right", "left") else bgr.shape[1]
    share = slice(index * across_px // lanes, (index + 1) * across_px // lanes)
    strip = bgr[share] if camera.direction in ("right", "left") else bgr[:, share]
    if camera.direction == "right":
        return strip
    return cast(Bgr, cv2.rotate(strip, TURN_BY_DIRECTION[camera.direction]))
