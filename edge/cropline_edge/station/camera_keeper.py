"""Keeps one camera alive: passes on its usable frames, names its failures and reopens it."""

from typing import Protocol

import numpy as np

from cropline_edge.config.schema import CameraSection
from cropline_edge.core.alarms import Alarms
from cropline_edge.station.devices import camera_health
from cropline_edge.station.image_watch import ImageWatch
from cropline_hardware.cameras import Frame
from cropline_hardware.errors import DeviceError
from cropline_models.pictures import Bgr, read_picture

DARK_LEVEL = 30


class FrameSource(Protocol):
    ended: bool
    frames_to_skip: int
    """It may drop this many frames before each one that it gives."""

    def take(self) -> list[Frame | DeviceError]: ...

    def reopen(self) -> None: ...


class CameraKeeper:
    def __init__(
        self, camera: CameraSection, source: FrameSource, alarms: Alarms, now_ns: int
    ) -> None:
        self.name, self.source = camera.name, source
        self.health = camera_health(camera, now_ns)
        self.watch = ImageWatch(camera, alarms)
        self.latest: Bgr | None = None
        self.background = read_picture(camera.background) if camera.background else None
        # Without a background to compare with, a dead lamp would be taken for a dark belt.
        self._needs_light = self.background is None
        self._camera, self._alarms = camera, alarms
        self._shape = None if self.background is None else self.background.shape

    def skip(self, frames: int) -> None:
        """Spare the driver this many frames before each one, unless the camera is in doubt."""
        self.source.frames_to_skip = frames if self.health.well else 0

    def frames(self, now_ns: int) -> list[Frame]:
        usable = []
        for frame in self.source.take():
            if isinstance(frame, DeviceError):
                if self._camera.recorded:
                    raise DeviceError(f"camera {self.name!r}: {frame}")
                self.health.failed(str(frame))
                continue
            self.latest, self._shape = frame.bgr, self._shape or frame.bgr.shape
            if frame.bgr.shape != self._shape:
                self.health.failed("a frame has another size than the background or the first")
            elif self._needs_light and np.percentile(frame.bgr[::8, ::8], 99) < DARK_LEVEL:
                self.health.failed(
                    "it is too dark. Check the lamps; on a black belt, set a background."
                )
            elif self.health.usable(frame, now_ns):
                self._needs_light = False
                usable.append(frame)
        symptom = None if self.source.ended else self.health.blindness(now_ns)
        message = symptom and f"camera {self.name!r} {symptom}"
        self._alarms.set(f"camera:{self.name}", message, stops_feed=True)
        if not self._camera.recorded and self.health.reopen_due(now_ns):
            self.source.reopen()
        return usable
