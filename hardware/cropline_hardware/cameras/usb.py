"""USB cameras, through OpenCV's V4L2 backend."""

import math
import re
import time
from pathlib import Path
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from cropline_hardware.cameras import Frame, v4l2
from cropline_hardware.cameras.settings import Imaging
from cropline_hardware.cameras.v4l2 import Control
from cropline_hardware.errors import DeviceError
from cropline_hardware.units import MS, SECOND

EXPOSURE_STEP_US = 100
# A frame is stamped as it starts to arrive. The camera may have held it this long to compress it.
HELD_FRAMES = 2
SETTLE_FRAMES = 4  # These may have been exposed with the camera's earlier settings.
MANUAL = {
    Control.EXPOSURE_AUTO: v4l2.EXPOSURE_MANUAL,
    Control.EXPOSURE_AUTO_PRIORITY: 0,  # Otherwise the frame rate drops in poor light.
    Control.AUTOGAIN: 0,
    Control.AUTO_WHITE_BALANCE: 0,
    Control.FOCUS_AUTO: 0,
}


class UsbCamera:
    def __init__(self, device: Path, imaging: Imaging, white_balance_k: int | None) -> None:
        self._device, self._shape = device, (*imaging.size_px[::-1], 3)
        if not device.exists():
            raise DeviceError(f"{device} is not plugged in. `cropline doctor` lists cameras.")
        _refuse_unstable_name(device)
        cv2.setNumThreads(1)
        self._capture = cv2.VideoCapture(str(device.resolve()), cv2.CAP_V4L2)
        if not self._capture.isOpened():
            raise DeviceError(f"can't open {device}. Is it in use, or this user not in `video`?")
        try:
            self._set_mode(imaging.size_px, imaging.fps)
            self._picture()  # Some cameras forget their settings when the stream starts.
            self._half_exposure_ns = self._fix_image(imaging, white_balance_k) * 1000 // 2
            for _ in range(SETTLE_FRAMES):
                self._picture()
        except DeviceError:
            self.close()
            raise
        self._spread_ns = self._half_exposure_ns + round(HELD_FRAMES * SECOND / imaging.fps)

    def read(self) -> Frame:
        bgr = self._picture()
        # V4L2 stamps the buffer on the monotonic clock, however long it then waited in the queue.
        stamp_ns = round(self._capture.get(cv2.CAP_PROP_POS_MSEC) * MS)
        now_ns = time.monotonic_ns()
        if not -SECOND < now_ns - stamp_ns < 60 * SECOND:
            raise DeviceError(f"{self._device} gives no exposure time. Use another camera.")
        # A driver that estimates its stamps can run slightly ahead.
        return Frame(min(stamp_ns, now_ns) - self._half_exposure_ns, bgr, self._spread_ns)

    def skip(self) -> None:
        self._capture.grab()  # If it fails, so does the `read` that follows.

    def close(self) -> None:
        self._capture.release()

    def _picture(self) -> NDArray[np.uint8]:
        found, bgr = self._capture.read()
        if not found:
            raise DeviceError(
                f"{self._device} gives no picture. Check its cable. If cameras share a USB bus, "
                "lower size_px or fps."
            )
        if bgr.size != math.prod(self._shape):
            raise DeviceError(
                f"{self._device} gives a format that can't be read. Use another camera."
            )
        # OpenCV 4.11 gives an uncompressed BGR picture as one long row.
        return cast(NDArray[np.uint8], bgr.reshape(self._shape))

    def _set_mode(self, size_px: tuple[int, int], fps: float) -> None:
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
            raise DeviceError(
                f"{self._device} offers {width_px}x{height_px} at {given_fps:g} frames a second, "
                f"not {size_px[0]}x{size_px[1]} at {fps:g}. Change size_px or fps in the config."
            )

    def _fix_image(self, imaging: Imaging, white_balance_k: int | None) -> int:
        """Return the exposure that the camera took, in microseconds."""
        try:
            if not v4l2.control_range(self._device, Control.EXPOSURE_ABSOLUTE):
                raise DeviceError(
                    f"{self._device} has no manual exposure, so each fruit would change how the "
                    "next one looks. Use another camera."
                )
            for control, value in MANUAL.items():
                if v4l2.control_range(self._device, control):
                    v4l2.set_control(self._device, control, value)
            self._fix("gain", Control.GAIN, imaging.gain)
            self._fix("white_balance_k", Control.WHITE_BALANCE_TEMPERATURE, white_balance_k)
            self._fix("focus", Control.FOCUS_ABSOLUTE, imaging.focus)
            return self._fix(
                "exposure_us", Control.EXPOSURE_ABSOLUTE, imaging.exposure_us, EXPOSURE_STEP_US
            )
        except OSError as error:
            raise DeviceError(
                f"{self._device} refuses manual settings: {error.strerror}. "
                "Plug it in again, or use another camera."
            ) from None

    def _fix(self, key: str, control: Control, value: float | None, unit: int = 1) -> int:
        offered = v4l2.control_range(self._device, control)
        if not offered:
            if value is not None:
                raise DeviceError(
                    f"{self._device} has no {key} setting. Remove it from the config."
                )
            return 0
        # A camera keeps what the last program set, so even its default is set again.
        steps = offered.default if value is None else round(value / unit)
        if value is not None and not offered.low <= steps <= offered.high:
            raise DeviceError(
                f"{self._device} takes {key} from {offered.low * unit} to {offered.high * unit}, "
                f"not {value:g}. Change it in the config."
            )
        return v4l2.set_control(self._device, control, steps) * unit


def _refuse_unstable_name(device: Path) -> None:
    """Numbers follow the order of plugging in, and identical cameras can share a by-id name."""
    models = v4l2.usb_cameras()
    socket = next((path for path in models if path.resolve() == device.resolve()), None)
    others = [model for path, model in models.items() if path != socket]
    numbered = re.fullmatch(r"video\d+", device.name)
    if (
        socket
        and others
        and (numbered or (device.parent.name == "by-id" and models[socket] in others))
    ):
        raise DeviceError(
            f'{device} may be another camera after a reboot. Use source = "{socket}", '
            "which names its USB socket."
        )
