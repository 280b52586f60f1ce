"""USB cameras, through OpenCV's V4L2 backend."""

import time
from pathlib import Path
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from cropline_hardware.cameras import Frame
from cropline_hardware.errors import DeviceError
from cropline_hardware.units import MS, SECOND


class UsbCamera:
    def __init__(self, device: Path, size_px: tuple[int, int], fps: float) -> None:
        self._device = device
        if not device.exists():
            raise DeviceError(f"{device} is not plugged in. `ls /dev/v4l/by-path` lists cameras.")
        self._capture = cv2.VideoCapture(str(device.resolve()), cv2.CAP_V4L2)
        if not self._capture.isOpened():
            raise DeviceError(f"can't open {device}. Is it in use, or this user not in `video`?")
        # Several uncompressed streams exhaust the USB bus.
        self._capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        self._capture.set(cv2.CAP_PROP_FRAME_WIDTH, size_px[0])
        self._capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size_px[1])
        self._capture.set(cv2.CAP_PROP_FPS, fps)
        # `set` reports success even when the driver picks something else.
        width_px = round(self._capture.get(cv2.CAP_PROP_FRAME_WIDTH))
        height_px = round(self._capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        given_fps = self._capture.get(cv2.CAP_PROP_FPS)
        if (width_px, height_px) != size_px or 0 < given_fps < 0.95 * fps:
            self.close()
            raise DeviceError(
                f"{device} offers {width_px}x{height_px} at {given_fps:g} frames a second, not "
                f"{size_px[0]}x{size_px[1]} at {fps:g}. Change size_px or fps in the config."
            )

    def read(self) -> Frame:
        found, bgr = self._capture.read()
        if not found:
            raise DeviceError(f"{self._device} gives no picture. Check its cable.")
        # V4L2 stamps the buffer on the monotonic clock, however long it then waited in the queue.
        exposed_at_ns = round(self._capture.get(cv2.CAP_PROP_POS_MSEC) * MS)
        if not 0 <= time.monotonic_ns() - exposed_at_ns < 60 * SECOND:
            raise DeviceError(f"{self._device} gives no exposure time, so it can't follow a belt.")
        return Frame(exposed_at_ns, cast(NDArray[np.uint8], bgr))

    def close(self) -> None:
        self._capture.release()
