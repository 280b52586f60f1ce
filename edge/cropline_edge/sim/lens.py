"""How a simulated camera sees a ball in perspective.

In a camera's frame x is to the right, y is up and z points at the camera.
"""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray


class Seen(NamedTuple):
    to_fruit: NDArray[Any]  # From the frame of a camera aimed at it. Its poles lie along x.
    nearness: float  # Its radius over its distance.


class Lens(NamedTuple):
    distance_mm: float  # To where a millimetre is `px_per_mm`.
    px_per_mm: float
    rise: float  # How much nearer a thing comes for each millimetre that it is higher.
    scale_height_mm: float

    def depth_mm(self, radius_mm: float) -> float:
        """Of the middle of a ball that lies on the belt or the stand."""
        depth_mm = self.distance_mm - (radius_mm - self.scale_height_mm) * self.rise
        return max(depth_mm, 1.5 * radius_mm)

    def project(self, radius_mm: float, off_mm: float) -> tuple[float, float]:
        """Return the middle and the length of a ball's picture along one axis, in pixels."""
        depth_mm = self.depth_mm(radius_mm)
        bearing = math.atan2(off_mm, depth_mm)
        half = math.asin(radius_mm / math.hypot(off_mm, depth_mm))
        low, high = (
            self.distance_mm * self.px_per_mm * math.tan(bearing + h) for h in (-half, half)
        )
        return (low + high) / 2, high - low

    def seen(self, to_fruit: NDArray[Any], radius_mm: float, x_mm: float, y_mm: float) -> Seen:
        """`to_fruit` is from the camera's own frame."""
        depth_mm = self.depth_mm(radius_mm)
        aim = about("y", -math.degrees(math.atan2(x_mm, depth_mm))) @ about(
            "x", math.degrees(math.atan2(y_mm, math.hypot(x_mm, depth_mm)))
        )
        return Seen(to_fruit @ aim, radius_mm / math.hypot(x_mm, y_mm, depth_mm))


def about(axis: str, angle_deg: float) -> NDArray[Any]:
    return np.asarray(cv2.Rodrigues(np.eye(3)["xyz".index(axis)] * math.radians(angle_deg))[0])
