"""Cuts one lane out of a camera's picture, turned so that items move to the right."""

from typing import cast

import cv2

from cropline_edge.config.conveyor import BeltCamera
from cropline_edge.config.schema import CameraSection
from cropline_hardware.errors import DeviceError
from cropline_models.pictures import Bgr

CLOCKWISE_QUARTERS = {"right": 0, "up": 1, "left": 2, "down": 3}
ROTATE_CODES = (None, cv2.ROTATE_90_CLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_COUNTERCLOCKWISE)


def region_of(bgr: Bgr, camera: CameraSection) -> Bgr:
    x, y, width, height = camera.region_px or (0, 0, *bgr.shape[1::-1])
    if x + width > bgr.shape[1] or y + height > bgr.shape[0]:
        raise DeviceError(f"region_px is outside its {bgr.shape[1]}x{bgr.shape[0]} picture")
    return bgr[y : y + height, x : x + width]


def region_centre_px(bgr: Bgr, camera: CameraSection) -> tuple[float, float]:
    """Where the middle of the whole frame lies in the region."""
    left, top = camera.region_px[:2] if camera.region_px else (0, 0)
    return (bgr.shape[1] - 1) / 2 - left, (bgr.shape[0] - 1) / 2 - top


def lane_picture(
    bgr: Bgr, camera: BeltCamera, index: int, lanes: int, size_px: tuple[int, int] | None = None
) -> Bgr:
    """The lanes share the region equally, counted from its top or left.

    Shrinking it to `size_px` comes before turning it, which is slow for a whole frame.
    """
    bgr, sideways = region_of(bgr, camera), camera.direction in ("right", "left")
    across_px = bgr.shape[0] if sideways else bgr.shape[1]
    share = slice(index * across_px // lanes, (index + 1) * across_px // lanes)
    strip = bgr[share] if sideways else bgr[:, share]
    if size_px:
        strip = cast(Bgr, cv2.resize(strip, size_px if sideways else size_px[::-1]))
    return _turned(strip, CLOCKWISE_QUARTERS[camera.direction])


def lens_centre_px(bgr: Bgr, camera: BeltCamera, index: int, lanes: int) -> tuple[float, float]:
    """Where the middle of the whole frame lies in that lane's picture."""
    (x, y), (height, width) = region_centre_px(bgr, camera), region_of(bgr, camera).shape[:2]
    if camera.direction in ("right", "left"):
        y, height = y - index * height // lanes, height // lanes
    else:
        x, width = x - index * width // lanes, width // lanes
    for _ in range(CLOCKWISE_QUARTERS[camera.direction]):
        x, y, width, height = height - 1 - y, x, height, width
    return x, y


def as_filmed(crop: Bgr, camera: BeltCamera) -> Bgr:
    """Undo the turn, so that the model sees an item the way the camera did."""
    return _turned(crop, -CLOCKWISE_QUARTERS[camera.direction])


def _turned(bgr: Bgr, quarters: int) -> Bgr:
    code = ROTATE_CODES[quarters % 4]
    return bgr if code is None else cast(Bgr, cv2.rotate(bgr, code))
