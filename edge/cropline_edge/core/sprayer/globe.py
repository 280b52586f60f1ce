"""Puts dead-reckoned places on the globe, by the latest GPS fix."""

import cmath
import math

from cropline_edge.core.sprayer.path import Pose

MM_A_DEGREE = 111_320_000


class Globe:
    """Before the first fix, the start lies at 0° north and 0° east, heading east."""

    def __init__(self) -> None:
        self.fixed = False
        self._anchor, self._turn = 0j, 1 + 0j
        self._longitude_deg = self._latitude_deg = 0.0

    def fix(self, pose: Pose, longitude_deg: float, latitude_deg: float, course_deg: float) -> None:
        self.fixed, self._anchor = True, pose.place
        self._turn = cmath.rect(1, math.radians(90 - course_deg)) * pose.heading.conjugate()
        self._longitude_deg, self._latitude_deg = longitude_deg, latitude_deg

    def degrees(self, world: complex) -> list[float]:
        """Return [longitude, latitude]."""
        offset = (world - self._anchor) * self._turn / MM_A_DEGREE
        east_deg = offset.real / math.cos(math.radians(self._latitude_deg))
        return [
            round(self._longitude_deg + east_deg, 8),
            round(self._latitude_deg + offset.imag, 8),
        ]
