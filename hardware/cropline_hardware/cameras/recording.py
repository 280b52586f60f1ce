"""A video file or a series of pictures, played at its own pace as if it were a camera."""

import time
from collections.abc import Generator
from pathlib import Path
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from cropline_hardware.cameras import Frame
from cropline_hardware.errors import DeviceError
from cropline_hardware.units import SECOND

TimedPictures = Generator[tuple[float, NDArray[np.uint8]], None, None]


class Recording:
    """Plays (seconds from the start, picture) pairs. Those with one `start_ns` stay in step."""

    def __init__(self, pictures: TimedPictures, start_ns: int) -> None:
        self._pictures = pictures
        self._start_ns = start_ns

    def read(self) -> Frame | None:
        for offset_s, bgr in self._pictures:
            exposed_at_ns = self._start_ns + round(offset_s * SECOND)
            time.sleep(max(exposed_at_ns - time.monotonic_ns(), 0) / SECOND)
            return Frame(exposed_at_ns, bgr)
        return None

    def close(self) -> None:
        self._pictures.close()


def video_pictures(path: Path) -> TimedPictures:
    """Yield each frame at the time that the file gives it; phones film at an uneven rate."""
    # An absolute path can't be taken for one of FFmpeg's network addresses.
    video = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    try:
        found, bgr = video.read()
        if not found:
            raise DeviceError(f"{path} is not a video that can be read. Save it as MP4 or AVI.")
        first_ms = video.get(cv2.CAP_PROP_POS_MSEC)
        while found:
            offset_s = (video.get(cv2.CAP_PROP_POS_MSEC) - first_ms) / 1000
            yield offset_s, cast(NDArray[np.uint8], bgr)
            found, bgr = video.read()
    finally:
        video.release()
