"""Raises an alarm when the light drifts or the lens blurs, before the model starts to err."""

import math
from collections import deque

from cropline_edge.config.schema import CameraSection
from cropline_edge.core.alarms import Alarms
from cropline_hardware.units import MS
from cropline_models.image_quality import blur_px, light_change, typical_blur_px
from cropline_models.locate import Locator
from cropline_models.pictures import Bgr

# The first of each raises the alarm; the second also stops the feed.
LIGHT_LIMITS = (0.10, 0.35)
BLUR_LIMITS_PX = (0.7, 2.5)
# An alarm ends only well inside its limit, so that it does not flicker.
ENDS_AT = 0.8
BLUR_SAMPLES = 30
EVERY_NS = 200 * MS


class ImageWatch:
    def __init__(self, camera: CameraSection, alarms: Alarms) -> None:
        self._name, self._alarms = camera.name, alarms
        self._usual_blur_px = camera.blur_px
        self._blurs_px: deque[float] = deque(maxlen=BLUR_SAMPLES)
        self._light_at_ns = self._blur_at_ns = 0
        self._levels = {"light": 0, "blur": 0}

    def check_light(self, locator: Locator, now_ns: int) -> None:
        if now_ns >= self._light_at_ns:
            self._light_at_ns = now_ns + EVERY_NS
            change = light_change(*locator.backgrounds())
            advice = "Check the lamps and the exposure, or take a new background"
            self._judge("light", change, LIGHT_LIMITS, f"sees a changed light. {advice}")

    def check_blur(self, crop: Bgr, now_ns: int) -> None:
        if now_ns < self._blur_at_ns:
            return
        self._blur_at_ns = now_ns + EVERY_NS
        self._blurs_px.append(blur_px(crop))
        if len(self._blurs_px) == BLUR_SAMPLES:
            blur = typical_blur_px(self._blurs_px)
            usual = self._usual_blur_px = (
                blur if self._usual_blur_px is None else self._usual_blur_px
            )
            added_px = math.sqrt(max(blur**2 - usual**2, 0))
            self._judge("blur", added_px, BLUR_LIMITS_PX, "is blurred. Clean and focus its lens")

    def _judge(self, what: str, value: float, limits: tuple[float, float], message: str) -> None:
        before = self._levels[what]
        level = sum(
            value > limit * (ENDS_AT if n < before else 1) for n, limit in enumerate(limits)
        )
        self._levels[what] = level
        text = f"camera {self._name!r} {message}" + (
            " before the line can go on." if level > 1 else "."
        )
        self._alarms.set(f"{what}:{self._name}", text if level else None, stops_feed=level > 1)
