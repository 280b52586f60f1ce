"""Network cameras, through OpenCV's FFmpeg backend. They don't say when a frame was exposed."""

import os
import time
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from cropline_hardware.cameras import Frame
from cropline_hardware.cameras.settings import RtspAddress
from cropline_hardware.errors import DeviceError
from cropline_hardware.units import MS

OPEN_WITHIN_MS = 8000
FRAME_WITHIN_MS = 3000
CAUGHT_UP_AFTER_NS = 300 * MS
MAX_DRIFT = 500e-6  # Between the camera's clock and ours.


class StreamClock:
    """Says when a frame would have arrived, had nothing on the way held it up."""

    def __init__(self, stream_ns: int, arrived_at_ns: int) -> None:
        self._offset_ns = arrived_at_ns - stream_ns
        self._last_at_ns = self._gained_at_ns = arrived_at_ns

    @property
    def caught_up(self) -> bool:
        """A stream starts with a backlog, in which each frame is less late than the last."""
        return self._last_at_ns - self._gained_at_ns >= CAUGHT_UP_AFTER_NS

    def due_at_ns(self, stream_ns: int, arrived_at_ns: int) -> int:
        allowed_ns = self._offset_ns + round((arrived_at_ns - self._last_at_ns) * MAX_DRIFT)
        self._offset_ns = min(allowed_ns, arrived_at_ns - stream_ns)
        self._last_at_ns = arrived_at_ns
        if self._offset_ns < allowed_ns - MS:
            self._gained_at_ns = arrived_at_ns
        return stream_ns + self._offset_ns


class RtspCamera:
    """Needs a process of its own, since it silences that process's standard error."""

    def __init__(self, address: RtspAddress, size_px: tuple[int, int], latency_ms: float) -> None:
        self._address, self._size_px = address, size_px
        self._spread_ns = round(latency_ms * MS / 2)
        # FFmpeg and OpenCV log the address with its password.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        # Over UDP, a lost packet would smear the fruit. Keeping step with sound shifts the clock.
        os.environ["OPENCV_FFMPEG_CAPTURE_OPTIONS"] = "rtsp_transport;tcp|allowed_media_types;video"
        options = (
            *(cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, OPEN_WITHIN_MS),
            *(cv2.CAP_PROP_READ_TIMEOUT_MSEC, FRAME_WITHIN_MS),
            *(cv2.CAP_PROP_N_THREADS, 1),  # Each further one holds a frame back.
        )
        self._capture = cv2.VideoCapture(address.url, cv2.CAP_FFMPEG, options)
        if not self._capture.isOpened():
            raise DeviceError(f"can't open {address}. Check the address, user and password.")
        self._picture()
        self._clock = StreamClock(*self._times_ns())
        while not self._clock.caught_up:
            self.read()

    def read(self) -> Frame:
        bgr = self._picture()
        # The exposure lies somewhere within the latency before that time.
        due_at_ns = self._clock.due_at_ns(*self._times_ns())
        return Frame(due_at_ns - self._spread_ns, bgr, self._spread_ns)

    def close(self) -> None:
        self._capture.release()

    def _times_ns(self) -> tuple[int, int]:
        return round(self._capture.get(cv2.CAP_PROP_POS_MSEC) * MS), time.monotonic_ns()

    def _picture(self) -> NDArray[np.uint8]:
        found, bgr = self._capture.read()
        if not found:
            raise DeviceError(f"{self._address} gives no picture. Check its power and the network.")
        height_px, width_px = bgr.shape[:2]
        if (width_px, height_px) != self._size_px:
            raise DeviceError(
                f"{self._address} sends {width_px}x{height_px}. Set size_px to that, or change "
                "the size in the camera's own settings."
            )
        return cast(NDArray[np.uint8], bgr)
