"""What all simulated cameras share: a backdrop, fruit pasted on it, and ways to fail."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable
from functools import cache

import cv2
import numpy as np

from cropline_edge.config.schema import CameraSection
from cropline_edge.sim.faults import CameraFault, Fault
from cropline_edge.sim.produce import Sprite
from cropline_hardware.units import MS
from cropline_models.pictures import Bgr

BELT_BGR = (150, 85, 30)  # Food belts are blue, since no fruit is.
NOISE_FRAMES = 3
SHORTEST_FAULT_S = 1.5  # The first reopening does not help.
READOUT_FRAMES = 1
SPREAD_NS = 10 * MS  # Half the exposure and half the rolling shutter's sweep.


class SimulatedView(ABC):
    def __init__(self, camera: CameraSection, faults: Iterable[CameraFault]) -> None:
        self.fps = 1 / camera.frame_interval_s
        self.region_px = x, y, width, height = camera.region_px or (0, 0, *camera.size_px)
        self._size_px = max(camera.size_px[0], x + width), max(camera.size_px[1], y + height)
        self._faults = deque(each for each in faults if each.camera == camera.name)
        self._last: Bgr | None = None

    def reopened(self, at_s: float) -> None:
        while self._faults and self._faults[0].at_s + SHORTEST_FAULT_S <= at_s:
            self._faults.popleft()

    def backdrop(self, frame_number: int = 0) -> Bgr:
        return _backdrop(self._size_px, frame_number % NOISE_FRAMES).copy()

    def picture(self, frame_number: int) -> Bgr | None:
        """Return None while the camera blocks."""
        at_s = frame_number / self.fps
        fault = self._faults[0].fault if self._faults and self._faults[0].at_s <= at_s else None
        if fault is None:
            self._last = self._render(self.backdrop(frame_number), at_s)
        elif fault is Fault.CAMERA_BLOCK:
            return None
        elif fault is Fault.CAMERA_BLACK:
            return np.zeros((*self._size_px[::-1], 3), np.uint8)
        return self._last

    @abstractmethod
    def _render(self, bgr: Bgr, at_s: float) -> Bgr: ...


def paste(bgr: Bgr, sprite: Sprite, x_px: float, y_px: float) -> None:
    """Draw a sprite with its middle at a point."""
    height, width = sprite.bgr.shape[:2]
    left, top = round(x_px - width / 2), round(y_px - height / 2)
    target = bgr[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
    if target.size:
        skip_y, skip_x = max(-top, 0), max(-left, 0)
        shown = np.s_[skip_y : skip_y + target.shape[0], skip_x : skip_x + target.shape[1]]
        if sprite.mask is None:
            target[:] = sprite.bgr[shown]
        else:
            cv2.copyTo(sprite.bgr[shown], sprite.mask[shown], target)


@cache
def _backdrop(size_px: tuple[int, int], noise_seed: int) -> Bgr:
    x, y = np.meshgrid(*(np.linspace(-1, 1, side, dtype=np.float32) for side in size_px))
    light = (1 - 0.12 * (x * x + y * y))[..., None] * np.array(BELT_BGR, np.float32)
    light += 2 * np.random.default_rng(noise_seed).standard_normal(light.shape, np.float32)
    return light.clip(0, 255).astype(np.uint8)
